"""hsisr degrade"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hsisr.cli import options as shared
from hsisr.cli.terminal import progress_bar, say, warn


def degrade(
    path: Annotated[Path, Argument(metavar="HR", help="The cube to reduce.")],
    scale: shared.Scale,
    output: shared.Output = None,
    blur: Annotated[str, Option(help="bicubic, box, gaussian[:MTF[,MTF]] or none.")] = "bicubic",
    snr: shared.Snr = None,
    seed: shared.Seed = 0,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    bands: shared.Bands = None,
    dark: shared.Dark = None,
    white: shared.White = None,
    dtype: shared.Dtype = None,
    compress: shared.Compress = False,
    geotiff: shared.Geotiff = False,
    cog: shared.Cog = False,
    overwrite: shared.Overwrite = False,
) -> None:
    """Make a coarser cube, as a sensor with a given blur and noise would see it."""
    from hsisr.core.cube import shape_text
    from hsisr.core.encoding import check_fit, parse_dtype
    from hsisr.formats import conversion
    from hsisr.formats.inputs import read_options
    from hsisr.formats.reader import open_cube
    from hsisr.formats.writer import check_output
    from hsisr.runtime import batch, degradation
    from hsisr.sensor.blur import Blur

    how, kind = degradation.Degradation(scale, Blur.parse(blur), snr, seed), parse_dtype(dtype)
    reading = read_options(
        **shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white)
    )
    (item,) = batch.plan([path], output, f"lr{scale}")
    with open_cube(path, reading) as source, progress_bar() as progress:
        check_output(item.output, source.files, overwrite)
        destination = conversion.Destination(
            item.output, kind or source.dtype, compress, overwrite, geotiff, cog
        )
        check_fit(source, destination.dtype_for(source))
        with degradation.degrade(source, how, progress) as coarse:
            notes = conversion.save(coarse, destination, progress)
    if source.shape[0] % scale or source.shape[1] % scale:
        notes.append(f"The bottom and right were cropped to a size that {scale} divides.")
    for note in notes:
        warn(f"Note: {note}")
    say(f"{item.output}: {shape_text(coarse.shape)} {destination.dtype_for(coarse)}")

"""hsisr degrade"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hsisr
from hsisr.cli import options as shared
from hsisr.cli.terminal import say, warn
from hsisr.core.progress import Progress

if TYPE_CHECKING:
    from hsisr.api.degrading import DegradeSummary


def degrade(
    inputs: Annotated[
        list[Path], Argument(metavar="HR", help="The cubes to reduce, or folders of them.")
    ],
    scale: shared.Scale,
    output: shared.Output = None,
    blur: Annotated[str, Option(help="bicubic, box, gaussian[:MTF[,MTF]] or none.")] = "bicubic",
    snr: shared.Snr = None,
    seed: shared.Seed = 0,
    as_json: shared.Json = False,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    bands: shared.Bands = None,
    dark: shared.Dark = None,
    white: shared.White = None,
    kind: Annotated[
        str | None,
        Option("--format", help="The format, as in upscale.", rich_help_panel=shared.WRITING),
    ] = None,
    dtype: shared.Dtype = None,
    compress: shared.Compress = False,
    geotiff: shared.Geotiff = False,
    cog: shared.Cog = False,
    overwrite: shared.Overwrite = False,
    skip_existing: Annotated[
        bool,
        Option("--skip-existing", help="Continue a batch.", rich_help_panel=shared.WRITING),
    ] = False,
) -> None:
    """Make coarser cubes, as a sensor with a given blur and noise would see them."""
    from hsisr.cli.batches import run_batch
    from hsisr.core.cube import shape_text
    from hsisr.core.encoding import parse_dtype
    from hsisr.evaluation.pairing import originals
    from hsisr.formats.inputs import read_options
    from hsisr.runtime import batch
    from hsisr.runtime.degradation import Degradation
    from hsisr.sensor.blur import Blur

    Degradation(scale, Blur.parse(blur), snr, seed), parse_dtype(dtype)  # A wrong call fails once.
    reading = shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white)
    cubes, notes = originals(inputs, read_options(**reading))
    items = batch.plan(cubes, output, f"lr{scale}", kind, skip_existing)
    for note in notes:
        warn(f"Note: {note}")

    def run(item: batch.Item, progress: Progress) -> "DegradeSummary":
        return hsisr.degrade(
            item.input, scale, item.output, blur=blur, snr=snr, seed=seed, dtype=dtype,
            compress=compress, geotiff=geotiff, cog=cog, overwrite=overwrite,
            progress=progress, **reading,
        )  # fmt: skip

    def announce(done: "DegradeSummary") -> dict[str, Any]:
        for note in done.notes:
            warn(f"Note: {note}")
        if not as_json:
            say(f"{done.path}: {shape_text(done.shape)} {done.dtype}")
        return {"shape": done.shape, "dtype": done.dtype, "notes": done.notes}

    single = len(inputs) == 1 and cubes == inputs
    run_batch(items, run, announce, skip_existing, as_json, single)

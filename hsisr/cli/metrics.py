"""hsisr metrics"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hsisr
from hsisr.cli import options as shared
from hsisr.cli.terminal import print_json, progress_bar


def metrics(
    result: Annotated[Path, Argument(metavar="SR", help="The sharpened cube.")],
    reference: Annotated[Path, Argument(metavar="HR", help="The true cube.")],
    scale: Annotated[
        int | None, Option("--scale", "-s", help="For ERGAS; by default SR's recorded scale, or 4.")
    ] = None,
    peak: shared.Peak = None,
    band_peak: shared.BandPeak = False,
    per_band: shared.PerBand = False,
    report: shared.Report = None,
    as_json: shared.Json = False,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Score a result against the truth: PSNR, MPSNR, SSIM, SAM, CC, RMSE and ERGAS."""
    from hsisr.cli.tables import print_bands, print_method, print_scores
    from hsisr.formats.base import ReadOptions
    from hsisr.formats.reader import open_cube

    reading = ReadOptions(variable, band_axis, nodata, wavelengths, mask)
    with (
        open_cube(result, reading) as ours,
        open_cube(reference, reading) as truth,
        progress_bar() as progress,
    ):
        scores = hsisr.metrics(
            ours, truth, scale=scale, peak=peak, band_peak=band_peak, report=report,
            overwrite=overwrite, progress=progress,
        )  # fmt: skip
    if as_json:
        method = {n: getattr(scores, n) for n in ("peak", "scale", "scale_from", "bands_left_out")}
        print_json(scores.record(per_band) | method)
        return
    print_scores({result.name: scores.seven()})
    print_method(scores)
    if per_band:
        print_bands(scores)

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
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Score SR even if it lacks over 5% of HR's values.")
    ] = False,
    report: shared.Report = None,
    at: shared.At = None,
    rgb: shared.Rgb = None,
    as_json: shared.Json = False,
    variable: shared.Variable = None,
    reference_variable: shared.ReferenceVariable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    bands: shared.Bands = None,
    dark: shared.Dark = None,
    white: shared.White = None,
    overwrite: shared.Overwrite = False,
) -> None:
    """Score a result against the truth: PSNR, MPSNR, SSIM, SAM, CC, RMSE and ERGAS."""
    from hsisr.cli.tables import print_bands, print_method, print_scores

    with progress_bar() as progress:
        scores = hsisr.metrics(
            result, reference, scale=scale, peak=peak, band_peak=band_peak, report=report,
            allow_missing=allow_missing, reference_variable=reference_variable,
            overwrite=overwrite, progress=progress,
            at=at, rgb=rgb,
            **shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white),
        )  # fmt: skip
    if as_json:
        names = ("peak", "scale", "scale_from", "bands_left_out", "notes")
        method = {name: getattr(scores, name) for name in names}
        print_json(scores.record(per_band) | method)
        return
    print_scores({result.name: scores.seven()})
    print_method(scores)
    if per_band:
        print_bands(scores)

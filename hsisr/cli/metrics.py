"""hsisr metrics"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hsisr
from hsisr.cli import exports
from hsisr.cli import options as shared
from hsisr.cli.terminal import print_json, progress_bar


def metrics(
    result: Annotated[
        Path, Argument(metavar="SR", help="The sharpened cube, or a folder of them.")
    ],
    reference: Annotated[
        Path, Argument(metavar="HR", help="The true cube, or a folder with the same stems.")
    ],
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
    csv: exports.Csv = None,
    markdown: exports.Markdown = None,
    latex: exports.Latex = None,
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
    """Score results against the truth: PSNR, MPSNR, SSIM, SAM, CC, RMSE and ERGAS."""
    from hsisr.cli.tables import print_bands, print_folder, print_method, print_scores
    from hsisr.evaluation.folders import FolderScores

    with progress_bar() as progress:
        scores = hsisr.metrics(
            result, reference, scale=scale, peak=peak, band_peak=band_peak, report=report,
            allow_missing=allow_missing, reference_variable=reference_variable,
            overwrite=overwrite, progress=progress, at=at, rgb=rgb, csv=csv, markdown=markdown,
            latex=latex, per_band=per_band,
            **shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white),
        )  # fmt: skip
    bands_shown = per_band and not csv
    if as_json:
        print_json(scores.described(per_band))
    elif isinstance(scores, FolderScores):
        print_folder(scores, bands_shown)
    else:
        print_scores({result.name: scores.seven()})
        print_method(scores)
        if bands_shown:
            print_bands(scores)

"""hsisr evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import hsisr
from hsisr.cli import exports
from hsisr.cli import options as shared
from hsisr.cli.terminal import print_json, progress_bar, say

if TYPE_CHECKING:
    from hsisr.evaluation.results import Evaluation


def evaluate(
    inputs: Annotated[
        list[Path] | None, Argument(metavar="HR", help="Your own cubes, or folders of them.")
    ] = None,
    scale: Annotated[
        int | None,
        Option("--scale", "-s", help="A whole number from 2 to 16; for a data set, 4 by default."),
    ] = None,
    dataset: Annotated[
        str | None,
        Option(help="A paper's test, in place of HR: pavia, paviau, cave, harvard or chikusei."),
    ] = None,
    data_dir: Annotated[Path | None, Option(help="Your copy of that data set.")] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="cssfenet (the default) or frlgn; repeat it to compare."),
    ] = None,
    weights: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A weights file from hsisr train; repeat it to compare."),
    ] = None,
    degrade: Annotated[
        str | None,
        Option(
            help="The one blur to apply: bicubic, box, gaussian[:MTF[,MTF]] or none. "
            "By default gaussian, with a verdict over MTFs of 0.3, 0.45 and 0.6."
        ),
    ] = None,
    snr: shared.Snr = None,
    seed: shared.Seed = 0,
    blur: Annotated[
        str | None,
        Option(help="What our models are told: by default auto, or for a data set bicubic."),
    ] = None,
    peak: shared.Peak = None,
    band_peak: shared.BandPeak = False,
    per_band: shared.PerBand = False,
    report: shared.Report = None,
    at: shared.At = None,
    rgb: shared.Rgb = None,
    csv: exports.Csv = None,
    markdown: exports.Markdown = None,
    latex: exports.Latex = None,
    as_json: shared.Json = False,
    guide: shared.Guide = None,
    guide_bands: shared.GuideBands = None,
    guide_mask: shared.GuideMask = None,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    bands: shared.Bands = None,
    dark: shared.Dark = None,
    white: shared.White = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    tile: shared.Tile = None,
    ensemble: shared.Ensemble = False,
    overwrite: shared.Overwrite = False,
) -> None:
    """See whether it helps on your data: reduce your cubes, restore them, and score that."""
    names = list(dict.fromkeys(name for text in model or [] for name in text.split(",")))
    with progress_bar() as progress:
        evaluation = hsisr.evaluate(
            [*(inputs or [])], scale, models=names, weights=weights or [], degrade=degrade, snr=snr,
            seed=seed, blur=blur, peak=peak, band_peak=band_peak, report=report, csv=csv,
            per_band=per_band, overwrite=overwrite, device=device, precision=precision, tile=tile,
            ensemble=ensemble, progress=progress, guide=guide, guide_bands=guide_bands,
            guide_mask=guide_mask, at=at, rgb=rgb, dataset=dataset, data_dir=data_dir,
            markdown=markdown, latex=latex,
            **shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white),
        )  # fmt: skip
    if as_json:
        applied, told = ("bicubic", "bicubic") if dataset else ("gaussian", "auto")
        settings = {
            "scale": evaluation.scale, "degrade": degrade or applied, "snr": snr,
            "blur": blur or told, "dataset": dataset,
        }  # fmt: skip
        print_json(evaluation.record(per_band) | settings)
    else:
        _print(evaluation, per_band and not csv)


def _print(evaluation: "Evaluation", per_band: bool) -> None:
    from hsisr.cli.tables import print_bands, print_range, print_rows

    say(f"Reduced x{evaluation.scale} with the blur {evaluation.degrade}, and restored:")
    for row in evaluation.rows if per_band else ():
        say(f"{row.scene}, {row.model}:")
        print_bands(row.scores)
    print_rows(evaluation.table)
    if evaluation.range:
        print_range(evaluation)
    say(evaluation.verdict)

"""hsisr evaluate"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import hsisr
from hsisr.cli import options as shared
from hsisr.cli.terminal import print_json, progress_bar, say
from hsisr.core.errors import HsisrError, UsageError

if TYPE_CHECKING:
    from hsisr.core.cube import Source
    from hsisr.evaluation.results import Evaluation
    from hsisr.model.module import Model


def evaluate(
    inputs: Annotated[
        list[Path], Argument(metavar="HR", help="Your own cubes, or folders of them.")
    ],
    scale: shared.Scale,
    model: Annotated[
        list[str] | None, Option(help="cssfenet (the default) or frlgn; repeat it to compare.")
    ] = None,
    weights: Annotated[
        list[Path] | None, Option(help="A weights file from hsisr train; repeat it to compare.")
    ] = None,
    degrade: Annotated[
        str, Option(help="The blur to apply: bicubic, box, gaussian[:MTF[,MTF]] or none.")
    ] = "gaussian",
    snr: shared.Snr = None,
    seed: shared.Seed = 0,
    blur: shared.ToldBlur = "auto",
    peak: shared.Peak = None,
    band_peak: shared.BandPeak = False,
    per_band: shared.PerBand = False,
    report: shared.Report = None,
    csv: Annotated[Path | None, Option(help="Write the rows to this CSV file.")] = None,
    as_json: shared.Json = False,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    tile: shared.Tile = None,
    ensemble: shared.Ensemble = False,
    overwrite: shared.Overwrite = False,
) -> None:
    """See whether it helps on your data: reduce your cubes, restore them, and score that."""
    from hsisr.formats.base import ReadOptions
    from hsisr.formats.reader import find_cubes, open_cube
    from hsisr.formats.writer import check_free, write_whole

    reading = ReadOptions(variable, band_axis, nodata, wavelengths, mask)
    paths = [cube for path in inputs for cube in find_cubes(path)]
    if not paths:
        raise HsisrError(f"There are no cubes in {inputs[0]}; check the path.")
    if csv and report and csv.resolve() == report.resolve():
        raise UsageError("--csv and --report name one file; name them differently.")

    def sources() -> Iterator["Source"]:
        for path in paths:
            with open_cube(path, reading) as source:
                yield source

    for source in sources():  # A bad file is refused before the work, not after most of it.
        check_free([csv] if csv else [], source.files, overwrite)
    with progress_bar() as progress:
        evaluation = hsisr.evaluate(
            sources(), scale, models=_models(model or [], weights or [], scale), degrade=degrade,
            snr=snr, seed=seed, blur=blur, peak=peak, band_peak=band_peak, report=report,
            overwrite=overwrite, device=device, precision=precision, tile=tile, ensemble=ensemble,
            progress=progress,
        )  # fmt: skip
    if csv:
        write_whole(csv, evaluation.to_csv(per_band).encode("utf-8", "backslashreplace"))
    if as_json:
        settings = {"scale": scale, "degrade": degrade, "snr": snr, "blur": blur}
        print_json(evaluation.record(per_band) | settings)
    else:
        _print(evaluation, per_band and not csv)


def _models(names: list[str], files: list[Path], scale: int) -> "list[str | Model]":
    """The files come first, so that `gain` is theirs."""
    loaded = [hsisr.load_model(scale=scale, weights=file) for file in files]
    named = dict.fromkeys(name for text in names for name in text.split(","))
    return [*loaded, *named] or ["cssfenet"]


def _print(evaluation: "Evaluation", per_band: bool) -> None:
    from hsisr.cli.tables import print_bands, print_rows

    for row in evaluation.rows if per_band else ():
        say(f"{row.scene}, {row.model}:")
        print_bands(row.scores)
    print_rows(evaluation.table)
    say(evaluation.verdict)

"""hsisr upscale"""

import re
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import hsisr
from hsisr.cli import options as shared
from hsisr.cli.failure import FAILED, FAILURES, describe
from hsisr.cli.terminal import print_json, progress_bar, say, warn
from hsisr.core.errors import UsageError

if TYPE_CHECKING:
    from hsisr.evaluation.checks import UpscaleSummary
    from hsisr.runtime.batch import Item


def upscale(
    inputs: Annotated[list[Path], Argument(metavar="IN", help="The cubes to sharpen.")],
    scale: shared.Scale,
    output: shared.Output = None,
    model: Annotated[str | None, Option(help="cssfenet (the default), frlgn or bicubic.")] = None,
    weights: shared.Weights = None,
    blur: shared.ToldBlur = "auto",
    reference: Annotated[Path | None, Option(help="Score the result against this cube.")] = None,
    preview: Annotated[Path | None, Option(help="Write a side-by-side crop as PNG.")] = None,
    uncertainty: Annotated[
        Path | None,
        Option(help="Write a map of where the detail is least certain; implies --ensemble."),
    ] = None,
    as_json: shared.Json = False,
    window: Annotated[
        str | None,
        Option(
            metavar="ROW,COL,ROWS,COLS",
            help="Only this part; the first pixel is 0,0.",
            rich_help_panel=shared.READING,
        ),
    ] = None,
    bands: Annotated[
        str | None,
        Option(help="Only these bands, from 1: 1-30,42.", rich_help_panel=shared.READING),
    ] = None,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    device: shared.Device = "auto",
    precision: shared.Precision = "auto",
    tile: shared.Tile = None,
    ensemble: shared.Ensemble = False,
    kind: Annotated[
        str | None,
        Option(
            "--format",
            help="envi, mat or tif, where -o names no file.",
            rich_help_panel=shared.WRITING,
        ),
    ] = None,
    dtype: shared.Dtype = None,
    compress: shared.Compress = False,
    overwrite: shared.Overwrite = False,
    skip_existing: Annotated[
        bool,
        Option(
            "--skip-existing",
            help="Pass over inputs whose output exists.",
            rich_help_panel=shared.WRITING,
        ),
    ] = False,
) -> None:
    """Sharpen cubes x2 to x16."""
    from hsisr.core.cube import Part
    from hsisr.formats.base import ReadOptions
    from hsisr.formats.reader import open_cube
    from hsisr.formats.writer import check_free, output_files
    from hsisr.runtime import batch
    from hsisr.runtime.options import Options
    from hsisr.sensor.blur import Blur

    Options(scale, Blur.parse_or_auto(blur), device, precision, tile)
    part, reading = (
        _parse_window(window),
        ReadOptions(variable, band_axis, nodata, wavelengths, mask),
    )
    items = batch.plan(inputs, output, f"x{scale}", kind, skip_existing)
    if len(items) > 1 and (reference or preview or uncertainty):
        raise UsageError("--reference, --preview and --uncertainty take one input; give only one.")

    @cache
    def network() -> Any:
        """Loaded once, and only after a file has opened, so that a wrong path is told at once."""
        from hsisr.runtime.device import choose_device

        choose_device(device)
        bicubic = model == "bicubic" and not weights
        return model if bicubic else hsisr.load_model(model, scale, weights=weights)

    def run(item: "Item") -> "UpscaleSummary":
        with open_cube(item.input, reading) as source, progress_bar() as progress:
            check_free(output_files(item.output), source.files, overwrite)
            chosen = Part(source, bands=_parse_bands(bands, source.shape[2])) if bands else source
            return hsisr.upscale(
                chosen, scale, item.output, model=network(), blur=blur, device=device,
                precision=precision, tile=tile, ensemble=ensemble, window=part, dtype=dtype,
                compress=compress, overwrite=overwrite, reference=reference, preview=preview,
                uncertainty=uncertainty, progress=progress,
            )  # fmt: skip

    if len(items) > 1:
        network()
    records: list[dict[str, Any]] = []
    for item in batch.own_share(items):
        records.append({"input": str(item.input), "output": str(item.output)})
        try:
            if skip_existing and item.done:
                warn(f"Skipped {item.input}: {item.output} exists.")
                records[-1]["skipped"] = True
            else:
                records[-1] |= _announce(run(item), as_json)
        except FAILURES as error:
            if len(items) == 1:
                raise
            warn(f"Error: {describe(error)}")
            records[-1] |= {"output": None, "error": describe(error)}
    if as_json:
        print_json(records[0] if len(inputs) == 1 and records else records)
    if failed := sum("error" in record for record in records):
        warn(f"{failed} of {len(records)} files failed.")
        raise Exit(FAILED)


def _parse_window(text: str | None) -> tuple[int, int, int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"[ ,]+".join([r"([0-9]{1,9})"] * 4), text.strip())):
        raise UsageError(f"'{text}' is not a window; give ROW,COL,ROWS,COLS, such as 0,100,64,64.")
    row, column, rows, columns = map(int, match.groups())
    return row, column, rows, columns


def _parse_bands(text: str, count: int) -> list[int]:
    chosen: list[int] = []
    for part in text.replace(" ", "").split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= count:
            raise UsageError(
                f"'{part}' is not among the bands; give numbers or ranges within 1-{count}."
            )
        chosen += range(first - 1, last)
    return list(dict.fromkeys(chosen))


def _announce(done: "UpscaleSummary", as_json: bool) -> dict[str, Any]:
    from hsisr.cli.tables import print_scores
    from hsisr.core.cube import shape_text

    for note in done.notes:
        warn(f"Note: {note}")
    scores = {}
    if done.scores and done.bicubic:
        scores = {"bicubic": done.bicubic.seven(), "result": done.scores.seven()}
    if not as_json:
        say(f"{done.path}: {shape_text(done.shape)} {done.dtype}, {done.seconds:.1f} s")
        if match := done.match:
            say(
                f"Reduced again ({match.blur}), a sample matches the input to "
                f"{match.relative:.2%} (RMSE {match.rmse:.3g})."
            )
        if scores:
            print_scores(scores)
    facts = {"shape": done.shape, "dtype": done.dtype, "seconds": done.seconds, "notes": done.notes}
    return (
        facts
        | {"match": done.match and asdict(done.match)}
        | ({"scores": scores} if scores else {})
    )

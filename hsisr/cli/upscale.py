"""hsisr upscale"""

import re
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hsisr
from hsisr.cli import options as shared
from hsisr.cli.terminal import say, warn
from hsisr.core.errors import UsageError
from hsisr.core.progress import Progress

if TYPE_CHECKING:
    from hsisr.evaluation.checks import UpscaleSummary
    from hsisr.runtime.batch import Item


def upscale(
    inputs: Annotated[list[Path], Argument(metavar="IN", help="The cubes to sharpen.")],
    scale: Annotated[
        int | None,
        Option("--scale", "-s", help="A whole number from 2 to 16; by default the guide's ratio."),
    ] = None,
    resolution: Annotated[
        float | None, Option(metavar="METRES", help="The pixel size to reach, in place of --scale.")
    ] = None,
    output: shared.Output = None,
    model: Annotated[str | None, Option(help="cssfenet (the default), frlgn or bicubic.")] = None,
    weights: shared.Weights = None,
    blur: shared.ToldBlur = "auto",
    reference: Annotated[Path | None, Option(help="Score the result against this cube.")] = None,
    preview: Annotated[Path | None, Option(help="Write a side-by-side crop as PNG.")] = None,
    at: shared.At = None,
    rgb: shared.Rgb = None,
    uncertainty: Annotated[
        Path | None,
        Option(help="Write a map of where the detail is least certain; implies --ensemble."),
    ] = None,
    as_json: shared.Json = False,
    guide: shared.Guide = None,
    guide_bands: shared.GuideBands = None,
    guide_mask: shared.GuideMask = None,
    window: Annotated[
        str | None,
        Option(
            metavar="ROW,COL,ROWS,COLS",
            help="Only this part; the first pixel is 0,0.",
            rich_help_panel=shared.READING,
        ),
    ] = None,
    bbox: Annotated[
        str | None,
        Option(
            metavar="W,S,E,N",
            help="Only this area, in the cube's CRS; for a swath, in degrees.",
            rich_help_panel=shared.READING,
        ),
    ] = None,
    mosaic: Annotated[
        bool,
        Option(
            "--mosaic", help="The inputs are tiles of one scene.", rich_help_panel=shared.READING
        ),
    ] = False,
    swath: Annotated[
        bool,
        Option(
            "--swath", help="Leave EMIT's result off its map grid.", rich_help_panel=shared.WRITING
        ),
    ] = False,
    variable: shared.Variable = None,
    reference_variable: shared.ReferenceVariable = None,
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
    kind: Annotated[
        str | None,
        Option(
            "--format",
            help="envi, mat, nc or tif, where -o names no file.",
            rich_help_panel=shared.WRITING,
        ),
    ] = None,
    dtype: shared.Dtype = None,
    compress: shared.Compress = False,
    geotiff: shared.Geotiff = False,
    cog: shared.Cog = False,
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
    from hsisr.api import chosen_scale
    from hsisr.cli.batches import run_batch
    from hsisr.formats.guide import guides_for
    from hsisr.formats.inputs import read_options
    from hsisr.formats.mosaic import Tiles
    from hsisr.formats.reader import open_cube
    from hsisr.runtime import batch
    from hsisr.runtime.options import Options
    from hsisr.sensor.blur import Blur

    part, box = _parse_window(window), _parse_bbox(bbox)
    reading = shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white)
    whole = replace(read_options(**reading), bands=None)
    guiding: Any = {"guide_bands": guide_bands, "guide_mask": guide_mask}
    scale = chosen_scale(inputs[0], scale, resolution, swath, guide=guide, **guiding, **reading)
    Options(scale, Blur.parse_or_auto(blur), device, precision, tile)
    items = batch.plan(inputs, output, f"x{scale}", kind, skip_existing)
    if len(items) > 1 and (reference or preview or uncertainty):
        raise UsageError("--reference, --preview and --uncertainty take one input; give only one.")

    paths = [item.input for item in items]
    tiles = Tiles.arranged(paths, lambda path: open_cube(path, whole)) if mosaic else ()
    network: Any = model
    several, shares_cores = len(items) > 1, False
    if tiles and box:
        touched = tiles.touching(box)
        items = [item for item in items if item.input in touched]
    if several:  # It is loaded once, and a wrong model or device fails the whole call.
        from hsisr.runtime.device import choose_device

        shares_cores = choose_device(device).type == "cpu" and not (guide or tiles)
        if model != "bicubic" or weights:
            network, weights = hsisr.load_model(model, scale, weights=weights), None

    def run(item: "Item", progress: Progress) -> "UpscaleSummary":
        guides = guides_for(item.input, guide or [], alone=not several)
        return hsisr.upscale(
            item.input, None if resolution else scale, item.output, resolution=resolution,
            bbox=box, swath=swath, mosaic=tiles, cog=cog, at=at, rgb=rgb,
            model=network, weights=weights, blur=blur,
            device=device, precision=precision, tile=tile, ensemble=ensemble, window=part,
            dtype=dtype, compress=compress, geotiff=geotiff, overwrite=overwrite,
            reference=reference, reference_variable=reference_variable, preview=preview,
            uncertainty=uncertainty, progress=progress, guide=guides, **guiding, **reading,
        )  # fmt: skip

    def small(item: "Item") -> bool:
        return shares_cores and item.is_small(scale, whole)

    announce = partial(_announce, as_json=as_json)
    run_batch(items, run, announce, skip_existing, as_json, len(inputs) == 1, small)


def _parse_window(text: str | None) -> tuple[int, int, int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"[ ,]+".join([r"([0-9]{1,9})"] * 4), text.strip())):
        raise UsageError(f"'{text}' is not a window; give ROW,COL,ROWS,COLS, such as 0,100,64,64.")
    row, column, rows, columns = map(int, match.groups())
    return row, column, rows, columns


def _parse_bbox(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [*map(float, re.split("[ ,]+", text.strip()))]
    except ValueError:
        raise UsageError(f"'{text}' is not a bbox; give four numbers, W,S,E,N.") from None


def _announce(done: "UpscaleSummary", as_json: bool) -> dict[str, Any]:
    from hsisr.cli.tables import print_missing, print_scores
    from hsisr.core.cube import shape_text

    for note in done.notes:
        warn(f"Note: {note}")
    scores = {}
    if done.scores and done.bicubic:
        scores = {"bicubic": done.bicubic.seven(), "result": done.scores.seven()}
    if not as_json:
        say(f"{done.path}: {shape_text(done.shape)} {done.dtype}, {done.seconds:.1f} s")
        if done.guide:
            say(done.guide)
        if match := done.match:
            say(
                f"Blurred back ({match.blur}), a sample differs from the input by "
                f"{match.relative:.2%}. A few percent or less means that the input's values are "
                "kept; hsisr evaluate shows whether the added detail is right."
            )
        if done.scores:
            print_scores(scores)
            print_missing(done.scores)
    facts = {"shape": done.shape, "dtype": done.dtype, "seconds": done.seconds, "notes": done.notes}
    return (
        facts
        | {"match": done.match and asdict(done.match)}
        | ({"guide": asdict(done.guide)} if done.guide else {})
        | ({"scores": scores, "missing": done.scores.missing} if done.scores else {})
    )

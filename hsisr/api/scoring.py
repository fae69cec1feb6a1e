"""Scoring results against their references: one pair, or two folders."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from hsisr.api.keywords import opened_reference, warn
from hsisr.core.cube import Source
from hsisr.core.progress import Progress, silent
from hsisr.evaluation import pairing
from hsisr.evaluation.comparison import check_same_shape, in_unit_of
from hsisr.evaluation.export import Exports
from hsisr.evaluation.folders import FolderScores, Pair
from hsisr.evaluation.metrics import Scores, Scoring, recorded_scale, score
from hsisr.evaluation.report import Report
from hsisr.evaluation.view import View
from hsisr.formats.base import ReadOptions
from hsisr.formats.inputs import CubeLike, PathLike, Reading, opened, path_or_none, read_options
from hsisr.runtime.degradation import cropped


@contextmanager
def _opened_pair(
    result: CubeLike, reference: CubeLike, options: ReadOptions, variable: str | None
) -> Iterator[tuple[Source, Source, list[str]]]:
    """A result, its reference and any note. What `degrade` cropped, the reference loses too."""
    alike = replace(options, variable=variable)
    with (
        opened(result, options) as ours,
        opened_reference(reference, alike, options.variable) as truth,
    ):
        scale, notes = recorded_scale(ours) or 1, []
        sides = tuple(side // scale * scale for side in truth.shape[:2])
        if truth.shape[:2] != sides == ours.shape[:2]:
            truth = cropped(truth, scale)
            notes = [f"{truth.name} was cropped to a size that {scale} divides, as degrade does."]
        check_same_shape(ours.shape, ours.name, truth)
        yield ours, truth, notes


def metrics(
    result: CubeLike,
    reference: CubeLike,
    *,
    scale: int | None = None,
    peak: float | None = None,
    band_peak: bool = False,
    allow_missing: bool = False,
    reference_variable: str | None = None,
    report: PathLike | None = None,
    at: str | Sequence[int] | None = None,
    rgb: str | Sequence[int | str] | None = None,
    csv: PathLike | None = None,
    markdown: PathLike | None = None,
    latex: PathLike | None = None,
    per_band: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Scores:
    """The seven metrics, over the values that are valid in both cubes. A mismatch is a warning.

    Folders of cubes are paired by stem, and give `FolderScores`: the means, with their rows.
    """
    options, scoring = read_options(**reading), Scoring(scale, peak, band_peak)
    page = Report(path_or_none(report), overwrite, View.of(at, rgb))
    exports = Exports(page, per_band, csv=csv, markdown=markdown, latex=latex)
    paths = [Path(cube) for cube in (result, reference) if isinstance(cube, str | os.PathLike)]
    folders = len(paths) == 2 and any(pairing.holds_cubes(path, options) for path in paths)
    matches: Sequence[tuple[str, Any, Any]] = [("", result, reference)]
    unpaired: list[str] = []
    if folders:
        matches, alone = pairing.paired(paths[0], paths[1], options)
        unpaired = [*map(str, alone)]
        for _, *cubes in matches:  # A bad pair is refused before the work.
            with _opened_pair(cubes[0], cubes[1], options, reference_variable) as (ours, truth, _):
                exports.spare([*ours.files, *truth.files])
    pairs, said = [], [f"Unpaired, and not scored: {', '.join(unpaired)}."] if unpaired else []
    warn(said)
    for scene, *cubes in matches:
        with _opened_pair(cubes[0], cubes[1], options, reference_variable) as (ours, truth, notes):
            exports.spare([*ours.files, *truth.files])
            scores = score(ours, truth, scoring, progress)
            scores = replace(scores, notes=(*notes, *scores.notes))
            warn(scores.notes)
            if not allow_missing:
                scores.check_complete(ours.name)
            pairs.append(Pair(scene or Path(truth.name).name, ours.name, truth.name, scores))
            page.observe(pairs[-1].row, in_unit_of(truth, ours)[0], truth)
            said += scores.notes
    whole = FolderScores.of(pairs, unpaired)
    warn(whole.notes)
    exports.write(whole, " ".join([*said, *whole.notes]))
    return whole if folders else pairs[0].scores

"""Evaluating models on cubes that are reduced and restored."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hsisr.api.keywords import RunOptions, parsed
from hsisr.api.models import chosen_model, load_model
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.progress import Progress, silent
from hsisr.evaluation.metrics import Scoring
from hsisr.evaluation.report import Report
from hsisr.evaluation.results import Evaluation
from hsisr.evaluation.view import View
from hsisr.formats.inputs import (
    CubeLike,
    PathLike,
    opened,
    opened_guides,
    path_or_none,
    several,
)
from hsisr.formats.reader import find_cubes
from hsisr.formats.staging import check_free, write_whole
from hsisr.runtime.degradation import Degradation
from hsisr.sensor.blur import Blur

if TYPE_CHECKING:
    from hsisr.model.module import Model


def evaluate(
    cubes: "CubeLike | list[CubeLike] | tuple[CubeLike, ...] | Iterator[CubeLike]",
    scale: int,
    *,
    models: "Sequence[str | Model]" = (),
    model: "str | Model | Sequence[str | Model]" = (),
    weights: PathLike | Sequence[PathLike] = (),
    degrade: str = "gaussian",
    snr: float | None = None,
    seed: int = 0,
    peak: float | None = None,
    band_peak: bool = False,
    report: PathLike | None = None,
    at: str | Sequence[int] | None = None,
    rgb: str | Sequence[int | str] | None = None,
    csv: PathLike | None = None,
    per_band: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **how: Unpack[RunOptions],
) -> Evaluation:
    """Reduce each cube, restore it with each model, and score that beside bicubic.

    A folder stands for the cubes in it. Weights files come first, so that `gain` is theirs.
    """
    options, reading, guiding = parsed(scale, **how)
    degradation, scoring = (
        Degradation(scale, Blur.parse(degrade), snr, seed),
        Scoring(scale, peak, band_peak),
    )
    tables = [Path(csv)] if csv else []
    if csv and report and os.path.realpath(csv) == os.path.realpath(report):
        raise UsageError("--csv and --report name one file; name them differently.")
    page, rows, scenes = (
        Report(path_or_none(report), overwrite, View.of(at, rgb)),
        [],
        _scenes(cubes),
    )
    for scene in scenes if isinstance(scenes, list) else ():
        with opened(scene, reading) as source:  # A bad file is refused before the work.
            check_free(tables, source.files, overwrite)
            page.spare(source.files)

    from hsisr.evaluation.scene import EvaluationSettings, evaluate_scene

    choices = [load_model(scale=scale, weights=file) for file in several(weights)]
    loaded = (
        chosen_model(choice, scale)
        for choice in [*choices, *several(model), *several(models)] or [None]
    )
    named = {network.name: network for network in loaded if network}
    used, settings = (
        [f for n in named.values() for f in n.files],
        EvaluationSettings(degradation, options, scoring),
    )
    for scene in scenes:
        with opened(scene, reading) as source, ExitStack() as stack:
            parts = opened_guides(
                scene, guiding, stack, isinstance(scenes, list) and len(scenes) == 1
            )
            files = [*used, *(file for part in (source, *parts) for file in part.files)]
            check_free(tables, files, overwrite)
            page.spare(files)
            rows += [*evaluate_scene(source, named, settings, progress, page.observe, parts)]
    if not rows:
        raise UsageError("There is nothing to evaluate; give at least one cube.")
    evaluation = Evaluation(scale, rows)
    page.write(evaluation.table, evaluation.verdict)
    for table in tables:
        write_whole(
            table, evaluation.to_csv(per_band).encode("utf-8", "backslashreplace"), overwrite
        )
    return evaluation


def _scenes(cubes: Any) -> "list[CubeLike] | Iterator[CubeLike]":
    """The cubes that `evaluate` was given, with the folders among paths searched."""
    if isinstance(cubes, Iterator):
        return cubes
    given = several(cubes)
    if not given or not all(isinstance(cube, str | os.PathLike) for cube in given):
        return given
    if not (found := [*find_cubes(*map(Path, given))]):
        raise HsisrError(f"There are no cubes in {given[0]}; check the path.")
    return [*found]

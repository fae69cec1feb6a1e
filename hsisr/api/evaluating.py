"""Evaluating models on cubes that are reduced and restored: one's own, or a paper's test."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hsisr.api.keywords import RunOptions, parsed, warn
from hsisr.api.models import named_models
from hsisr.core.errors import UsageError
from hsisr.core.progress import Progress, silent
from hsisr.evaluation.export import Exports
from hsisr.evaluation.metrics import Scoring
from hsisr.evaluation.pairing import originals
from hsisr.evaluation.report import Report
from hsisr.evaluation.results import BACK_PROJECTION, Evaluation, Row
from hsisr.evaluation.view import View
from hsisr.formats.base import ReadOptions
from hsisr.formats.inputs import (
    CubeLike,
    Guiding,
    PathLike,
    opened,
    opened_guides,
    path_or_none,
    several,
)
from hsisr.formats.reader import DEFAULTS
from hsisr.runtime.degradation import Degradation
from hsisr.runtime.options import Options
from hsisr.sensor.blur import DEFAULT_MTF, Blur

if TYPE_CHECKING:
    from torch import nn

    from hsisr.evaluation.scene import EvaluationSettings

type Models = str | nn.Module | Sequence[str | nn.Module] | Mapping[str, str | nn.Module]
type Scenes = list[CubeLike] | Iterator[CubeLike]

LIKELY_BLURS = [Blur("gaussian", mtf) for mtf in (DEFAULT_MTF, 0.45, 0.6)]
"""From a soft sensor to a sharp one."""
DATASET_SCALE = 4


def evaluate(
    cubes: "CubeLike | tuple[CubeLike, ...] | Scenes | None" = None,
    scale: int | None = None,
    *,
    models: Models = (),
    model: Models = (),
    weights: PathLike | Sequence[PathLike] = (),
    dataset: str | None = None,
    data_dir: PathLike | None = None,
    degrade: str | None = None,
    snr: float | None = None,
    seed: int = 0,
    peak: float | None = None,
    band_peak: bool = False,
    report: PathLike | None = None,
    at: str | Sequence[int] | None = None,
    rgb: str | Sequence[int | str] | None = None,
    csv: PathLike | None = None,
    markdown: PathLike | None = None,
    latex: PathLike | None = None,
    per_band: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **how: Unpack[RunOptions],
) -> Evaluation:
    """Reduce each cube, restore it with each model, and score that beside bicubic.

    A folder stands for the cubes in it. Weights files come first, so that `gain` is theirs.
    Without `degrade`, the verdict rests on a range of blurs, and on back-projection too.
    """
    if (isinstance(cubes, Iterator) or bool(several(cubes))) == bool(dataset):
        raise UsageError("Say what to evaluate with either cubes or --dataset.")
    if data_dir and not dataset:
        raise UsageError("--data-dir belongs with --dataset; name your own cubes without it.")
    if scale is None and not dataset:
        raise UsageError("The scale must be given; give --scale.")
    options, reading, guiding = parsed(DATASET_SCALE if scale is None else scale, **how)
    page = Report(path_or_none(report), overwrite, View.of(at, rgb))
    exports = Exports(page, per_band, csv=csv, markdown=markdown, latex=latex)
    choices = several(weights), model, models
    if dataset:
        if (degrade, snr, peak, reading) != (None, None, None, DEFAULTS) or any(
            map(several, guiding.values())
        ):
            raise UsageError(
                "--dataset fixes the paper's protocol; leave out --degrade, --snr, --peak, "
                "the guide and the reading options."
            )
        options = options if how.get("blur") else replace(options, blur=Blur("bicubic"))
        named = named_models(options.scale, *choices)
        evaluation = _on_dataset(dataset, path_or_none(data_dir), named, options, exports, progress)
    else:
        blurs = LIKELY_BLURS if degrade is None else [Blur.parse(degrade)]
        degradations = [Degradation(options.scale, blur, snr, seed) for blur in blurs]
        scoring, (scenes, notes) = Scoring(scale, peak, band_peak), _scenes(cubes, reading, exports)

        from hsisr.evaluation.scene import EvaluationSettings

        named = named_models(options.scale, *choices)
        ranged = degrade is None and bool(named)
        settings = [
            EvaluationSettings(each, options, scoring, back_projection=ranged)
            for each in degradations[: None if ranged else 1]
        ]
        evaluation = _evaluated(scenes, named, settings, exports, progress, reading, guiding)
        evaluation = replace(evaluation, notes=[*notes, *evaluation.notes])
    warn(evaluation.notes)
    exports.write(evaluation, " ".join([evaluation.verdict, *evaluation.notes]))
    return evaluation


def _scenes(cubes: Any, reading: ReadOptions, exports: Exports) -> tuple[Scenes, list[str]]:
    """The cubes that `evaluate` was given, with the folders among paths searched, and notes."""
    if isinstance(cubes, Iterator):
        return cubes, []
    scenes, notes = several(cubes), list[str]()
    if all(isinstance(cube, str | os.PathLike) for cube in scenes):
        scenes, notes = originals([*map(Path, scenes)], reading)
    for scene in scenes:
        with opened(scene, reading) as source:  # A bad file is refused before the work.
            exports.spare(source.files)
    return scenes, notes


def _on_dataset(
    name: str,
    data_dir: Path | None,
    models: "Mapping[str, nn.Module]",
    options: Options,
    exports: Exports,
    progress: Progress,
) -> Evaluation:
    """A data set's test part under the papers' protocol, beside their rows."""
    from hsisr.training import protocol
    from hsisr.training.datasets import named_dataset

    dataset = named_dataset(name)
    scenes = protocol.named_scenes(dataset.split(data_dir, progress).test)
    settings = [protocol.paper_settings(dataset, options)]
    return replace(
        _evaluated(scenes, models, settings, exports, progress, DEFAULTS, {}),
        published=protocol.published_rows(dataset, options.scale),
        caveat=protocol.caveat(dataset, options.scale),
    )


def _evaluated(
    scenes: Scenes,
    models: "Mapping[str, nn.Module]",
    settings: "Sequence[EvaluationSettings]",
    exports: Exports,
    progress: Progress,
    reading: ReadOptions,
    guiding: Guiding,
) -> Evaluation:
    """Every scene under each of the settings. The first give the rows and the pictures."""
    from hsisr.evaluation.borders import without_fill
    from hsisr.evaluation.scene import evaluate_scene
    from hsisr.model.module import Model

    used = [file for model in models.values() if isinstance(model, Model) for file in model.files]
    alone, notes = isinstance(scenes, list) and len(scenes) == 1, []
    tables: list[list[Row]] = [[] for _ in settings]
    for scene in scenes:
        with opened(scene, reading) as whole, ExitStack() as stack:
            parts = opened_guides(scene, guiding, stack, alone)
            exports.spare([*used, *(file for part in (whole, *parts) for file in part.files)])
            source, said = (whole, []) if settings[0].paper else without_fill(whole)
            notes += said
            for rows, each in zip(tables, settings, strict=True):
                observer = exports.report.observe if each is settings[0] else None
                rows += evaluate_scene(source, models, each, progress, observer, parts)
    if not tables[0]:
        raise UsageError("There is nothing to evaluate; give at least one cube.")
    runs = [
        Evaluation(how.scale, rows, str(how.blur), how.snr)
        for rows, how in zip(tables, (each.degradation for each in settings), strict=True)
    ]
    rows = [row for row in tables[0] if row.model != BACK_PROJECTION]
    return replace(runs[0], rows=rows, range=runs if len(runs) > 1 else (), notes=notes)

"""Degrades a cube, restores it with each model, and scores the results against the original."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from hsisr.core.cube import Source
from hsisr.core.metadata import Metadata
from hsisr.core.progress import Progress, silent
from hsisr.evaluation.metrics import Scores, Scoring, score
from hsisr.evaluation.results import BASELINE, GUIDED, Row
from hsisr.formats.guide import Guide, finest_ratio
from hsisr.model.module import Model
from hsisr.runtime.degradation import Degradation, cropped, degrade
from hsisr.runtime.job import Job
from hsisr.runtime.options import Options
from hsisr.sensor.resample import SCALES

Observer = Callable[[Row, Source, Source], None]
"""Sees each row with its result and its reference, while those are open."""


@dataclass(frozen=True)
class EvaluationSettings:
    degradation: Degradation
    options: Options
    scoring: Scoring = field(default_factory=Scoring)
    clip_to_peak: bool = False
    """The papers clip every result, bicubic's too, to the range from zero to the peak."""


def _reduced_guide(cube: Source, parts: Sequence[Source], how: Degradation) -> Source:
    """The guide on the cube's own grid, reduced as the cube is, and cropped as that is."""
    ratio = min(max(round(finest_ratio(cube, parts)), 1), SCALES[-1])
    guide: Source = Guide(cube, parts, ratio)
    guide = cropped(degrade(guide, Degradation(ratio, how.blur)) if ratio > 1 else guide, how.scale)
    guide.metadata = Metadata()
    return guide


def evaluate_scene(
    source: Source,
    models: Mapping[str, Model],
    settings: EvaluationSettings,
    progress: Progress = silent,
    observer: Observer | None = None,
    guides: Sequence[Source] = (),
) -> Sequence[Row]:
    """A row of scores for plain, unclipped bicubic interpolation, and then one for each model.

    With a guide, each model has two, the guided one first.
    """
    scale = settings.degradation.scale
    reference, scoring = cropped(source, scale), replace(settings.scoring, scale=scale)
    rows: list[Row] = []
    baseline: Scores | None = None
    with degrade(source, settings.degradation, progress) as coarse, ExitStack() as stack:
        runs: dict[str, tuple[Model | None, Guide | None]] = {BASELINE: (None, None)}
        reduced = (
            [stack.enter_context(_reduced_guide(source, guides, settings.degradation))]
            if guides
            else []
        )
        for name, network in models.items():
            runs |= {name + GUIDED: (network, Guide(coarse, reduced, scale))} if guides else {}
            runs[name] = (network, None)
        for name, (model, guide) in runs.items():
            start = time.perf_counter()
            job = Job(
                coarse,
                model,
                settings.options if model else replace(settings.options, blur=None),
                guide,
            )
            encoding = job.encoding()
            if settings.clip_to_peak:
                encoding = replace(encoding, low=0, high=scoring.peak or math.inf)
            with job.to_scratch(encoding, progress=progress) as result:
                seconds = time.perf_counter() - start
                scores = score(result, reference, scoring, progress)
                baseline = baseline or scores
                gain = scores.mpsnr - baseline.mpsnr if model else 0.0
                rows.append(Row(source.name, name, scores, gain, seconds))
                if observer:
                    observer(rows[-1], result, reference)
    return rows

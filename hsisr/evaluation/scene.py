"""Degrades a cube, restores it with each model, and scores the results against the original."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hsisr.core.cube import Source
from hsisr.core.progress import Progress, silent
from hsisr.evaluation.metrics import Scores, Scoring, score
from hsisr.evaluation.results import BASELINE, Row
from hsisr.model.module import Model
from hsisr.runtime.degradation import Degradation, cropped, degrade
from hsisr.runtime.job import Job
from hsisr.runtime.options import Options

Observer = Callable[[Row, Source, Source], None]
"""Sees each row with its result and its reference, while those are open."""


@dataclass(frozen=True)
class EvaluationSettings:
    degradation: Degradation
    options: Options
    scoring: Scoring = field(default_factory=Scoring)
    clip_to_peak: bool = False
    """The papers clip every result, bicubic's too, to the range from zero to the peak."""


def evaluate_scene(
    source: Source,
    models: Mapping[str, Model],
    settings: EvaluationSettings,
    progress: Progress = silent,
    observer: Observer | None = None,
) -> Sequence[Row]:
    """A row of scores for plain, unclipped bicubic interpolation, and then one for each model."""
    scale = settings.degradation.scale
    reference, scoring = cropped(source, scale), replace(settings.scoring, scale=scale)
    rows: list[Row] = []
    baseline: Scores | None = None
    with degrade(source, settings.degradation, progress) as coarse:
        for name, model in {BASELINE: None, **models}.items():
            start = time.perf_counter()
            job = Job(
                coarse, model, settings.options if model else replace(settings.options, blur=None)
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

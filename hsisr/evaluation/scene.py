"""Degrades a cube, restores it with each model, and scores the results against the original."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from torch import nn

from hsisr.core.cube import Source
from hsisr.core.metadata import Metadata
from hsisr.core.progress import Progress, silent
from hsisr.evaluation.backprojection import back_projected
from hsisr.evaluation.foreign import enlarged_by
from hsisr.evaluation.metrics import Scoring, score
from hsisr.evaluation.results import BACK_PROJECTION, BASELINE, GUIDED, Row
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
    paper: bool = False
    """As the papers test: results, bicubic's too, are clipped to the range from zero to a given
    peak, and a network on raw bands is not made consistent."""
    back_projection: bool = False
    """Whether a last row is added for it."""


def _reduced_guide(cube: Source, parts: Sequence[Source], how: Degradation) -> Source:
    """The guide on the cube's own grid, reduced as the cube is, and cropped as that is."""
    ratio = min(max(round(finest_ratio(cube, parts)), 1), SCALES[-1])
    guide: Source = Guide(cube, parts, ratio)
    guide = cropped(degrade(guide, Degradation(ratio, how.blur)) if ratio > 1 else guide, how.scale)
    guide.metadata = Metadata()
    return guide


def _restored(
    coarse: Source,
    name: str,
    model: nn.Module | None,
    guide: Guide | None,
    settings: EvaluationSettings,
    progress: Progress,
) -> Source:
    """The result of one of our models, of a foreign module, or of a baseline by its name."""
    options, peak = settings.options, settings.scoring.peak if settings.paper else None
    if not (model is None or isinstance(model, Model)):
        result = enlarged_by(model, name, coarse, options)
        if peak:
            result.data.clip(0, peak, out=result.data)
        return result
    if model is None or (settings.paper and model.card.raw):
        options = replace(options, blur=None)
    with ExitStack() as stack:
        if name == BACK_PROJECTION:
            coarse = stack.enter_context(back_projected(coarse, settings.degradation))
        job = Job(coarse, model, options, guide)
        encoding = replace(job.encoding(), low=0, high=peak) if peak else job.encoding()
        return job.to_scratch(encoding, progress=progress)


def evaluate_scene(
    source: Source,
    models: Mapping[str, nn.Module],
    settings: EvaluationSettings,
    progress: Progress = silent,
    observer: Observer | None = None,
    guides: Sequence[Source] = (),
) -> Sequence[Row]:
    """A row of scores for plain, unclipped bicubic interpolation, and then one for each model.

    With a guide, each model of ours has two, the guided one first.
    """
    how, scale = settings.degradation, settings.degradation.scale
    reference, scoring = cropped(source, scale), replace(settings.scoring, scale=scale)
    rows: list[Row] = []
    with degrade(source, how, progress) as coarse, ExitStack() as stack:
        runs: dict[str, tuple[nn.Module | None, Guide | None]] = {BASELINE: (None, None)}
        reduced = [stack.enter_context(_reduced_guide(source, guides, how))] if guides else []
        for name, network in models.items():
            if guides and isinstance(network, Model):
                runs[name + GUIDED] = (network, Guide(coarse, reduced, scale))
            runs[name] = (network, None)
        if settings.back_projection:
            runs[BACK_PROJECTION] = (None, None)
        for name, (model, guide) in runs.items():
            start = time.perf_counter()
            with _restored(coarse, name, model, guide, settings, progress) as result:
                seconds = time.perf_counter() - start
                scores = score(result, reference, scoring, progress)
                gain = scores.mpsnr - rows[0].scores.mpsnr if rows else 0.0
                rows.append(Row(source.name, name, scores, gain, seconds))
                if observer and name != BACK_PROJECTION:
                    observer(rows[-1], result, reference)
    return rows

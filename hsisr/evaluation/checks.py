"""The checks and pictures that let a user judge an enlargement."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Cube, Part, Shape, Source
from hsisr.core.gaps import as_floats
from hsisr.core.progress import Progress
from hsisr.core.window import Window
from hsisr.evaluation.metrics import Scores, Scoring, score
from hsisr.evaluation.results import GUIDED
from hsisr.evaluation.view import View
from hsisr.runtime.degradation import Degradation, degrade
from hsisr.runtime.guide_report import GuideReport
from hsisr.runtime.job import Job
from hsisr.sensor.blur import BLURS, Blur

MATCH_SIDE = 24
PREVIEW_SIDE = 256


@dataclass(frozen=True)
class Match:
    """How well a sample of the result, reduced again, gives the input back."""

    blur: str
    """The blur that was undone if one was named, or else the one of the four that matches best."""
    rmse: float
    relative: float
    """The RMSE over the input's root mean square."""


@dataclass(frozen=True)
class UpscaleSummary:
    """What `upscale` says of the file that it wrote."""

    path: Path
    shape: Shape
    dtype: str
    seconds: float
    notes: list[str]
    match: Match | None
    guide: GuideReport | None
    scores: Scores | None = None
    bicubic: Scores | None = None
    """With a reference: the result's scores, and bicubic's."""


def scores_beside_bicubic(
    job: Job, window: Window, result: Source, truth: Source, progress: Progress
) -> tuple[Scores, Scores]:
    """The scores of a job's result, and those of plain bicubic interpolation."""
    scoring, source = Scoring(job.options.scale), job.source
    unclipped = job.encoding(np.result_type(source.dtype, np.float32), window)
    with _bicubic(job).to_scratch(unclipped, window, progress) as bicubic:
        return score(result, truth, scoring, progress), score(bicubic, truth, scoring, progress)


def _bicubic(job: Job) -> Job:
    return Job(job.source, None, replace(job.options, blur=None))


def _sample(job: Job, window: Window, side: int) -> Window:
    """A square of the window that has data, near the middle if that has."""
    if job.guide and window.clipped(job.guide.overlap).area:
        window = window.clipped(job.guide.overlap)
    job.enlargement.measure()
    patches = (patch.clipped(window) for patch in job.enlargement.patches)
    return next((patch for patch in patches if patch.area), window).centred(side, window)


def _match_blurs(job: Job) -> list[Blur]:
    return [job.blur] if job.blur else [Blur(kind) for kind in BLURS]


def match_windows(job: Job, window: Window) -> tuple[Window, Window]:
    """A sample of a window, and the context whose result `match_to_input` needs for it."""
    sample = _sample(job, window, MATCH_SIDE)
    return sample, sample.grown(max(blur.reach for blur in _match_blurs(job)), job.source.bounds)


def match_to_input(job: Job, sample: Window, context: Window, fine: Source) -> Match | None:
    """Reduce the context's result again, and compare the sample with the input."""
    scale, coarse = job.options.scale, as_floats(job.source, sample)
    level = math.sqrt(np.square(coarse[np.isfinite(coarse)], dtype=float).sum())
    matches = []
    for blur in _match_blurs(job):
        with degrade(fine, Degradation(scale, blur)) as reduced:
            error = reduced.read(sample.within(context)) - coarse
        if len(error := error[np.isfinite(error)]):
            total = math.sqrt(np.square(error, dtype=float).sum())
            matches.append(Match(str(blur), total / math.sqrt(len(error)), total / (level or 1)))
    return min(matches, key=lambda match: match.rmse, default=None)


def save_preview(
    path: Path, job: Job, window: Window, truth: Source | None, overwrite: bool, view: View
) -> None:
    """Save a crop of the input, bicubic, the result, and any guide and truth, side by side."""
    from hsisr.evaluation.pictures import GUIDE, save_side_by_side

    scale = job.options.scale
    side, pixel = PREVIEW_SIDE // scale, view.pixel(job.source, window)
    sample = pixel.centred(side, window) if pixel else _sample(job, window, side)
    cubes: dict[str, Source] = {
        "Input": Cube(as_floats(job.source, sample), job.source.metadata),
        "Bicubic": _bicubic(job).to_memory(sample),
    }
    name = job.model.card.model if job.model else "bicubic"
    if job.model:
        cubes[name] = (Job(job.source, job.model, job.options) if job.guide else job).to_memory(
            sample
        )
    if job.guide:
        cubes[GUIDE] = Part(job.guide, sample.scaled(scale))
        cubes[name + GUIDED] = job.to_memory(sample)
    if truth:
        cubes["Reference"] = Part(truth, sample.within(window).scaled(scale))
    save_side_by_side(path, cubes, overwrite, view.bands(job.source))

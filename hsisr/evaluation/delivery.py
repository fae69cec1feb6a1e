"""An enlargement into a file, with the checks and pictures that let a user judge it."""

import math
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Cube, Part, Shape, Source
from hsisr.core.encoding import Encoding
from hsisr.core.errors import UsageError
from hsisr.core.gaps import as_floats
from hsisr.core.progress import Progress
from hsisr.core.window import Window
from hsisr.evaluation.metrics import Scores, Scoring, check_same_shape, score
from hsisr.formats.conversion import Destination
from hsisr.formats.inputs import CubeLike, opened
from hsisr.formats.reader import open_cube
from hsisr.formats.writer import check_free, output_files
from hsisr.runtime.degradation import Degradation, degrade
from hsisr.runtime.job import Job
from hsisr.sensor.resample import BLURS, Blur

MATCH_SIDE = 24
PREVIEW_SIDE = 256


@dataclass(frozen=True)
class SideFiles:
    reference: "CubeLike | None" = None
    preview: Path | None = None
    uncertainty: Path | None = None


@dataclass(frozen=True)
class Match:
    """How well a sample of the result, reduced again, gives the input back."""

    blur: str
    """The named blur, or else the one of the four that matches best."""
    rmse: float
    relative: float
    """The RMSE over the input's root mean square."""


@dataclass(frozen=True)
class UpscaleSummary:
    path: Path
    shape: Shape
    dtype: str
    seconds: float
    notes: list[str]
    match: Match | None
    scores: Scores | None = None
    bicubic: Scores | None = None
    """With a reference: the result's scores, and bicubic's."""


def _check_outputs(destination: Destination, side_files: SideFiles, inputs: list[Path]) -> None:
    files = output_files(destination.path)
    files += output_files(side_files.uncertainty) if side_files.uncertainty else []
    if side_files.preview:
        if side_files.preview.suffix.lower() != ".png":
            raise UsageError(f"The preview {side_files.preview} must be a .png file; rename it.")
        files.append(side_files.preview)
    if len({file.resolve() for file in files}) < len(files):
        raise UsageError("The result and the uncertainty map share a file; name them differently.")
    check_free(files, inputs, destination.overwrite)


def deliver(
    job: Job, window: Window, destination: Destination, side_files: SideFiles, progress: Progress
) -> UpscaleSummary:
    """Everything that can be refused is refused before the first pixel is computed."""
    start, source, scale = time.perf_counter(), job.source, job.options.scale
    with ExitStack() as stack:
        truth = (
            None
            if side_files.reference is None
            else stack.enter_context(opened(side_files.reference))
        )
        _check_outputs(destination, side_files, [*source.files, *(truth.files if truth else ())])
        if truth:
            shape = (window.rows * scale, window.columns * scale, source.shape[2])
            check_same_shape(shape, f"The enlargement of {source.name}", truth)
        written = job.to_file(destination, window, side_files.uncertainty, progress)
        profile, seconds = written.profile, time.perf_counter() - start
        plain = Job(source, None, replace(job.options, blur=None))
        match = _match(job, window, profile.dtype)
        done = UpscaleSummary(
            destination.path, profile.shape, profile.dtype.name, seconds, written.notes, match
        )
        if side_files.preview:
            _preview(side_files.preview, job, plain, window, truth)
        if not truth:
            return done
        scoring = Scoring(scale)
        unclipped = Encoding.for_output(source, np.result_type(source.dtype, np.float32))
        result = stack.enter_context(open_cube(output_files(destination.path)[0]))
        bicubic = stack.enter_context(plain.to_scratch(unclipped, window, progress))
        ours, theirs = (score(cube, truth, scoring, progress) for cube in (result, bicubic))
        return replace(done, scores=ours, bicubic=theirs)


def _sample(job: Job, window: Window, side: int) -> Window:
    """A square of the window that has data, near the middle if that has."""
    patches = (patch.clipped(window) for patch in job.enlargement.statistics.patches)
    return next((patch for patch in patches if patch.area), window).centred(side, window)


def _match(job: Job, window: Window, dtype: np.dtype) -> Match | None:
    scale, named = job.options.scale, job.options.blur
    blurs = [named] if named else [Blur(kind) for kind in BLURS]
    sample = _sample(job, window, MATCH_SIDE)
    context = sample.grown(max(blur.reach for blur in blurs), job.source.bounds)
    fine, coarse = job.to_memory(context, dtype), as_floats(job.source, sample)
    level = math.sqrt(np.square(coarse[np.isfinite(coarse)], dtype=float).sum())
    matches = []
    for blur in blurs:
        with degrade(fine, Degradation(scale, blur)) as reduced:
            error = reduced.read(sample.within(context)) - coarse
        if len(error := error[np.isfinite(error)]):
            total = math.sqrt(np.square(error, dtype=float).sum())
            matches.append(Match(str(blur), total / math.sqrt(len(error)), total / (level or 1)))
    return min(matches, key=lambda match: match.rmse, default=None)


def _preview(path: Path, job: Job, plain: Job, window: Window, truth: Source | None) -> None:
    from hsisr.evaluation.pictures import save_side_by_side

    scale = job.options.scale
    sample = _sample(job, window, PREVIEW_SIDE // scale)
    cubes: dict[str, Source] = {
        "Input": Cube(as_floats(job.source, sample), job.source.metadata),
        "Bicubic": plain.to_memory(sample),
    }
    if job.model:
        cubes[job.model.card.model] = job.to_memory(sample)
    if truth:
        cubes["Reference"] = Part(truth, sample.within(window).scaled(scale))
    save_side_by_side(path, cubes)

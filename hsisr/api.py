"""The Python API. torch is imported only by the functions that run a network."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

import numpy as np

from hsisr.core.cube import Cube, Source
from hsisr.core.encoding import Encoding, parse_dtype
from hsisr.core.errors import UsageError
from hsisr.core.progress import Progress, silent
from hsisr.core.window import Window
from hsisr.evaluation.metrics import Scores, Scoring, check_same_shape, score
from hsisr.evaluation.report import Report
from hsisr.evaluation.results import BASELINE, Evaluation, Row
from hsisr.formats import conversion
from hsisr.formats.base import MemorySink, OutputProfile, ReadOptions
from hsisr.formats.inputs import CubeLike, PathLike, like, opened, path_or_none
from hsisr.formats.reader import open_cube
from hsisr.formats.writer import check_free, output_files
from hsisr.runtime.degradation import Degradation
from hsisr.runtime.options import Options
from hsisr.sensor.blur import Blur

if TYPE_CHECKING:
    from torch import Tensor

    from hsisr.evaluation.checks import UpscaleSummary
    from hsisr.model.module import Model
    from hsisr.runtime.job import Job


class DeviceOptions(TypedDict, total=False):
    """How the network runs. Each is the command-line option of the same name."""

    blur: str
    device: str
    precision: str
    tile: int | None
    ensemble: bool


class UpscaleOptions(DeviceOptions, total=False):
    model: "str | Model | None"
    window: tuple[int, int, int, int] | None
    dtype: str | None
    nodata: float | None
    progress: Progress


class OutputOptions(UpscaleOptions, total=False):
    compress: bool
    overwrite: bool
    reference: "CubeLike | None"
    preview: PathLike | None
    uncertainty: PathLike | None


def _options(scale: int, blur: str = "auto", **computing: Any) -> Options:
    return Options(scale, Blur.parse_or_auto(blur), **computing)


def read(
    path: PathLike,
    *,
    variable: str | None = None,
    band_axis: int | None = None,
    nodata: float | None = None,
    wavelengths: PathLike | None = None,
    mask: PathLike | None = None,
) -> Cube:
    """A whole cube, with its stored values in `data` and the rest in `metadata`."""
    options = ReadOptions(
        variable, band_axis, nodata, path_or_none(wavelengths), path_or_none(mask)
    )
    with open_cube(Path(path), options) as source:
        encoding = Encoding.for_output(source, source.dtype)
        sink = MemorySink(OutputProfile(source.shape, source.dtype, source.metadata))
        conversion.copy(source, sink, encoding)
        return Cube(sink.data, replace(source.metadata, nodata=encoding.nodata), source.name)


def write(
    path: PathLike,
    cube: CubeLike,
    *,
    dtype: str | None = None,
    compress: bool = False,
    overwrite: bool = False,
) -> None:
    """Save in the format that the extension names. What it cannot keep comes as a warning."""
    destination = conversion.Destination(Path(path), parse_dtype(dtype), compress, overwrite)
    with opened(cube) as source:
        for note in conversion.save(source, destination):
            warnings.warn(note, stacklevel=2)


def load_model(
    name: str | None = None, scale: int | None = None, *, weights: PathLike | None = None
) -> "Model":
    """A fresh `torch.nn.Module` from (N, bands, H, W) to the finer size.

    It has the shipped weights (by default CSSFENet at x4), or a file's, which must agree with the
    name and the scale.
    """
    from hsisr.model import loading

    return loading.load_model(name, scale, path_or_none(weights))


_shipped = cache(load_model)


def _model(model: "str | Model | None", scale: int) -> "Model | None":
    if model == BASELINE:
        return None
    if model is None or isinstance(model, str):
        return _shipped(model, scale)
    if model.scale != scale:
        raise UsageError(f"The model is for scale {model.scale}, not {scale}; load another.")
    return model


@overload
def upscale(
    cube: CubeLike, scale: int, output: PathLike, **how: Unpack[OutputOptions]
) -> "UpscaleSummary": ...
@overload
def upscale(cube: np.ndarray, scale: int, **how: Unpack[UpscaleOptions]) -> np.ndarray: ...
@overload
def upscale(cube: Source | PathLike, scale: int, **how: Unpack[UpscaleOptions]) -> Cube: ...
@overload
def upscale(cube: "Tensor", scale: int, **how: Unpack[UpscaleOptions]) -> "Tensor": ...
def upscale(
    cube: CubeLike,
    scale: int,
    output: PathLike | None = None,
    *,
    model: "str | Model | None" = None,
    window: tuple[int, int, int, int] | None = None,
    dtype: str | None = None,
    nodata: float | None = None,
    progress: Progress = silent,
    compress: bool = False,
    overwrite: bool = False,
    reference: "CubeLike | None" = None,
    preview: PathLike | None = None,
    uncertainty: PathLike | None = None,
    **computing: Unpack[DeviceOptions],
) -> Any:
    """Sharpen a cube. An array or a tensor gives the same; a path or a Cube gives a Cube.

    With `output`, the result is streamed to that file, and a summary is returned.
    """
    options, kind = _options(scale, **computing), parse_dtype(dtype)
    options = replace(options, ensemble=options.ensemble or uncertainty is not None)
    if output is None and (compress or preview or uncertainty or reference is not None):
        raise UsageError("compress, reference, preview and uncertainty need an output; give one.")
    with opened(cube, nodata) as source:
        from hsisr.runtime.job import Job

        job = Job(source, _model(model, scale), options)
        part = Window(*window) if window else source.bounds
        if output is None:
            result = job.to_memory(part, kind, progress)
            for note in job.notes:
                warnings.warn(note, stacklevel=2)
            return like(cube, result)
        destination = conversion.Destination(Path(output), kind, compress, overwrite)
        side_files = path_or_none(preview), path_or_none(uncertainty)
        with nullcontext() if reference is None else opened(reference) as truth:
            return _to_file(job, part, destination, truth, *side_files, progress)


def _to_file(
    job: "Job",
    window: Window,
    destination: conversion.Destination,
    truth: Source | None,
    preview: Path | None,
    uncertainty: Path | None,
    progress: Progress,
) -> "UpscaleSummary":
    """Write a job's result and check it. All that can be refused is refused before any work."""
    from hsisr.evaluation import checks

    start, source, scale = time.perf_counter(), job.source, job.options.scale
    files = output_files(destination.path) + (output_files(uncertainty) if uncertainty else [])
    if preview and preview.suffix.lower() != ".png":
        raise UsageError(f"The preview {preview} must be a .png file; rename it.")
    files += [preview] if preview else []
    if len({file.resolve() for file in files}) < len(files):
        raise UsageError("The result and the uncertainty map share a file; name them differently.")
    check_free(files, [*source.files, *(truth.files if truth else ())], destination.overwrite)
    if truth:
        shape = (window.rows * scale, window.columns * scale, source.shape[2])
        check_same_shape(shape, f"The enlargement of {source.name}", truth)

    written = job.to_file(destination, window, uncertainty, progress)
    profile, seconds = written.profile, time.perf_counter() - start
    match = checks.match_to_input(job, window, profile.dtype)
    done = checks.UpscaleSummary(
        destination.path, profile.shape, profile.dtype.name, seconds, written.notes, match
    )
    if preview:
        checks.save_preview(preview, job, window, truth)
    if not truth:
        return done
    with open_cube(files[0]) as result:
        scores, bicubic = checks.scores_beside_bicubic(job, window, result, truth, progress)
    return replace(done, scores=scores, bicubic=bicubic)


def metrics(
    result: CubeLike,
    reference: CubeLike,
    *,
    scale: int | None = None,
    peak: float | None = None,
    band_peak: bool = False,
    report: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Scores:
    """The seven metrics, over the values that are valid in both cubes."""
    with opened(result) as ours, opened(reference) as truth:
        page = Report(path_or_none(report), overwrite)
        page.spare([*ours.files, *truth.files])
        scores = score(ours, truth, Scoring(scale, peak, band_peak), progress)
        row = Row(truth.name, Path(ours.name).name, scores, np.nan, np.nan)
        page.observe(row, ours, truth)
        page.write([row])
    return scores


def evaluate(
    cubes: "CubeLike | list[CubeLike] | tuple[CubeLike, ...] | Iterator[CubeLike]",
    scale: int,
    *,
    models: "Sequence[str | Model]" = ("cssfenet",),
    degrade: str = "gaussian",
    snr: float | None = None,
    seed: int = 0,
    peak: float | None = None,
    band_peak: bool = False,
    report: PathLike | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **computing: Unpack[DeviceOptions],
) -> Evaluation:
    """Reduce each cube, restore it with each model, and score that beside bicubic."""
    from hsisr.evaluation.scene import EvaluationSettings, evaluate_scene

    settings = EvaluationSettings(
        Degradation(scale, Blur.parse(degrade), snr, seed),
        _options(scale, **computing),
        Scoring(scale, peak, band_peak),
    )
    named: dict[str, Model] = {}
    for choice in [models] if isinstance(models, str) else models:
        if model := _model(choice, scale):
            named[model.name] = model
    page, rows = Report(path_or_none(report), overwrite), []
    for cube in cubes if isinstance(cubes, list | tuple | Iterator) else [cubes]:
        with opened(cube) as source:
            page.spare(source.files)
            rows += [*evaluate_scene(source, named, settings, progress, page.observe)]
    if not rows:
        raise UsageError("There is nothing to evaluate; give at least one cube.")
    evaluation = Evaluation(scale, rows)
    page.write(evaluation.table, evaluation.verdict)
    return evaluation

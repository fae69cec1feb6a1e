"""The Python API. torch is imported only by the functions that run a network."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike

from hsisr.core.cube import Cube, Part, Source
from hsisr.core.encoding import Encoding, check_fit, parse_dtype
from hsisr.core.errors import FormatError, HsisrError, HsisrWarning, UsageError
from hsisr.core.progress import Progress, silent
from hsisr.core.window import Window
from hsisr.evaluation.comparison import check_same_shape, in_unit_of
from hsisr.evaluation.metrics import Scores, Scoring, score
from hsisr.evaluation.report import Report
from hsisr.evaluation.results import BASELINE, Evaluation, Row
from hsisr.evaluation.view import View
from hsisr.formats import conversion
from hsisr.formats.area import Bbox, scale_for, window_for
from hsisr.formats.base import MemorySink, OutputProfile, ReadOptions
from hsisr.formats.guide import Guide, finest_ratio
from hsisr.formats.inputs import (
    CubeLike,
    Guiding,
    PathLike,
    Reading,
    like,
    opened,
    opened_guides,
    path_or_none,
    read_options,
    several,
)
from hsisr.formats.mosaic import Mosaic, Tiles
from hsisr.formats.reader import adjusted, find_cubes, open_cube
from hsisr.formats.staging import check_free, write_whole
from hsisr.formats.swath import MapArea
from hsisr.formats.writer import check_output, output_files
from hsisr.runtime.degradation import Degradation
from hsisr.runtime.options import Options
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import SCALES

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from hsisr.evaluation.checks import UpscaleSummary
    from hsisr.model.module import Model
    from hsisr.runtime.job import Job


FINER = 1.2
"""A guide must be so many times as fine as the cube."""


class DeviceOptions(TypedDict, total=False):
    """How the network runs. Each is the command-line option of the same name."""

    blur: str | None
    device: "str | torch.device"
    precision: str
    tile: int | None
    ensemble: bool


class RunOptions(DeviceOptions, Reading, Guiding, total=False):
    pass


class UpscaleOptions(RunOptions, total=False):
    model: "str | Model | None"
    weights: PathLike | None
    window: tuple[int, int, int, int] | None
    resolution: float | None
    bbox: Bbox | None
    swath: bool
    mosaic: "Sequence[PathLike] | Tiles"
    dtype: DTypeLike | None
    progress: Progress


class OutputOptions(UpscaleOptions, total=False):
    compress: bool
    geotiff: bool
    cog: bool
    overwrite: bool
    reference: "CubeLike | None"
    reference_variable: str | None
    preview: PathLike | None
    at: str | Sequence[int] | None
    rgb: str | Sequence[int | str] | None
    uncertainty: PathLike | None


def _parsed(scale: int, **given: Any) -> tuple[Options, ReadOptions, Guiding]:
    """The keywords of `RunOptions`, checked and split into their three kinds."""
    guiding: Any = {name: given.pop(name) for name in Guiding.__annotations__ if name in given}
    computing = {name: given.pop(name) for name in DeviceOptions.__annotations__ if name in given}
    blur, device = computing.pop("blur", None), computing.pop("device", None)
    options = Options(scale, Blur.parse_or_auto(blur or "auto"), str(device or "auto"), **computing)
    return options, read_options(**given), guiding


def chosen_scale(
    cube: CubeLike,
    scale: int | None,
    resolution: float | None,
    swath: bool,
    **how: Unpack[RunOptions],
) -> int:
    """The scale that is given, or gives the resolution, or is nearest the finest guide's ratio."""
    if scale is not None and resolution is not None:
        raise UsageError("Give either --scale or --resolution, not both.")
    if scale is not None:
        return scale
    _, reading, guiding = _parsed(SCALES[0], **how)
    with ExitStack() as stack:
        if resolution is not None:
            return scale_for(stack.enter_context(opened(cube, reading)), resolution, not swath)
        if not (parts := opened_guides(cube, guiding, stack)):
            raise UsageError(
                "Without a guide the scale must be given; give --scale or --resolution."
            )
        ratio = finest_ratio(stack.enter_context(opened(cube, reading)), parts)
    if (scale := int(ratio + 0.5)) not in SCALES:
        raise UsageError(
            f"The guide is {ratio:.3g} times as fine as the cube; choose a --scale from 2 to 16."
        )
    return scale


def _warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, HsisrWarning, stacklevel=3)


def read(path: PathLike, **reading: Unpack[Reading]) -> Cube:
    """A whole cube, with its stored values in `data` and the rest in `metadata`."""
    with open_cube(Path(path), read_options(**reading)) as source:
        encoding = Encoding.for_output(source, source.dtype)
        sink = MemorySink(OutputProfile(source.shape, source.dtype, source.metadata))
        kept = replace(encoding, nodata=None) if source.nodata_is_valid else encoding
        conversion.copy(source, sink, kept)
        if swath := source.metadata.georeference.geolocation:
            swath.loaded()
        _warn(source.notes)
        cube = Cube(sink.data, replace(source.metadata, nodata=encoding.nodata), source.name)
        cube.fills = () if source.fills is not None else None
        return cube


def write(
    path: PathLike,
    cube: CubeLike,
    *,
    dtype: DTypeLike | None = None,
    compress: bool = False,
    geotiff: bool = False,
    cog: bool = False,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> None:
    """Save in the format that the extension names. What it cannot keep comes as a warning."""
    destination = conversion.Destination(
        Path(path), parse_dtype(dtype), compress, overwrite, geotiff, cog
    )
    with opened(cube, read_options(**reading)) as source:
        check_fit(source, destination.dtype_for(source))
        _warn(conversion.save(source, destination))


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


def _model(
    model: "str | Model | None", scale: int, weights: PathLike | None = None
) -> "Model | None":
    """The network that the options name, or None for bicubic."""
    if weights is not None:
        if not (model is None or isinstance(model, str)):
            raise UsageError("A loaded model has its weights already; leave out weights.")
        return load_model(model, scale, weights=weights)
    if model == BASELINE:
        return None
    if model is None or isinstance(model, str):
        return _shipped(model, scale)
    if model.scale != scale:
        raise UsageError(f"The model is for scale {model.scale}, not {scale}; load another.")
    return model


@overload
def upscale(
    cube: CubeLike, scale: int | None, output: PathLike, **how: Unpack[OutputOptions]
) -> "UpscaleSummary": ...
@overload
def upscale(
    cube: CubeLike, *, output: PathLike, **how: Unpack[OutputOptions]
) -> "UpscaleSummary": ...
@overload
def upscale(
    cube: np.ndarray, scale: int | None = None, **how: Unpack[UpscaleOptions]
) -> np.ndarray: ...
@overload
def upscale(
    cube: Source | PathLike, scale: int | None = None, **how: Unpack[UpscaleOptions]
) -> Cube: ...
@overload
def upscale(
    cube: "Tensor", scale: int | None = None, **how: Unpack[UpscaleOptions]
) -> "Tensor": ...
def upscale(
    cube: CubeLike,
    scale: int | None = None,
    output: PathLike | None = None,
    *,
    model: "str | Model | None" = None,
    weights: PathLike | None = None,
    window: tuple[int, int, int, int] | None = None,
    resolution: float | None = None,
    bbox: Bbox | None = None,
    swath: bool = False,
    mosaic: "Sequence[PathLike] | Tiles" = (),
    dtype: DTypeLike | None = None,
    progress: Progress = silent,
    compress: bool = False,
    geotiff: bool = False,
    cog: bool = False,
    overwrite: bool = False,
    reference: "CubeLike | None" = None,
    reference_variable: str | None = None,
    preview: PathLike | None = None,
    at: str | Sequence[int] | None = None,
    rgb: str | Sequence[int | str] | None = None,
    uncertainty: PathLike | None = None,
    **how: Unpack[RunOptions],
) -> Any:
    """Sharpen a cube. An array or a tensor gives the same; a path or a Cube gives a Cube.

    With `output`, the result is streamed to that file, and a summary is returned.
    """
    if scale is None and resolution is None and not (model is None or isinstance(model, str)):
        scale = model.scale
    scale, view = chosen_scale(cube, scale, resolution, swath, **how), View.of(at, rgb)
    (options, reading, guiding), kind = _parsed(scale, **how), parse_dtype(dtype)
    options = replace(options, ensemble=options.ensemble or uncertainty is not None)
    if view != View() and not preview:
        raise UsageError("--at and --rgb choose what a preview shows; give --preview.")
    if output is None and (compress or cog or preview or uncertainty or reference is not None):
        raise UsageError(
            "compress, cog, reference, preview and uncertainty need an output; give one."
        )
    with ExitStack() as stack:
        whole = stack.enter_context(_scene(cube, mosaic, replace(reading, bands=None)))
        source = adjusted(whole, ReadOptions(bands=reading.bands))
        part, guide = _window(whole, window, bbox), None
        geolocation = None if swath else source.metadata.georeference.geolocation
        area = MapArea.of(geolocation, part, bbox) if geolocation and geolocation.map_grid else None
        if area and reference is not None:
            raise UsageError("A swath is scored before it is mapped; add --swath to --reference.")
        view.pixel(source, part), view.bands(source)  # A wrong one is refused before the work.
        if parts := opened_guides(cube, guiding, stack):
            if finest_ratio(source, parts) < FINER:
                raise HsisrError(
                    f"{parts[0].name} is no finer than {source.name}; give a sharper guide."
                )
            guide = Guide(source, parts, scale)
        if output is not None:  # Before the network is loaded, so that it is told at once.
            check_output(Path(output), source.files, overwrite)
        from hsisr.runtime.job import Job

        job = Job(source, _model(model, scale, weights), options, guide)
        if output is None:
            result = job.to_memory(part, kind, progress, area)
            _warn(job.notes)
            return like(cube, result, reading, part)
        truth = None
        if reference is not None:
            alike = ReadOptions(reference_variable, reading.band_axis, reading.nodata)
            truth = stack.enter_context(_reference(reference, alike, reading.variable))
            if truth.shape[2] == whole.shape[2]:
                truth = adjusted(truth, ReadOptions(bands=reading.bands))
        destination = conversion.Destination(Path(output), kind, compress, overwrite, geotiff, cog)
        side_files = path_or_none(preview), path_or_none(uncertainty)
        return _to_file(job, part, destination, truth, *side_files, view, area, progress)


def _scene(cube: CubeLike, mosaic: "Sequence[PathLike] | Tiles", reading: ReadOptions) -> Source:
    """The cube, or the whole scene of which it is a tile."""
    if not mosaic:
        return opened(cube, reading)
    if not isinstance(cube, str | os.PathLike) or isinstance(mosaic, bool):
        raise UsageError("mosaic lists the files of a scene's tiles; give the cube as one of them.")
    if not isinstance(mosaic, Tiles):
        paths = [*map(Path, several(mosaic)), Path(cube)]
        mosaic = Tiles.arranged(paths, lambda path: open_cube(path, reading))
    return Mosaic(mosaic, Path(cube))


def _window(scene: Source, window: Sequence[int] | None, bbox: Bbox | None) -> Window:
    """The part of a scene that is asked for. In a mosaic, it lies within the cube's own tile."""
    own = scene.window if isinstance(scene, Mosaic) else scene.bounds
    if window is not None and bbox is not None:
        raise UsageError("Give either --window or --bbox, not both.")
    if bbox is not None:
        return window_for(Part(scene, own), bbox).shifted(own.row, own.column)
    return own if window is None else Window(*window).shifted(own.row, own.column)


def _reference(cube: CubeLike, options: ReadOptions, variable: str | None) -> Source:
    """Open a reference. Unless its variable is named, it is the other cube's, if it has that."""
    if options.variable is None and variable is not None:
        with suppress(FormatError):
            return opened(cube, replace(options, variable=variable))
    try:
        return opened(cube, options)
    except FormatError as error:
        raise FormatError(str(error).replace("--variable", "--reference-variable")) from error


def _to_file(
    job: "Job",
    window: Window,
    destination: conversion.Destination,
    truth: Source | None,
    preview: Path | None,
    uncertainty: Path | None,
    view: View,
    area: MapArea | None,
    progress: Progress,
) -> "UpscaleSummary":
    """Write a job's result and check it. All that can be refused is refused before any work."""
    from hsisr.evaluation import checks

    start, source, scale = time.perf_counter(), job.source, job.options.scale
    files = output_files(destination.path) + (output_files(uncertainty) if uncertainty else [])
    if preview and preview.suffix.lower() != ".png":
        raise UsageError(f"The preview {preview} must be a .png file; rename it.")
    files += [preview] if preview else []
    if len({os.path.realpath(file) for file in files}) < len(files):
        raise UsageError("The result and the uncertainty map share a file; name them differently.")
    inputs = [*job.files, *(truth.files if truth else ())]
    check_free(files, inputs, destination.overwrite)
    for path in filter(None, (destination.path, uncertainty)):
        check_output(path, inputs, destination.overwrite)
    if truth:
        shape = (window.rows * scale, window.columns * scale, source.shape[2])
        check_same_shape(shape, f"The enlargement of {source.name}", truth)

    written = job.to_file(destination, window, uncertainty, progress, area)
    profile, seconds = written.profile, time.perf_counter() - start
    match = checks.match_to_input(job, window)
    done = checks.UpscaleSummary(
        destination.path,
        profile.shape,
        profile.dtype.name,
        seconds,
        written.notes,
        match,
        job.guidance,
    )
    if preview:
        checks.save_preview(preview, job, window, truth, destination.overwrite, view)
    if not truth:
        return done
    with open_cube(files[0]) as result:
        scores, bicubic = checks.scores_beside_bicubic(job, window, result, truth, progress)
    return replace(done, scores=scores, bicubic=bicubic, notes=[*done.notes, *scores.notes])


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
    overwrite: bool = False,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Scores:
    """The seven metrics, over the values that are valid in both cubes. A mismatch is a warning."""
    options = read_options(**reading)
    alike = replace(options, variable=reference_variable)
    with opened(result, options) as ours, _reference(reference, alike, options.variable) as truth:
        page = Report(path_or_none(report), overwrite, View.of(at, rgb))
        page.spare([*ours.files, *truth.files])
        scores = score(ours, truth, Scoring(scale, peak, band_peak), progress)
        _warn(scores.notes)
        if not allow_missing:
            scores.check_complete(ours.name)
        row = Row(truth.name, Path(ours.name).name, scores, np.nan, np.nan)
        page.observe(row, in_unit_of(truth, ours)[0], truth)
        page.write([row], " ".join(scores.notes))
    return scores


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
    options, reading, guiding = _parsed(scale, **how)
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
        _model(choice, scale) for choice in [*choices, *several(model), *several(models)] or [None]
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

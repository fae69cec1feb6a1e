"""Sharpening a cube, into memory or into a file."""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np
from numpy.typing import DTypeLike

from hsisr.api.keywords import RunOptions, opened_reference, parsed, warn
from hsisr.api.models import chosen_model, scale_of
from hsisr.core.cube import Cube, Part, Source
from hsisr.core.encoding import parse_dtype
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.progress import Progress, silent
from hsisr.core.window import Window
from hsisr.evaluation.comparison import check_same_shape
from hsisr.evaluation.view import View
from hsisr.formats import conversion
from hsisr.formats.area import Bbox, scale_for, window_for
from hsisr.formats.base import ReadOptions
from hsisr.formats.guide import Guide, finest_ratio
from hsisr.formats.inputs import (
    CubeLike,
    PathLike,
    like,
    opened,
    opened_guides,
    path_or_none,
    several,
)
from hsisr.formats.mosaic import Mosaic, Tiles
from hsisr.formats.reader import adjusted, open_cube
from hsisr.formats.staging import check_free
from hsisr.formats.swath import MapArea
from hsisr.formats.writer import check_output, output_files
from hsisr.sensor.resample import SCALES

if TYPE_CHECKING:
    from torch import Tensor

    from hsisr.evaluation.checks import UpscaleSummary
    from hsisr.model.module import Model
    from hsisr.runtime.job import Job


FINER = 1.2
"""A guide must be so many times as fine as the cube."""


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
    _, reading, guiding = parsed(SCALES[0], **how)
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
        scale = scale_of(model)
    scale, view = chosen_scale(cube, scale, resolution, swath, **how), View.of(at, rgb)
    (options, reading, guiding), kind = parsed(scale, **how), parse_dtype(dtype)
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

        job = Job(source, chosen_model(model, scale, weights), options, guide)
        if output is None:
            result = job.to_memory(part, kind, progress, area)
            warn(job.notes)
            return like(cube, result, reading, part)
        truth = None
        if reference is not None:
            alike = ReadOptions(reference_variable, reading.band_axis, reading.nodata)
            truth = stack.enter_context(opened_reference(reference, alike, reading.variable))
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

    sample, context = checks.match_windows(job, window)
    written = job.to_file(destination, window, context, uncertainty, progress, area)
    profile, seconds = written.profile, time.perf_counter() - start
    match = checks.match_to_input(job, sample, context, written.sample)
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

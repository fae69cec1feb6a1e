"""Turns whatever a caller hands over into a source."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeGuard, Unpack

import numpy as np

from hsisr.core.cube import Cube, Part, Source
from hsisr.core.errors import UsageError
from hsisr.core.window import Window
from hsisr.formats.adjustment import parse_bands
from hsisr.formats.band_axis import UnclearAxes, check_band_axis
from hsisr.formats.base import ReadOptions
from hsisr.formats.guide import chosen, guides_for
from hsisr.formats.objects import (
    is_data_array,
    is_instance,
    is_spectral_image,
    like_data_array,
    open_data_array,
    open_spectral_image,
)
from hsisr.formats.reader import DEFAULTS, adjusted, companion, open_cube, open_plane

if TYPE_CHECKING:
    from torch import Tensor

type PathLike = str | os.PathLike[str]
type CubeLike = np.ndarray | Tensor | Source | PathLike


class Reading(TypedDict, total=False):
    """How a cube is read. Each is the command-line option of the same name."""

    variable: str | None
    band_axis: int | None
    nodata: float | str | Sequence[float | str] | None
    wavelengths: PathLike | Sequence[float] | np.ndarray | None
    mask: "CubeLike | Sequence[CubeLike] | None"
    bands: str | Iterable[int] | None
    dark: "CubeLike | None"
    white: "CubeLike | None"


def is_tensor(value: Any) -> "TypeGuard[Tensor]":
    return is_instance(value, "torch", "Tensor")


def names_part(value: Any, word: str) -> bool:
    """Whether an option's value is the word for a part of the product, and not a file."""
    return isinstance(value, str | Path) and str(value) == word and not Path(word).is_file()


def _array(value: Any) -> np.ndarray:
    if is_tensor(value):
        half = value.is_floating_point() and value.element_size() < 4
        return (value.float() if half else value).numpy(force=True)
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(np.result_type(value.dtype, np.float32)), np.nan)
    return np.asarray(value)


def several(value: Any) -> list[Any]:
    """An option that may be repeated, as a list."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _nodata(value: float | str | None) -> float | None:
    try:
        return None if value is None or str(value).lower() == "none" else float(value)
    except ValueError:
        raise UsageError(f"'{value}' is not a no-data value; give a number, or none.") from None


def _path_or_source(cube: CubeLike) -> Path | Source:
    if isinstance(cube, str | os.PathLike):
        return Path(cube)
    if isinstance(cube, Source) or is_spectral_image(cube) or is_data_array(cube):
        return opened(cube)
    return Cube(_array(cube), name="given as an array")


def read_options(**given: Unpack[Reading]) -> ReadOptions:
    """The reading options, from the forms in which callers give them."""
    if unknown := set(given) - set(Reading.__annotations__):
        raise TypeError(f"'{unknown.pop()}' is not a keyword of this function.")
    axis, listed, bands = given.get("band_axis"), given.get("wavelengths"), given.get("bands")
    if axis not in (None, *range(-3, 3)):
        raise UsageError(f"{axis} is not an axis of a cube; give band_axis as 0, 1 or 2.")
    wavelengths: Path | list[float] | None = None
    if isinstance(listed, str | os.PathLike):
        wavelengths = Path(listed)
    elif listed is not None:
        wavelengths = _array(listed).astype(float).ravel().tolist()
    masks, dark, white = several(given.get("mask")), given.get("dark"), given.get("white")
    words = {word for word in ("clouds", "none") if any(names_part(m, word) for m in masks)}
    return ReadOptions(
        variable=given.get("variable"),
        band_axis=None if axis is None else axis % 3,
        nodata=tuple(map(_nodata, several(given.get("nodata")))),
        wavelengths=wavelengths,
        masks=tuple(_path_or_source(m) for m in masks if not any(names_part(m, w) for w in words)),
        clouds="clouds" in words,
        defects="none" not in words,
        dark=None if dark is None else _path_or_source(dark),
        white=None if white is None else _path_or_source(white),
        bands=bands if bands is None or isinstance(bands, str) else ",".join(map(str, bands)),
    )


class _Borrowed(Part):
    """A caller's own source, which stays open when this is closed."""

    def close(self) -> None:
        pass


def opened(cube: CubeLike, options: ReadOptions = DEFAULTS) -> Source:
    """Any cube as a source, to be closed. A caller's own source is left open and unchanged."""
    if isinstance(cube, str | os.PathLike):
        return open_cube(Path(cube), options)
    if isinstance(cube, Source):
        return adjusted(_Borrowed(cube), options)
    if is_data_array(cube):
        return adjusted(open_data_array(cube, options.band_axis), options)
    if is_spectral_image(cube):
        return adjusted(open_spectral_image(cube), options)
    values = _array(cube)
    if values.ndim == 3 and options.band_axis is not None:
        return adjusted(Cube(np.moveaxis(values, options.band_axis, 2)), options)
    check_band_axis(source := Cube(values))
    return adjusted(source, options)


class Guiding(TypedDict, total=False):
    """The guide, and how it is read. Each is the command-line option of the same name."""

    guide: "CubeLike | Sequence[CubeLike] | None"
    guide_bands: str | Iterable[int] | None
    guide_mask: "CubeLike | Sequence[CubeLike] | None"


def _opened_guide(guide: CubeLike) -> Source:
    """A guide has far fewer bands than rows or columns, which settles the axes of a bare array."""
    if not (isinstance(guide, Source | str | os.PathLike) or is_data_array(guide)):
        source = opened(guide, ReadOptions(band_axis=int(np.argmin(np.shape(guide)))))
        source.name = "The guide"
        return source
    try:
        return opened(guide)
    except UnclearAxes as error:
        return opened(guide, ReadOptions(band_axis=int(np.argmin(error.shape))))


def opened_guides(
    cube: CubeLike, given: Guiding, stack: ExitStack, alone: bool = True
) -> list[Source]:
    """The parts of a cube's guide, or none. The stack closes them."""
    reading = read_options(bands=given.get("guide_bands"), mask=given.get("guide_mask"))
    guides = several(given.get("guide"))
    if not guides:
        if reading != DEFAULTS:
            raise UsageError("--guide-bands and --guide-mask need a guide; give --guide.")
        return []
    if any(pans := [names_part(guide, "pan") for guide in guides]):
        pan = companion(stack.enter_context(opened(cube, ReadOptions(defects=False))), "pan")
        guides = [pan if named else guide for guide, named in zip(guides, pans, strict=True)]
    if all(isinstance(path, str | os.PathLike) for path in (cube, *guides)):
        guides = guides_for(Path(str(cube)), [*map(Path, guides)], alone)
    masks = (open_plane(mask) if isinstance(mask, Path) else mask for mask in reading.masks)
    files = [stack.enter_context(_opened_guide(guide)) for guide in guides]
    return chosen(files, reading.bands, [*map(stack.enter_context, masks)])


def like(original: CubeLike, result: Cube, reading: ReadOptions, window: Window) -> Any:
    """The result as the kind of thing that the original is, with its bands on the same axis."""
    if isinstance(original, Source | str | os.PathLike) or is_spectral_image(original):
        return result
    if is_data_array(original):
        with opened(original, replace(reading, bands=None)) as whole:
            bands = None if reading.bands is None else parse_bands(reading.bands, whole)
        return like_data_array(original, result, reading.band_axis, window, bands)
    data, axis = result.data, 2 if reading.band_axis is None else reading.band_axis
    data = data[..., 0] if np.ndim(original) == 2 else np.moveaxis(data, 2, axis)
    if is_tensor(original):
        return sys.modules["torch"].from_numpy(data).to(original.device)
    return np.ma.masked_invalid(data) if isinstance(original, np.ma.MaskedArray) else data


def path_or_none(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)

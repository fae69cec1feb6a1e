"""What every reader and writer shares."""

import math
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hsisr.core.cube import Shape, Source, check_cube
from hsisr.core.errors import FormatError, HsisrError
from hsisr.core.metadata import Metadata
from hsisr.core.window import Window

AXES = "rcb"
"""Rows, columns, bands. A layout names the same three, slowest first: BSQ is "brc"."""

TILE_BYTES = 2**26
"""The most that one tile of a file takes with all its bands, since several are held at a time."""

Box = tuple[slice, ...]

_warning_filters = threading.RLock()


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open."""

    variable: str | None = None
    band_axis: int | None = None
    nodata: Sequence[float | None] = ()
    """Further values that mark a gap. None among them drops the one that the file declares."""
    wavelengths: Path | Sequence[float] | None = None
    masks: Sequence[Path | Source] = ()
    bands: str | None = None
    """Numbers from 1 or wavelengths, and ranges of them, such as `1-30,42` or `400-1000nm`."""
    clouds: bool = False
    """Whether the product's cloud mask joins the masks."""
    defects: bool = True
    """Whether its mask of defects does."""
    dark: Path | Source | None = None
    white: Path | Source | None = None
    """The references that calibrate counts to reflectance."""
    plane: bool = False
    """Whether one image is wanted of the file: a mask, or a band of a folder."""


def box(layout: str, window: Window, bands: slice = slice(None)) -> Box:
    """The slices that cut a window from an array in the given layout."""
    slices = dict(zip(AXES, (*window.slices, bands), strict=True))
    return tuple(slices[axis] for axis in layout)


def permutation(source: str, target: str) -> list[int]:
    """The transposition that takes an array from one layout to another."""
    return [source.index(axis) for axis in target]


def layout_with_bands_at(axis: int) -> str:
    return ("brc", "rbc", "rcb")[axis]


@contextmanager
def ignoring(category: type[Warning]) -> Iterator[None]:
    """Hide a library's warnings. All threads share the filters, so they change them in turn."""
    with _warning_filters, warnings.catch_warnings(action="ignore", category=category):
        yield


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one FormatError."""
    try:
        yield
    except HsisrError:
        raise
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split()).rstrip(".") or type(error).__name__
        raise FormatError(
            f"{name} cannot be read ({cause}); check that it is whole, or export it again."
        ) from error


class Sliceable(Protocol):
    def __getitem__(self, index: Box, /) -> Any: ...


class StoredCube(Source):
    """A cube in any array that can be sliced, which is opened on the first read."""

    def __init__(
        self,
        path: Path,
        layout: str,
        stored_shape: Sequence[int],
        dtype: np.dtype,
        metadata: Metadata,
        array: Callable[["StoredCube"], Sliceable],
    ) -> None:
        rows, columns, bands = (int(stored_shape[i]) for i in permutation(layout, AXES))
        self.name, self.files, self.layout, self.metadata = str(path), (path,), layout, metadata
        self.shape, self.dtype = (rows, columns, bands), dtype.newbyteorder("=")
        check_cube(self.name, self.shape, self.dtype)
        self._open = array
        self._array: Sliceable | None = None

    def read(self, window: Window) -> np.ndarray:
        with reading(self.name):
            if self._array is None:
                self._array = self._open(self)
            values = np.asarray(self._array[box(self.layout, window)], self.dtype)
        return values.transpose(permutation(self.layout, AXES))


@dataclass(frozen=True)
class OutputProfile:
    """Everything about an output that is known before its pixels are."""

    shape: Shape
    dtype: np.dtype
    metadata: Metadata
    compress: bool = False
    grain: int = 1
    """The pixels come in squares of this side, which a tile of the file should not cut."""
    cog: bool = False
    geolocation_tags: Mapping[str, str] | None = None
    """Tells GDAL where a swath's longitudes and latitudes are."""

    def tile_side(self, most: int, unit: int = 1, fitted: bool = True) -> int:
        """A side up to `most` that is a multiple of `unit` and of the grain.

        It is the longest, or if `fitted`, the one near it that pads the last tiles least.
        """
        step = math.lcm(unit, self.grain)
        most = min(most, math.isqrt(TILE_BYTES // (self.shape[2] * self.dtype.itemsize)))
        longest = max(most // step, 1) * step
        sides = range(longest, longest * 3 // 4, -step) if fitted else [longest]
        return min(sides, key=lambda side: math.prod(n + -n % side for n in self.shape[:2]))

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2] * self.dtype.itemsize


class Sink(ABC):
    """Takes a cube a window at a time."""

    layout: str = AXES
    """The memory order in which `write` needs no copy."""
    block: int | None = None
    """The side of the squares that the file is made of, or None if it is made of whole rows."""
    notes: Sequence[str] = ()
    """What the format could not keep as it was."""

    @abstractmethod
    def write(self, window: Window, values: np.ndarray) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Complete the file, once all windows are written."""

    def close(self) -> None:  # noqa: B027
        """Release the file, finished or not."""

    def buffer(self, window: Window, bands: int, dtype: np.dtype) -> np.ndarray:
        """An array for the window's values, to be filled and passed to `write`."""
        shape = (window.rows, window.columns, bands)
        stored = np.empty([shape[axis] for axis in permutation(AXES, self.layout)], dtype)
        return stored.transpose(permutation(self.layout, AXES))

    def stored(self, values: np.ndarray) -> np.ndarray:
        """The values in the file's layout, contiguous."""
        order = permutation(AXES, self.layout)
        if values.transpose(order).flags.c_contiguous:
            return values.transpose(order)
        rows, columns, bands = values.shape
        copied = self.buffer(Window(0, 0, rows, columns), bands, values.dtype)
        for row in range(rows):  # Row by row, a change of layout stays in the cache.
            copied[row] = values[row]
        return copied.transpose(order)


class MemorySink(Sink):
    def __init__(self, profile: OutputProfile) -> None:
        self.data = np.empty(profile.shape, profile.dtype)

    def buffer(self, window: Window, bands: int, dtype: np.dtype) -> np.ndarray:
        return self.data[window.slices]

    def write(self, window: Window, values: np.ndarray) -> None:
        self.data[window.slices] = values  # NumPy skips this where `values` is that very view.


class TappedSink(Sink):
    """Passes everything on to another sink, and keeps a copy of one window as `data`."""

    def __init__(self, sink: Sink, window: Window, profile: OutputProfile) -> None:
        self.sink, self.window, self.layout, self.block = sink, window, sink.layout, sink.block
        self.data = np.empty((window.rows, window.columns, profile.shape[2]), profile.dtype)

    def buffer(self, window: Window, bands: int, dtype: np.dtype) -> np.ndarray:
        return self.sink.buffer(window, bands, dtype)

    def write(self, window: Window, values: np.ndarray) -> None:
        if (part := window.clipped(self.window)).area:
            self.data[part.within(self.window).slices] = values[part.within(window).slices]
        self.sink.write(window, values)

"""Cubes, in memory or behind a window. Pixels are always (rows, columns, bands)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Self

import numpy as np

from hsisr.core.errors import FormatError, UsageError
from hsisr.core.metadata import Metadata
from hsisr.core.window import Window

MAX_SIDE = 1_000_000
MAX_BANDS = 4096
MAX_VALUES = 10**12
PHOTOGRAPH_BANDS = 4
"""With no more than these, an image may be a colour picture."""

Shape = tuple[int, int, int]


def shape_text(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape))


def check_cube(name: str, shape: Sequence[int], dtype: np.dtype) -> None:
    """Refuse, before anything is allocated, what is no cube or lies past the stated limits."""
    rows, columns, bands = (int(side) for side in shape)
    size = f"{rows:,} x {columns:,} x {bands:,}"
    if dtype.kind == "c":
        raise FormatError(f"{name} holds complex data; save its magnitude or real part instead.")
    if dtype.kind not in "iuf" or dtype.itemsize > 8:
        raise FormatError(f"{name} holds {dtype} values; save it as float32 or an integer type.")
    if min(rows, columns, bands) < 1:
        raise FormatError(f"{name} is {size}, so it holds no pixels; export it again.")
    if bands > MAX_BANDS:
        raise FormatError(
            f"{name} has {bands:,} bands and the limit is {MAX_BANDS:,}; "
            "if its axes are in another order, give --band-axis."
        )
    if max(rows, columns) > MAX_SIDE or rows * columns * bands > MAX_VALUES:
        raise FormatError(
            f"{name} is {size}, past the limit of {MAX_SIDE:,} pixels a side and "
            f"{MAX_VALUES:.0e} values; cut it into parts."
        )


class Source(ABC):
    """A cube that is read a window at a time."""

    name: str
    shape: Shape
    dtype: np.dtype
    metadata: Metadata
    files: tuple[Path, ...] = ()
    """Everything that it is read from, none of which an output may replace."""
    block: int | None = None
    """The side of the squares that the file is made of, or None if it is made of whole rows."""
    masked: bool = False
    """Whether a mask rules out some values, which `excluded` then gives."""
    fills: tuple[float, ...] | None = None
    """If the user named no-data values: those that mark a gap beside the declared one."""
    nodata_is_valid: bool = False
    """Whether the declared no-data value is a measurement wherever `excluded` does not say else."""
    notes: Sequence[str] = ()
    """What a user should know of how it was read."""
    companions: Mapping[str, Callable[[], "Source"]] = MappingProxyType({})
    """Opens what a product brings beside its cube: `defects`, `clouds` or `pan`."""

    @abstractmethod
    def read(self, window: Window) -> np.ndarray:
        """The stored values, in any memory order. Callers must not change them."""

    def excluded(self, window: Window) -> np.ndarray | None:
        """(rows, columns, 1 or bands), true where a mask rules a value out."""
        return None

    @cached_property
    def held(self) -> ExitStack:
        """What `close` releases."""
        return ExitStack()

    def close(self) -> None:
        self.held.close()

    @property
    def bounds(self) -> Window:
        return Window(0, 0, *self.shape[:2])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@dataclass(eq=False)
class Cube(Source):
    """A cube in memory: `data` is (rows, columns, bands)."""

    data: np.ndarray
    metadata: Metadata = field(default_factory=Metadata)
    name: str = "The array"

    def __post_init__(self) -> None:
        if self.data.ndim not in (2, 3):
            raise UsageError(
                f"{self.name} has {self.data.ndim} axes; give it as (rows, columns, bands)."
            )
        self.data = np.atleast_3d(
            self.data.view(np.uint8) if self.data.dtype == bool else self.data
        )
        rows, columns, bands = self.data.shape
        self.shape, self.dtype = (rows, columns, bands), self.data.dtype.newbyteorder("=")
        check_cube(self.name, self.shape, self.dtype)

    def read(self, window: Window) -> np.ndarray:
        return self.data[window.slices].astype(self.dtype, copy=False)


def _as_slice(indices: Sequence[int]) -> slice | list[int]:
    """Neighbouring indices, rising or falling, as a slice, which copies nothing."""
    for step in (1, -1) if indices else ():
        stop = indices[-1] + step
        if list(indices) == list(range(indices[0], stop, step)):
            return slice(indices[0], stop if stop >= 0 else None, step)
    return list(indices)


class Part(Source):
    """A window of another source, or some of its bands."""

    def __init__(
        self, whole: Source, window: Window | None = None, bands: Sequence[int] | None = None
    ) -> None:
        self.whole, self.window, self.bands = whole, window or whole.bounds, bands
        self.name, self.dtype, self.fills = whole.name, whole.dtype, whole.fills
        self.files, self.masked, self.block = whole.files, whole.masked, whole.block
        self.notes, self.nodata_is_valid = whole.notes, whole.nodata_is_valid
        self.companions = whole.companions if self.window == whole.bounds else {}
        self.held.callback(whole.close)
        self._index = None if bands is None else _as_slice(bands)
        self.metadata = whole.metadata.regridded(1, self.window.row, self.window.column)
        if bands is not None:
            self.metadata = self.metadata.of_bands(bands, whole.shape[2])
        count = whole.shape[2] if bands is None else len(bands)
        self.shape = (self.window.rows, self.window.columns, count)

    def read(self, window: Window) -> np.ndarray:
        values = self.whole.read(window.shifted(self.window.row, self.window.column))
        return values if self._index is None else values[..., self._index]

    def excluded(self, window: Window) -> np.ndarray | None:
        mask = self.whole.excluded(window.shifted(self.window.row, self.window.column))
        unchanged = mask is None or self.bands is None or mask.shape[2] == 1
        return mask if unchanged else mask[..., self._index]  # type: ignore[index]

"""Cubes that are made of others: joined along the bands, or with their values changed."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hsisr.core.cube import Part, Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.core.window import Window


class Stacked(Source):
    """The stored values of several cubes, one's bands after another's. It closes them."""

    def __init__(self, name: str, parts: Sequence[Source], metadata: Metadata) -> None:
        first = parts[0]
        self.name, self.parts, self.metadata = name, parts, metadata
        self.shape = (*first.shape[:2], sum(part.shape[2] for part in parts))
        self.dtype, self.block = first.dtype, first.block
        self.files = tuple(dict.fromkeys(file for part in parts for file in part.files))
        for part in parts:
            self.held.enter_context(part)
        for part in parts:
            if (part.shape[:2], part.dtype) != (first.shape[:2], first.dtype):
                self.close()
                raise FormatError(
                    f"{part.name} is {shape_text(part.shape)} {part.dtype}, which does not go with "
                    f"{first.name}; download the product again."
                )

    def read(self, window: Window) -> np.ndarray:
        parts = [part.read(window) for part in self.parts]
        if all(part.shape[2] == 1 for part in parts):
            return np.stack([part[..., 0] for part in parts]).transpose(1, 2, 0)
        return np.concatenate(parts, 2) if len(parts) > 1 else parts[0]


class Flags(Part):
    """A mask that is decoded from another cube's values: `bands` bands, not zero where it holds."""

    def __init__(
        self, whole: Source, decode: Callable[[np.ndarray], ArrayLike], bands: int = 1
    ) -> None:
        super().__init__(whole)
        self.decode, self.shape, self.dtype = decode, (*whole.shape[:2], bands), np.dtype(np.uint8)

    def read(self, window: Window) -> np.ndarray:
        return np.atleast_3d(self.decode(self.whole.read(window))).astype(np.uint8, copy=False)


class ZeroFilled(Part):
    """A cube whose fill is zero in every band. A zero among other values is a measurement."""

    def __init__(self, whole: Source) -> None:
        super().__init__(whole)
        self.masked = self.nodata_is_valid = True
        self._last: tuple[Window, np.ndarray] | None = None

    def read(self, window: Window) -> np.ndarray:
        values = self.whole.read(window)
        self._last = window, values
        return values

    def excluded(self, window: Window) -> np.ndarray:
        last, self._last = self._last, None
        values = last[1] if last and last[0] == window else self.whole.read(window)
        bits = values.view(f"u{values.itemsize}")  # `any` would first convert every value.
        empty = np.bitwise_or.reduce(bits, 2, keepdims=True) == 0
        if all(good := self.metadata.good_bands or ()):
            return empty
        zeros = values == 0
        zeros &= ~np.array(good)
        return np.logical_or(zeros, empty, out=zeros)

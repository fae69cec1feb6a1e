"""Turns computed floats into an output's data type, without wrapping or making a false gap."""

import math
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from hsisr.core.cube import Source
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.gaps import fill_values, has_gaps, holds, read_with_gaps, strips

DTYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")
MOST_NEGATIVE = 0.001
"""So few negative values are noise around zero, which an unsigned type may cut off."""
FEWEST_LEVELS = 32
"""Fractions that span fewer whole numbers than this do not survive rounding."""


def parse_dtype(kind: DTypeLike | None) -> np.dtype | None:
    """An output type from its name, or from NumPy's or torch's type."""
    if kind is None:
        return None
    name = np.dtype(kind).name if isinstance(kind, type) else str(kind).removeprefix("torch.")
    if name not in DTYPES:
        raise UsageError(f"'{name}' is not an output type; choose from {', '.join(DTYPES)}.")
    return np.dtype(name)


def check_fit(source: Source, dtype: np.dtype) -> None:
    """Refuse an output type that would clip the source's values, or round them away."""
    if np.can_cast(source.dtype, dtype) or source.dtype.kind + dtype.kind in ("if", "uf"):
        return
    low, high, count, negative, fractions, small = math.inf, -math.inf, 0, 0, 0, 0
    for window in strips(source, source.block):
        values, gaps = read_with_gaps(source, window)
        if (values := values if gaps is None else values[~gaps]).size:
            low, high = min(low, float(values.min())), max(high, float(values.max()))
            count, negative = count + values.size, negative + int((values < -0.5).sum())
            if source.dtype.kind == "f" and dtype.kind != "f":
                broken = values != np.round(values)
                fractions += int(np.count_nonzero(broken))
                small += int(np.count_nonzero(broken & (np.abs(values) < 2)))
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    noise = dtype.kind == "u" and negative <= MOST_NEGATIVE * count
    clipped = high > float(limits.max) + 0.5 or (low < float(limits.min) - 0.5 and not noise)
    if clipped or (fractions and (high - low < FEWEST_LEVELS or small > count / 2)):
        raise HsisrError(
            f"The values of {source.name} run from {low:g} to {high:g}, and {dtype} would "
            f"{'clip them' if clipped else 'round them away'}; "
            "choose a --dtype that holds them, or leave it out."
        )


@dataclass(frozen=True)
class Encoding:
    """How an output stores its values and its gaps."""

    dtype: np.dtype
    work: np.dtype
    """The float type that holds the input's and the output's values exactly."""
    nodata: float | None
    low: float
    high: float
    marker: float | None
    """What every gap becomes, or None if each keeps its stored value."""
    labels: tuple[int, ...] = ()
    """The bands of labels, whose values are never changed."""

    @classmethod
    def for_output(cls, source: Source, dtype: np.dtype, gaps: bool = False) -> "Encoding":
        """`gaps` says that the output will have some, whether or not the source has."""
        work = np.result_type(source.dtype, dtype, np.float32)
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        low, high = float(limits.min), float(limits.max)
        if high > limits.max:  # A 64-bit integer's maximum rounds up as a float.
            high = math.nextafter(high, 0)
        nodata, marker, kinds = source.metadata.nodata, None, source.metadata.band_kinds
        if nodata is not None and not holds(dtype, nodata):
            nodata = None
        if nodata is not None and math.isfinite(nodata):
            nodata = min(max(nodata, low), high)  # Headers round the extremes outwards.
        narrowed = dtype.kind != "f" and not np.can_cast(source.dtype, dtype)
        changed = nodata != source.metadata.nodata and (nodata is None or dtype.kind != "f")
        if narrowed or changed or source.masked or source.fills or gaps:
            if nodata is None and (gaps or has_gaps(source)):
                # An opaque alpha is the type's maximum, which must not pass for no-data.
                unsigned = low if "alpha" in kinds.values() else high
                nodata = {"f": math.nan, "i": low, "u": unsigned}[dtype.kind]
            marker = nodata
        return cls(dtype, work, nodata, low, high, marker, tuple(kinds))

    @cached_property
    def valid_range(self) -> tuple[float, float]:
        """The lowest and highest values that a measurement may take."""
        fills = fill_values(self.dtype, self.nodata)
        low = self._next_to(self.low, 1) if self.low in map(float, fills) else self.low
        return low, self._next_to(self.high, -1) if self.high in map(float, fills) else self.high

    @cached_property
    def inner_fills(self) -> list[float]:
        """The values that mark a gap and lie inside the valid range."""
        fills = map(float, fill_values(self.dtype, self.nodata))
        return [fill for fill in fills if self.low < fill < self.high]

    def round(self, values: Any, library: ModuleType) -> None:
        """Round a NumPy array or a torch tensor in place, if the output holds whole numbers."""
        if self.dtype.kind != "f":
            library.round(values, out=values)

    def avoid_fills(self, values: Any, gaps: Any = None) -> None:
        """Move the rounded values that would pass for gaps by one step, except the real `gaps`."""
        for fill in self.inner_fills:
            if not values.min() > fill:
                found = values == fill if gaps is None else (values == fill) & ~gaps
                values[found] = self._next_to(fill, 1)

    def _next_to(self, value: Any, direction: int) -> float:
        if self.dtype.kind != "f":
            return float(value) + direction
        # Not the very next float: GDAL takes values within a few steps of no-data for no-data.
        step = max(abs(float(value)) * 2**-19, float(np.finfo(self.dtype).tiny))
        return float(value) + direction * step

    def encode(self, stored: np.ndarray, gaps: np.ndarray | None) -> np.ndarray:
        """An input's own values as the output will hold them, in the work type."""
        values = (stored if gaps is None else np.where(gaps, 0, stored)).astype(self.work)
        self.round(values.clip(*self.valid_range, out=values), np)
        self.avoid_fills(values)
        if gaps is not None:
            np.copyto(values, stored if self.marker is None else self.marker, where=gaps)
        values[..., self.labels] = np.nan_to_num(stored[..., self.labels])
        return values

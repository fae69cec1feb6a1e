"""Values that are not measurements: no-data, NaN, dead bands and masked pixels."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.window import Window

USUAL_FILLS = (-9999.0, -32768.0, float(np.finfo(np.float32).min))
"""Products often use these without declaring them, and no measurement lands on one exactly."""
SCAN_VALUES = 2**23


def holds(dtype: np.dtype, value: float) -> bool:
    """Whether the type can store the value."""
    if dtype.kind == "f":
        return not np.isfinite(value) or abs(value) <= float(np.finfo(dtype).max) * (1 + 1e-7)
    return float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def fill_values(dtype: np.dtype, nodata: float | None) -> list[Any]:
    """The finite values that mark a gap."""
    if nodata is None:
        values = [value for value in USUAL_FILLS if dtype != np.float16]
    else:
        values = [nodata] if np.isfinite(nodata) else []
    return [dtype.type(value) for value in values if holds(dtype, value)]


def union(*masks: np.ndarray | None) -> np.ndarray | None:
    """None stands for an empty mask."""
    present = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, present) if present else None


def read_with_gaps(source: Source, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
    """The stored values, and which of them are gaps, or None if none is."""
    values, masks = source.read(window), []
    fills = fill_values(source.dtype, source.metadata.nodata)
    low = values.min() if fills or source.dtype.kind == "f" else 0
    if source.dtype.kind == "f" and not (np.isfinite(low) and np.isfinite(values.max())):
        masks.append(~np.isfinite(values))
    masks += [values == fill for fill in fills if not fill < low]
    if (excluded := source.excluded(window)) is not None:
        masks.append(np.broadcast_to(excluded[..., None], values.shape))
    return values, union(*(mask for mask in masks if mask.any()))


def as_floats(source: Source, window: Window) -> np.ndarray:
    """A copy, with NaN in the gaps."""
    stored, gaps = read_with_gaps(source, window)
    values = stored.astype(np.result_type(stored.dtype, np.float32))
    if gaps is not None:
        values[gaps] = np.nan
    return values


def strips(source: Source, block: int | None = None) -> Iterator[Window]:
    """Windows of bounded size that cover the source: wide ones, or whole squares of `block`."""
    pixels, step = SCAN_VALUES // source.shape[2], block or 1
    rows = block or max(pixels // source.shape[1], 16)
    return source.bounds.tiles(rows, max(pixels // (rows * step), 1) * step)


def scan(source: Source) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    return (read_with_gaps(source, window) for window in strips(source, source.block))


def has_gaps(source: Source) -> bool:
    return any(gaps is not None for _, gaps in scan(source))

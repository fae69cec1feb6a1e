"""Values that are not measurements: no-data, NaN, dead bands and masked pixels."""

from collections.abc import Iterator, Sequence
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
    limits = np.iinfo(dtype)  # As a float, a 64-bit maximum rounds up.
    return float(value).is_integer() and limits.min <= value <= float(limits.max)


def fill_values(
    dtype: np.dtype, nodata: float | None, others: Sequence[float] | None = None
) -> list[Any]:
    """The finite values that mark a gap: the declared one and the others, or else the usual."""
    if nodata is None and others is None:
        others = USUAL_FILLS if dtype != np.float16 else ()
    values = [v for v in (nodata, *(others or ())) if v is not None and np.isfinite(v)]
    top = np.finfo(dtype).max if dtype.kind == "f" else np.iinfo(dtype).max
    return [dtype.type(top if v >= float(top) else v) for v in values if holds(dtype, v)]


def union(*masks: np.ndarray | None) -> np.ndarray | None:
    """The union of the masks, where None stands for an empty one."""
    present = [mask for mask in masks if mask is not None]
    return reduce(np.logical_or, present) if present else None


def read_with_gaps(source: Source, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
    """The stored values, and which of them are gaps, or None if none is."""
    values, masks = source.read(window), []
    declared = source.metadata.nodata
    if source.nodata_is_valid:
        fills = fill_values(source.dtype, None, source.fills or ())
    else:
        fills = fill_values(source.dtype, declared, source.fills)
    low = values.min() if fills or source.dtype.kind == "f" else 0
    if source.dtype.kind == "f" and not (np.isfinite(low) and np.isfinite(values.max())):
        masks.append(~np.isfinite(values))
    masks += [values == fill for fill in fills if not fill < low]
    if (excluded := source.excluded(window)) is not None:
        masks.append(np.broadcast_to(excluded, values.shape))
    return values, union(*(mask for mask in masks if mask.any()))


def read_measurements(source: Source, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
    """As `read_with_gaps`, but bands of labels, such as alpha or classes, count as gaps too."""
    values, gaps = read_with_gaps(source, window)
    if labels := source.metadata.label_bands:
        marked = np.isin(np.arange(values.shape[2]), labels)
        gaps = union(gaps, np.broadcast_to(marked, values.shape))
    return values, gaps


def as_floats(source: Source, window: Window) -> np.ndarray:
    """A window's measurements as floats, with NaN for all else."""
    stored, gaps = read_measurements(source, window)
    values = stored.astype(np.result_type(stored.dtype, np.float32))
    if gaps is not None:
        values[gaps] = np.nan
    return values


def filled_from_nearest(plane: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """One band with the nearest valid value in each gap, or with zeros if it has none."""
    from scipy.ndimage import distance_transform_edt

    if gaps.all():
        return np.zeros_like(plane)
    return plane[*distance_transform_edt(gaps, None, False, True)] if gaps.any() else plane


def strips(source: Source, block: int | None = None) -> Iterator[Window]:
    """Windows of bounded size that cover the source: wide ones, or whole squares of `block`."""
    pixels, step = SCAN_VALUES // source.shape[2], block or 1
    rows = block or max(pixels // source.shape[1], 16)
    return source.bounds.tiles(rows, max(pixels // (rows * step), 1) * step)


def scan(source: Source) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """The whole source, a strip at a time, as `read_measurements` gives it."""
    return (read_measurements(source, window) for window in strips(source, source.block))


def has_gaps(source: Source) -> bool:
    windows = strips(source, source.block)
    return any(read_with_gaps(source, window)[1] is not None for window in windows)

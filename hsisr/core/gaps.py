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
NEIGHBOURS = np.array([(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c])
FILL_PIXELS = 2048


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


def has_negative(source: Source) -> bool:
    return source.dtype.kind != "u" and any(
        values.min() < 0 if gaps is None else ((values < 0) & ~gaps).any()
        for values, gaps in scan(source)
    )


def has_gaps(source: Source) -> bool:
    return any(gaps is not None for _, gaps in scan(source))


def fill_gaps(values: np.ndarray, gaps: np.ndarray, rings: int) -> np.ndarray:
    """Grow the valid values into the gaps, in place, by one ring of pixels at a time.

    Each takes the mean of its known neighbours in its own band. What the rings do not reach
    becomes zero, and is returned as a mask.
    """
    np.copyto(values, 0, where=gaps)
    unknown, live = gaps.copy(), ~gaps.all((0, 1))
    rows, columns, _ = values.shape
    missing = np.count_nonzero(unknown, 2) - np.count_nonzero(~live)
    for _ in range(rings):
        giving = np.pad(missing < live.sum(), 1)
        near = [giving[1 + r : 1 + r + rows, 1 + c : 1 + c + columns] for r, c in NEIGHBOURS]
        frontier, updates = np.argwhere((missing > 0) & np.any(near, 0)), []
        for start in range(0, len(frontier), FILL_PIXELS):
            pixels = frontier[start : start + FILL_PIXELS]
            here = tuple(pixels.T)
            around = tuple(np.clip(pixels + NEIGHBOURS[:, None], 0, (rows - 1, columns - 1)).T)
            known = ~unknown[around]
            count = known.sum(1, dtype=np.float32)
            mean = (values[around] * known).sum(1) / np.maximum(count, 1)
            values[here] = np.where(unknown[here], mean, values[here])
            updates.append((here, unknown[here] & (count == 0)))
        for here, still in updates:  # Only now, so that the order of the pixels does not matter.
            unknown[here], missing[here] = still, (still & live).sum(1)
    return unknown

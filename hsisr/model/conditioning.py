"""Makes stored values fit to compute with: one unit, and no gaps or hot pixels."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from hsisr.core.gaps import fill_gaps, union

HOT_REACH = 2
HOT_FACTOR = 10.0
"""Through a lens, even a point gives its neighbours more than a tenth of its peak."""
LARGEST_CLUSTER = 3
"""More bright pixels than this within the reach are a feature: a line, a corner or a target."""
FLOOR = 3.0
"""In a flat area, ordinary contrast is not hot."""


def normalised(values: np.ndarray, level: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """As contiguous float32. The level goes first, in a type that keeps the small differences."""
    work = np.result_type(values.dtype, np.float32)
    centred, level, unit = np.empty(values.shape, work), level.astype(work), unit.astype(work)
    with np.errstate(over="ignore", invalid="ignore"):  # Gaps hold anything, and are replaced.
        for row in range(len(values)):  # Row by row, a change of layout stays in the cache.
            centred[row] = values[row].copy("K")
            centred[row] -= level
            centred[row] /= unit
        return centred.astype(np.float32, copy=False)


def _find_hot(values: np.ndarray) -> np.ndarray | None:
    """The values that stand higher above their neighbours than any optics would allow."""
    spectra = torch.from_numpy(values)  # Along a short axis, torch is several times as fast.
    height = torch.maximum(spectra.amax(2), -spectra.amin(2)).numpy()
    candidates = np.nonzero(height > HOT_FACTOR * FLOOR)
    side = 2 * HOT_REACH + 1
    around = sliding_window_view(np.pad(height, HOT_REACH), (side, side))[candidates]
    ranked = np.sort(around.reshape(-1, side**2))
    usual = np.maximum(ranked[:, -1 - LARGEST_CLUSTER], FLOOR)
    isolated = height[candidates] > HOT_FACTOR * usual
    if not isolated.any():
        return None
    pixels = tuple(axis[isolated] for axis in candidates)
    hot = np.zeros(values.shape, bool)
    hot[pixels] = np.abs(values[pixels]) > 2 * usual[isolated, None]
    return hot


def mend(
    values: np.ndarray, gaps: np.ndarray | None, rings: int, despike: bool = True
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Replace gaps and hot values of normalised (rows, columns, bands) from around, in place.

    Returns the mask of both, and of those that stay unknown and are zero; None if there are none.
    """
    if gaps is not None:
        np.copyto(values, 0, where=gaps)
    held = union(gaps, _find_hot(values) if despike else None)
    return held, None if held is None else fill_gaps(values, held, rings)

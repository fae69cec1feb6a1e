"""Finds the fill around a scene that its file does not declare as no-data.

The step at its edge is far easier to sharpen than any real detail, and would inflate the gain.
"""

import numpy as np
from scipy.ndimage import binary_erosion, binary_propagation

from hsisr.core.cube import Cube, Source
from hsisr.core.gaps import read_measurements, strips
from hsisr.core.window import Window
from hsisr.formats.adjustment import Masked
from hsisr.model.defects import FEWEST_BANDS_FOR_ZEROS


def _blank(source: Source, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Which pixels look like a fill, and which are gaps in every band.

    A fill is zero in every band. Or it has only negative or saturated values, and a twin beside it.
    """
    values, gaps = read_measurements(source, window)
    missing = np.zeros(values.shape[:2], bool) if gaps is None else np.asarray(gaps.all(2))
    values = values if gaps is None else np.where(gaps, 0, values)
    blank, suspect = np.asarray(~values.any(2)), values.max(2) <= 0
    if values.dtype.kind != "f":
        saturated = values == np.iinfo(values.dtype).max
        suspect |= (saturated if gaps is None else saturated | gaps).all(2)
    if (suspect & ~blank).any():
        for axis in (0, 1):
            lines, twins = values.swapaxes(0, axis), blank.swapaxes(0, axis)
            same = (lines[1:] == lines[:-1]).all(2) & suspect.swapaxes(0, axis)[1:]
            twins[1:] |= same
            twins[:-1] |= same
    return blank, missing


def without_fill(source: Source) -> tuple[Source, list[str]]:
    """The source with its fill masked, and a note if it has any.

    A fill reaches the scene's edge, or covers an area. With few bands, a black area may be real.
    """
    blank, missing = np.zeros((2, *source.shape[:2]), bool)
    for window in strips(source, source.block):
        context = window.grown(1, source.bounds)
        blank[window.slices], missing[window.slices] = (
            mask[window.within(context).slices] for mask in _blank(source, context)
        )
    if blank.any():
        areas = binary_erosion(blank) & (source.shape[2] >= FEWEST_BANDS_FOR_ZEROS)
        blank = binary_propagation(areas, mask=blank, border_value=1)
    if blank.all() or not (count := np.count_nonzero(blank & ~missing)):
        return source, []
    note = f"{count:,} pixels of {source.name} hold only zeros or a fill, and were left out."
    return Masked(source, Cube(blank)), [note]

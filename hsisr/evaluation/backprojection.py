"""Iterative back-projection (Irani and Peleg, 1991): deblurring that needs no network.

Each step enlarges bicubically what the result, reduced again, still lacks of the input. The result
is therefore the bicubic enlargement of a sharpened coarse cube, and only that cube is made here.
"""

import numpy as np

from hsisr.core.cube import Source
from hsisr.formats.base import OutputProfile
from hsisr.formats.scratch import Scratch
from hsisr.runtime.degradation import Degradation
from hsisr.sensor.blur import CUBIC_REACH
from hsisr.sensor.resample import round_trip, separable

STEPS = 5
"""Further steps gain little on a clean cube, and amplify the noise of another."""
TILE = 128


def _iterated(values: np.ndarray, how: Degradation) -> np.ndarray:
    """All the steps on (rows, columns, bands). Gaps are NaN, stay so, and feed no neighbour."""
    down, across = (
        round_trip(side, how.scale, axis)
        for side, axis in zip(values.shape[:2], how.blur.axes, strict=True)
    )
    valid, estimate = np.isfinite(values), values.copy()
    weights = np.where(valid, separable(valid.astype(values.dtype), down, across), np.nan)
    for _ in range(STEPS):
        estimate += values - separable(np.where(valid, estimate, 0), down, across) / weights
    return estimate


def back_projected(coarse: Source, how: Degradation) -> Source:
    """The cube whose bicubic enlargement is the back-projection of `coarse`, which `how` made."""
    sharpened = Scratch(coarse.name, OutputProfile(coarse.shape, coarse.dtype, coarse.metadata))
    for tile in coarse.bounds.even_tiles(TILE):
        context = tile.grown(STEPS * (how.blur.reach + CUBIC_REACH), coarse.bounds)
        sharpened.write(tile, _iterated(coarse.read(context), how)[tile.within(context).slices])
    return sharpened

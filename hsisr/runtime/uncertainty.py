"""Where the added detail is least certain."""

import math

import numpy as np
from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.coarse import Coarse
from hsisr.model.defects import every
from hsisr.model.detail import Detail

UNCERTAINTY_REACH = 1


def uncertainty_map(
    coarse: Coarse, detail: Detail, window: Window, gaps: Tensor | None
) -> np.ndarray:
    """(fine rows, fine columns, 1): the spread of the eight flips and turns.

    It is a root mean square over the bands, in the data's unit, and NaN where there are no data.
    Eight samples are few, so the variance is averaged over about a coarse pixel.
    """
    assert detail.variance is not None
    scale, largest = math.isqrt(detail.variance.shape[3]), float(coarse.statistics.unit.max())
    variance = functional.pixel_shuffle(detail.variance[0].permute(2, 0, 1), scale)
    variance = functional.avg_pool2d(variance, scale | 1, 1, scale // 2, count_include_pad=False)
    spread = variance[0, *window.within(detail.window).scaled(scale).slices].sqrt().cpu().numpy()
    if gaps is not None:
        empty = every(gaps[0, *window.slices], 2).cpu().numpy()
        spread[empty.repeat(scale, 0).repeat(scale, 1)] = np.nan
    return (spread * np.float64(largest)).astype(np.float32)[..., None]

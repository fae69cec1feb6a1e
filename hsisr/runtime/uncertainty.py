"""Where the added detail is least certain."""

import math

import numpy as np
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.statistics import SceneStatistics
from hsisr.runtime.inference import Detail
from hsisr.runtime.strip import Strip

UNCERTAINTY_REACH = 1


def uncertainty_map(
    strip: Strip, detail: Detail, window: Window, statistics: SceneStatistics
) -> np.ndarray:
    """(fine rows, fine columns, 1): the spread of the eight flips and turns.

    It is a root mean square over the bands, in the data's unit, and NaN where there are no data.
    Eight samples are few, so the variance is averaged over about a coarse pixel.
    """
    assert detail.variance is not None
    scale, largest = math.isqrt(detail.variance.shape[2]), statistics.unit.max()
    variance = functional.pixel_shuffle(detail.variance.permute(2, 0, 1), scale)
    variance = functional.avg_pool2d(variance, scale + 1, 1, scale // 2, count_include_pad=False)
    spread = variance[0, *window.within(detail.window).scaled(scale).slices].sqrt().cpu().numpy()
    empty = strip.empty[window.within(strip.window).slices].repeat(scale, 0).repeat(scale, 1)
    return np.where(empty, np.nan, spread * largest).astype(np.float32)[..., None]

"""Where the added detail is least certain."""

import math

import numpy as np
from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.coarse import Coarse
from hsisr.model.defects import every
from hsisr.model.detail import Detail
from hsisr.model.guide.addition import Addition
from hsisr.model.guide.grids import by_coarse_pixel

UNCERTAINTY_REACH = 1
ADDED_SHARE = 0.03
"""The flips and turns vary by about this share of the squared error; a guide's part is alike."""


def uncertainty_map(
    coarse: Coarse, detail: Detail, addition: Addition | None, window: Window, gaps: Tensor | None
) -> np.ndarray:
    """(fine rows, fine columns, 1): the spread of the eight flips and turns.

    It is a root mean square over the bands, in the data's unit, and NaN where there are no data.
    Eight samples are few, so the variance is averaged over about a coarse pixel. With a guide, the
    square of what that adds counts too, and both only by the share that the guide leaves open.
    """
    assert detail.variance is not None
    scale, largest = math.isqrt(detail.variance.shape[3]), float(coarse.statistics.unit.max())
    context = window.grown(UNCERTAINTY_REACH, coarse.bounds)
    variance = detail.variance[0, *context.within(detail.window).slices]
    if addition:
        bands = (addition.to_bands / largest).float()
        added = by_coarse_pixel(addition.components.over(context), scale)[0].flatten(2, 3)
        squares = (added @ (bands @ bands.T) * added).sum(3) / bands.shape[1]
        variance = (variance + ADDED_SHARE * squares) * (1 - addition.known.over(context)[0])
    variance = functional.pixel_shuffle(variance.permute(2, 0, 1), scale)
    variance = functional.avg_pool2d(variance, scale | 1, 1, scale // 2, count_include_pad=False)
    spread = (
        variance[0, *window.within(context).scaled(scale).slices].clamp_min(0).sqrt().cpu().numpy()
    )
    if gaps is not None:
        empty = every(gaps[0, *window.slices], 2).cpu().numpy()
        spread[empty.repeat(scale, 0).repeat(scale, 1)] = np.nan
    return (spread * np.float64(largest)).astype(np.float32)[..., None]

"""The guide's own noise, which the blur hides at the coarse scale and the gains would print."""

import numpy as np
from torch import Tensor

from hsisr.model.filters import local_mean
from hsisr.sensor.blur import Blur

TEXTURE = 0.3
"""So much of both bounds is usual without noise, as a share of the coarse contrast."""
NORMAL_MEDIAN = 0.455
"""The median of a squared normal number."""


def finest_grain(fine: Tensor, known: Tensor) -> Tensor:
    """(pixels, bands): samples of an image's finest pattern, which keeps white noise's variance."""
    grain = fine.diff(dim=1).diff(dim=2)[:, ::3, ::3] / 2
    return grain[known[:, 1::3, 1::3, 0] > 0.99]


def noise_variance(grain: Tensor, unexplained: Tensor, blur: Blur, scale: int) -> Tensor:
    """(channels,): the lower of two bounds. Texture passes for noise in one, misfit in the other.

    `unexplained` is the variance at the coarse scale, where the high pass keeps about half.
    """
    surviving = float(np.prod([np.square(axis.taps(scale)).sum() for axis in blur.axes])) / 2
    bound = unexplained / surviving
    bound = bound.minimum(grain.square().median(0).values / NORMAL_MEDIAN) if len(grain) else bound
    return (bound - TEXTURE).clamp_min(0)


def denoised(innovation: Tensor, noise: Tensor) -> Tensor:
    """A Wiener filter over 5 x 5 pixels. It doubts a little more, since so few tell the energy."""
    energy = local_mean(local_mean(innovation.square()))
    return innovation * (1 - 1.3 * noise / (energy + 1e-20)).clamp_min(0)

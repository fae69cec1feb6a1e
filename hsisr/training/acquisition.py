"""How a training patch becomes a coarse one: blur, noise, saturation and geocorrection."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsisr.model.filters import high_pass
from hsisr.sensor.blur import DEFAULT_MTF, Blur
from hsisr.sensor.resample import reduction
from hsisr.training.variation import log_uniform, normal, smoothed

BLUR_SHARES = {"bicubic": 0.32, "gaussian": 0.35, "box": 0.13, "none": 0.2}
TRAINED_MTFS = (0.1, 0.7)
SPECIFIED_SHARE = 0.5
"""Of the Gaussians, this share lies near the MTF that sensors are usually specified to have."""
SKEWED_SHARE = 0.4
NOISE = (0.01, 0.4)
"""As a share of the patch's contrast."""


def draw_blur(rng: np.random.Generator) -> Blur:
    """A random blur. A push-broom sensor's differs along and across track, so some Gaussians do."""
    kind = str(rng.choice(list(BLUR_SHARES), p=list(BLUR_SHARES.values())))
    if kind != "gaussian":
        return Blur(kind)
    specified = rng.random() < SPECIFIED_SHARE
    mtf = rng.normal(DEFAULT_MTF, 0.03) if specified else rng.uniform(*TRAINED_MTFS)
    skew = rng.normal(0, 0.2) if rng.random() < SKEWED_SHARE else 0.0
    return Blur.gaussian(*np.clip(mtf * np.exp([skew, -skew]), *TRAINED_MTFS).round(2).tolist())


def contrast(patch: Tensor) -> Tensor:
    """The root mean square of a high-passed (channels, H, W)."""
    return high_pass(patch[..., None]).square().mean().add(1e-20).sqrt()


def reduced(truth: Tensor, scale: int, blur: Blur) -> Tensor:
    """A square patch, reduced by the operator that `degrade` uses."""
    side = truth.shape[-1] // scale
    down, across = (torch.from_numpy(reduction(side, scale, axis)).to(truth) for axis in blur.axes)
    return down @ truth @ across.T


def geocorrected(truth: Tensor, scale: int, blur: Blur, rng: np.random.Generator) -> Tensor:
    """A square patch, recorded on a turned grid and then resampled onto its own coarse grid."""
    side, margin = truth.shape[-1] // scale, 2
    turn = rng.uniform(0.95, 1.15) * np.exp(1j * rng.uniform(0, np.pi / 2))

    def sampled(image: Tensor, size: int, factor: complex, mode: str) -> Tensor:
        matrix = image.new_tensor([[factor.real, -factor.imag, 0], [factor.imag, factor.real, 0]])
        grid = functional.affine_grid(matrix[None], [1, 1, size, size], align_corners=False)
        return functional.grid_sample(image[None], grid, mode, "reflection", False)[0]

    swath = sampled(smoothed(truth, blur.sigma * scale), margin * side, margin * turn, "bicubic")
    mode = str(rng.choice(["nearest", "bilinear", "bicubic"]))
    return sampled(swath, side, 1 / (margin * turn), mode)


def saturated(truth: Tensor, coarse: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Both, with each band cut off at one level."""
    top = coarse.mean((1, 2), True) + rng.uniform(0.7, 2.5) * coarse.std((1, 2), keepdim=True)
    return truth.minimum(top), coarse.minimum(top)


def noisy(coarse: Tensor, rng: np.random.Generator) -> Tensor:
    return coarse + log_uniform(NOISE, rng) * contrast(coarse) * normal(rng, *coarse.shape)

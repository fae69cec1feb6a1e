"""Turns patches of any image into stand-ins for patches of any hyperspectral scene.

Patches are (channels, H, W).
"""

import math
from functools import lru_cache

import numpy as np
import torch
from scipy.linalg import hadamard
from torch import Tensor
from torch.nn import functional

CHANNELS = 8
"""Patches are brought to this many channels, so that any sources can share a batch."""

SOFTNESS = (0.4, 1.1)
"""The range of standard deviations, in fine pixels; at x8 it is doubled, to matter as at x4."""
UNFILTERED_SOFTNESS = (0.1, 0.4)
"""In coarse pixels: from almost nothing to beyond the box's 0.29."""
DEFOCUS = (0.4, 2.4)
"""In fine pixels, for the edges of a drawn chart; below x4 it shrinks with the scale."""
TEXTURE = (0.05, 0.4)
GRAIN = (0.003, 0.1)
"""The noise of a truth, over its standard deviation."""
GLINTS = (3.0, 60.0)
"""The brightness of a glint, over the patch's standard deviation."""


def log_uniform(limits: tuple[float, float], rng: np.random.Generator) -> float:
    """A number between the limits, drawn evenly on a log scale."""
    return math.exp(rng.uniform(*np.log(limits)))


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    """Standard normal numbers."""
    return torch.from_numpy(rng.standard_normal(shape, np.float32))


def invent_channels(patch: Tensor, rng: np.random.Generator) -> Tensor:
    """A photograph's brightness and colours, with more colours added, since spectra have more.

    Each added channel is a random smooth function of the colour, so its edges lie where the
    materials change, as a real band's do.
    """
    bands = len(patch)
    pixels = patch.flatten(1)
    pixels = pixels - pixels.amin()
    pixels = (pixels / pixels.amax().clamp_min(1e-12) + 0.05).log_()
    pixels = pixels.mul_(rng.uniform(0.8, 2.4)).exp_()
    pixels -= pixels.mean(1, keepdim=True)
    pixels /= _root_mean_square(pixels).clamp_min(1e-12)
    grey = pixels.mean(0, keepdim=True)
    colour = pixels - grey
    colour *= (rng.uniform(0.15, 0.7) / _root_mean_square(colour).clamp_min(0.03)).clamp_min(0.7)
    extra = CHANNELS - bands
    mixed = normal(rng, extra, bands) @ (colour + 0.4 * grey) + normal(rng, extra, 1)
    invented = mixed.tanh_().mul_(rng.uniform(0.1, 0.9))
    # The colours sum to zero, so one of them says nothing new.
    channels = [
        grey * math.sqrt(bands),
        colour[:-1] - colour[-1:] / (1 + math.sqrt(bands)),
        invented,
    ]
    return torch.cat(channels).view(CHANNELS, *patch.shape[1:])


def _root_mean_square(values: Tensor) -> Tensor:
    return values.norm() / math.sqrt(values.numel())


def as_bands(patch: Tensor, rng: np.random.Generator) -> Tensor:
    """Rotate brightness-first channels into bands that share the brightness, as real ones do."""
    signs = np.append(1, rng.choice([-1, 1], len(patch) - 1))
    rotation = hadamard(CHANNELS)[:, : len(patch)] * signs / math.sqrt(CHANNELS)
    return torch.tensordot(patch.new_tensor(rotation), patch, 1)


def shrink(patch: Tensor, side: int) -> Tensor:
    """Resize a patch, which hides a photograph's compression and varies its sharpness."""
    if patch.shape[-1] == side:
        return patch
    return functional.interpolate(patch[None], (side, side), mode="bicubic", antialias=True)[0]


def smoothed(patch: Tensor, sigma: float) -> Tensor:
    """A patch under a Gaussian blur of that standard deviation, in its own pixels."""
    places = torch.arange(patch.shape[-1])
    exponents = (-0.5 * ((places[:, None] - places) / sigma) ** 2).clamp_min(-20)
    weights = functional.normalize(functional.threshold(exponents.exp(), 1e-6, 0), 1).to(patch)
    return weights @ patch @ weights.T


def soften(patch: Tensor, scale: int, unfiltered: bool, rng: np.random.Generator) -> Tensor:
    """Blur a patch as an imaging spectrometer's optics blur its own finest pixels.

    Trained on crisp truths alone, a network takes every soft scene for a blurred crisp one.
    """
    limits, unit = (UNFILTERED_SOFTNESS, scale) if unfiltered else (SOFTNESS, max(scale / 4, 1))
    soft = smoothed(patch, rng.uniform(*limits) * unit)
    if rng.random() < 0.5:
        return soft
    # Or the scene itself is smooth in its brightness, and some fine texture stays in its colours.
    return soft + log_uniform(TEXTURE, rng) * (patch - soft).roll(int(rng.integers(1, CHANNELS)), 0)


def defocus(patch: Tensor, scale: int, rng: np.random.Generator) -> Tensor:
    """Blur a chart's edges, as a lens with little depth of field blurs a laboratory's objects."""
    return smoothed(patch, rng.uniform(*DEFOCUS) * min(scale / 4, 1))


def grainy(patch: Tensor, rng: np.random.Generator) -> Tensor:
    """A patch with noise in its fine pixels, as a real cube has, for the blur to act on."""
    pool = _noise_pool(patch.numel())
    noise = pool[rng.integers(len(pool) // 2) :][: patch.numel()].view(patch.shape)
    return torch.addcmul(patch, noise, log_uniform(GRAIN, rng) * _root_mean_square(patch))


@lru_cache(maxsize=32)
def _noise_pool(count: int) -> Tensor:
    """Twice so many normal numbers. Cutting from these is much faster than drawing anew."""
    return torch.randn(2 * count, generator=torch.Generator().manual_seed(count))


def add_glints(patch: Tensor, rng: np.random.Generator) -> None:
    """Add a few small and very bright spots, in place."""
    size = patch.std((1, 2)).mean()
    for _ in range(rng.integers(1, 5)):
        (row, column), (rows, columns) = (
            rng.integers(patch.shape[-1], size=2),
            rng.integers(1, 4, 2),
        )
        spectrum = log_uniform(GLINTS, rng) * size * (1 + 0.4 * normal(rng, len(patch), 1, 1))
        patch[:, row : row + rows, column : column + columns] += spectrum

"""Turns patches of any image into stand-ins for patches of any hyperspectral scene."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsisr.model.components import TINY, leading_directions
from hsisr.model.decorrelation import RIDGE
from hsisr.sensor.resample import DEFAULT_MTF, Blur

CHANNELS = 8
"""Patches are brought to this many channels, so that any sources can share a batch."""

SOFTNESS = (0.4, 1.1)
"""The range of standard deviations, in fine pixels; at x8 it is doubled, to matter as at x4."""
UNFILTERED_SOFTNESS = (0.1, 0.35)
"""In coarse pixels: from almost nothing to beyond the box's 0.29."""

VARIED_SHARE = 0.5
FOREIGN_STRENGTH = (0.05, 5.0)
"""The variance of the rest of a varied scene, over the patch's own."""

BLUR_SHARES = {"bicubic": 0.38, "gaussian": 0.3, "box": 0.19, "none": 0.13}


def draw_blurs(rng: np.random.Generator) -> tuple[Blur, Blur]:
    """The blur down and across. A push-broom sensor's differ, so a Gaussian's sometimes do."""
    kind = str(rng.choice(list(BLUR_SHARES), p=list(BLUR_SHARES.values())))
    if kind != "gaussian":
        return Blur(kind), Blur(kind)
    usual = rng.random() < 0.8
    mtf = rng.normal(DEFAULT_MTF, 0.04) if usual else rng.uniform(0.1, 0.6)
    skew = rng.normal(0, 0.15) if rng.random() < 0.3 else 0.0
    down, across = np.clip(mtf * np.exp([skew, -skew]), 0.05, 0.8).round(2).tolist()
    return Blur(kind, down), Blur(kind, across)


def sometimes(
    share: float, limits: tuple[float, float], count: int, rng: np.random.Generator
) -> np.ndarray:
    """Zeros, except for a share that lie between the limits, evenly on a log scale."""
    low, high = limits
    return low * (high / low) ** rng.random(count) * (rng.random(count) < share)


def _normal(rng: np.random.Generator, like: Tensor, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32)).to(like.device)


def invent_bands(patch: Tensor, rng: np.random.Generator) -> Tensor:
    """Give a photograph's (bands, H, W) the wider variety of colours that spectra have.

    Each added band is a random smooth function of the colour, so its edges lie where the
    materials change, as a real band's do.
    """
    bands = len(patch)
    pixels = patch.flatten(1)
    pixels = pixels - pixels.amin()
    pixels = (pixels / pixels.amax().clamp_min(1e-12) + 0.05) ** rng.uniform(0.8, 2.0)
    pixels = pixels - pixels.mean(1, keepdim=True)
    pixels = pixels / pixels.std().clamp_min(1e-12)
    grey = pixels.mean(0, keepdim=True)
    colour = pixels - grey
    colour = colour * (rng.uniform(0.15, 0.7) / colour.std().clamp_min(0.03)).clamp_min(0.7)
    extra = CHANNELS - bands
    mixed = _normal(rng, patch, extra, bands) @ (colour + 0.4 * grey) + _normal(
        rng, patch, extra, 1
    )
    invented = torch.tanh(mixed) * rng.uniform(0.1, 0.9)
    return torch.cat([grey + colour, invented]).view(CHANNELS, *patch.shape[1:])


def scene_directions(covariance: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """(N, bands, count): from spectra to the components that a patch would have in a scene.

    In a varied scene, other materials shape the basis too. A patch's components are then made
    uncorrelated in their order, as in `decorrelate`, and need not come strongest first.
    """
    patches, bands, _ = covariance.shape
    variance = covariance.diagonal(dim1=1, dim2=2)
    total = variance.sum(1)[:, None, None] + TINY
    strength = sometimes(VARIED_SHARE, FOREIGN_STRENGTH, patches, rng)
    spectra = _normal(rng, covariance, patches, bands, bands) * (variance > 0)[..., None]
    spectra = functional.normalize(spectra, dim=1) * 0.5 ** torch.arange(bands).to(spectra)
    foreign = spectra @ spectra.mT * torch.from_numpy(strength).to(spectra)[:, None, None]
    directions = leading_directions(covariance / total + foreign, count)
    own = directions.mT @ (covariance / total) @ directions + RIDGE * torch.eye(count).to(total)
    lower = torch.linalg.cholesky(own)
    lower = lower / lower.diagonal(dim1=1, dim2=2)[:, None]
    return torch.linalg.solve_triangular(lower, directions.mT, upper=False).mT


def shrink(patch: Tensor, side: int) -> Tensor:
    """Resize (bands, H, W), which hides a photograph's compression and varies its sharpness."""
    if patch.shape[-1] == side:
        return patch
    return functional.interpolate(patch[None], (side, side), mode="bicubic", antialias=True)[0]


def soften(patch: Tensor, scale: int, unfiltered: bool, rng: np.random.Generator) -> Tensor:
    """Blur (bands, H, W) as an imaging spectrometer's optics blur its own finest pixels.

    Trained on crisp truths alone, a network takes every soft scene for a blurred crisp one.
    """
    limits, unit = (UNFILTERED_SOFTNESS, scale) if unfiltered else (SOFTNESS, max(scale / 4, 1))
    sigma, places = rng.uniform(*limits) * unit, torch.arange(patch.shape[-1])
    weights = torch.exp(-0.5 * ((places[:, None] - places) / sigma) ** 2).to(patch)
    weights = functional.normalize(functional.threshold(weights, 1e-6, 0), 1)
    return weights @ patch @ weights.T

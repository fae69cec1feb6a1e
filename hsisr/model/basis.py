"""A scene's spectral basis and noise, from a sample of its high-passed pixels (pixels, bands)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hsisr.model.components import eigenpairs, leading_directions

NOISE_NEIGHBOURS = (-3, -2, -1, 1, 2, 3)
FEWEST_BANDS_FOR_NOISE = 16
"""With fewer, bands are too far apart to predict each other, and signal would pass for noise."""
MOST_NOISE = 0.8
"""Above this median share, bands are unrelated, and again signal cannot be told from noise."""
NOISE_PENALTY = 4.0
LONGEST_PIXEL = 3.0
"""No pixel counts for more than this many times the usual length."""
NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Basis:
    analysis: Tensor
    """(bands, K): from a spectrum to its components, whose high pass has about unit contrast."""
    synthesis: Tensor
    """(K, bands): each band's regression on the components."""
    trust: Tensor
    """(K,): the share of each component that is signal."""
    covariance: Tensor
    noise: Tensor
    """(bands,): the variance of the noise, after the high pass."""
    pixels: int

    def signal_filter(self) -> tuple[Tensor, Tensor]:
        """The noise's deviation per band, and a Wiener filter for spectra divided by it."""
        deviation = (self.noise + NEGLIGIBLE**2).sqrt()
        whitened = self.covariance / deviation / deviation[:, None]
        strengths, vectors = eigenpairs(whitened)
        # Pure noise reaches this eigenvalue by chance (Marchenko and Pastur).
        chance = (1 + math.sqrt(len(deviation) / self.pixels)) ** 2
        gains = (1 - chance / strengths.clamp_min(NEGLIGIBLE)).clamp_min(0)
        return deviation.float(), ((vectors * gains) @ vectors.T).float()


def robust_size(magnitudes: Tensor) -> Tensor:
    """The root mean square over the first axis, with outliers cut down to size."""
    size = magnitudes.mean(0)
    for _ in range(3):
        size = magnitudes.minimum(6 * size).mean(0)
    size = size.maximum(0.01 * magnitudes.mean(0))
    return magnitudes.minimum(8 * size).square().mean(0).sqrt()


def _band_noise(covariance: Tensor) -> Tensor:
    """What the neighbouring bands cannot predict of each band.

    Regression on a few neighbours, not on all bands, still works with fewer pixels than bands.
    """
    variance = covariance.diagonal()
    live = variance.nonzero()[:, 0]
    noise = torch.zeros_like(variance)
    if len(live) < FEWEST_BANDS_FOR_NOISE:
        return noise
    near = torch.arange(len(live))[:, None] + torch.tensor(NOISE_NEIGHBOURS)
    near = torch.where(near < 0, 3 - near, torch.where(near < len(live), near, near - 7))
    near = live[near]
    among, with_band = covariance[near[:, :, None], near[:, None]], covariance[near, live[:, None]]
    ridge = NEGLIGIBLE * torch.diag_embed(among.diagonal(dim1=1, dim2=2))
    weights = torch.linalg.solve(among + ridge, with_band)
    unexplained = (variance[live] - (weights * with_band).sum(1)).clamp_min(0)
    # The neighbours' own noise is part of what is unexplained.
    noise[live] = unexplained / (1 + weights.square().sum(1).clamp_max(1))
    return noise * ((noise[live] / variance[live]).median() < MOST_NOISE)


def fit_basis(passed: Tensor, usable: Tensor, count: int) -> Basis:
    """Each band of `passed` has about unit size. Only `usable` bands shape the components."""
    passed = passed.clamp(-30, 30)
    lengths = passed.norm(dim=1)
    passed *= (LONGEST_PIXEL * robust_size(lengths) / lengths.clamp_min(1e-12)).clamp_max(1)[
        :, None
    ]
    covariance = (passed.T @ passed).double() / len(passed)
    variance, noise = covariance.diagonal(), _band_noise(covariance)
    # MPSNR, and any analysis of a dark band, count each band's error relative to its own size.
    weights = usable * (variance > 0) / (variance + NOISE_PENALTY * noise + NEGLIGIBLE).sqrt()
    analysis = weights[:, None] * leading_directions(covariance * weights * weights[:, None], count)
    analysis /= (analysis * (covariance @ analysis)).sum(0).mean().sqrt() + NEGLIGIBLE
    strengths = (analysis * (covariance @ analysis)).sum(0)
    analysis *= strengths > 10 * NEGLIGIBLE
    strengths += NEGLIGIBLE
    trust = (1 - noise @ analysis.square() / strengths).clamp_min(0)
    synthesis = (covariance @ analysis / strengths).T
    return Basis(analysis.float(), synthesis.float(), trust.float(), covariance, noise, len(passed))

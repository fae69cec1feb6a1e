"""The spectral basis and the noise of each of N scenes, from their high-passed pixels."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

NOISE_NEIGHBOURS = (-3, -2, -1, 1, 2, 3)
FEWEST_BANDS_FOR_NOISE = 16
"""With fewer, bands are too far apart to predict each other, and signal would pass for noise."""
MOST_NOISE = 0.8
"""Above this median share, bands are unrelated, and again signal cannot be told from noise."""
NOISE_PENALTY = 4.0
LONGEST_PIXEL = 3.0
"""No pixel counts for more than this many times the usual length."""
FURTHER_SHARE = 0.01
"""Further components are kept if they hold this share of the bands, which gains about 0.04 dB."""
MOST_EIGENVECTORS = 256
SUBSPACE_ITERATIONS = 6
NEGLIGIBLE = 1e-6


class Basis(NamedTuple):
    analysis: Tensor
    """(N, bands, K): from a spectrum to its components, whose high pass has about unit contrast."""
    synthesis: Tensor
    """(N, K, bands): each band's regression on the components."""
    noise: Tensor
    """(N, bands): the variance of the noise, after the high pass."""
    covariance: Tensor
    """(N, bands, bands), after the high pass."""

    def first(self, count: int) -> "Basis":
        """The basis of only its leading components."""
        analysis, synthesis = self.analysis[..., :count], self.synthesis[:, :count]
        return self._replace(analysis=analysis.contiguous(), synthesis=synthesis.contiguous())


def robust_size(magnitudes: Tensor, weights: Tensor) -> Tensor:
    """(N, 1, C): the root mean square of (N, pixels, C), with outliers cut down to size.

    The weights are (N, 1, pixels), and sum to one.
    """
    size = mean = weights @ magnitudes
    for _ in range(3):
        size = weights @ magnitudes.minimum(6 * size)
    return (weights @ magnitudes.minimum(8 * size.maximum(0.01 * mean)).square_()).sqrt()


def eigenpairs(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Eigenvalues and eigenvectors, weakest first.

    Of very many bands, only the strongest are found, since all would cost bands cubed.
    """
    bands = covariance.shape[-1]
    if bands <= MOST_EIGENVECTORS:
        return torch.linalg.eigh(covariance)
    start = torch.randn(bands, MOST_EIGENVECTORS // 4, generator=torch.Generator().manual_seed(0))
    space = start.to(covariance)
    for _ in range(SUBSPACE_ITERATIONS):
        space = torch.linalg.qr(covariance @ space).Q
    strengths, vectors = torch.linalg.eigh(space.mT @ covariance @ space)
    return strengths, space @ vectors


def _leading_directions(covariance: Tensor, count: int) -> Tensor:
    """(N, bands, count) eigenvectors, strongest first, and zeros once the bands run out.

    Each has a positive sum, so that the first component grows with the brightness.
    """
    vectors = eigenpairs(covariance)[1].flip(-1)[..., :count]
    # The ramp settles the sign of a vector such as (1, -1), whose plain sum is only rounding.
    ramp = torch.linspace(1, 1.5, vectors.shape[-2]).to(vectors)
    vectors = torch.where(ramp[None] @ vectors < 0, -vectors, vectors)
    return functional.pad(vectors, (0, count - vectors.shape[-1]))


def _band_noise(covariance: Tensor) -> Tensor:
    """The variance of each band that its neighbouring bands cannot predict, for one scene.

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


def fit_basis(passed: Tensor, weights: Tensor, usable: Tensor, count: int, group: int) -> Basis:
    """The first `count` principal components of (N, pixels, bands), each band of about unit size.

    Only the `usable` bands shape them. The first `group` components have a mean variance of one.
    """
    passed = passed.clamp(-30, 30)
    lengths = passed.norm(dim=2, keepdim=True)
    shortened = (LONGEST_PIXEL * robust_size(lengths, weights) / (lengths + 1e-12)).clamp_max(1)
    passed *= shortened * weights.mT.sqrt()
    # The rest is small, and needs float64, which an Apple GPU lacks.
    covariance = (passed.mT @ passed).cpu().double()
    variance = covariance.diagonal(dim1=1, dim2=2)
    noise = torch.stack([_band_noise(scene) for scene in covariance])
    # MPSNR, and any analysis of a dark band, count each band's error relative to its own size.
    gains = usable.cpu() * (variance > 0) / (variance + NOISE_PENALTY * noise + NEGLIGIBLE).sqrt()
    gains = gains[..., None]
    analysis = gains * _leading_directions(covariance * gains * gains.mT, count)
    strengths = (analysis * (covariance @ analysis)).sum(1, keepdim=True).clamp_min(0)
    total = strengths[..., :group].mean(2, keepdim=True) + NEGLIGIBLE**2
    analysis *= (strengths > 10 * NEGLIGIBLE * total) / total.sqrt()
    synthesis = (covariance @ analysis / (strengths / total + NEGLIGIBLE)).mT.contiguous()
    return Basis(*(part.to(passed) for part in (analysis, synthesis, noise, covariance)))


def with_signal(basis: Basis, group: int) -> Basis:
    """The basis without its further components, in the scenes where those hold little signal."""
    analysis, synthesis, noise, covariance = basis
    strengths = (analysis * (covariance @ analysis)).sum(1)
    signal = (strengths - (noise[:, None] @ analysis.square())[:, 0]).clamp_min(0)
    # Each band's share of its own variance, which is what MPSNR and a dark band's analysis feel.
    variance = covariance.diagonal(dim1=1, dim2=2) + NEGLIGIBLE
    shares = (signal[:, None, group:] @ synthesis[:, group:].square())[:, 0] / variance
    wanted = shares.mean(1) > FURTHER_SHARE
    if not wanted.any():
        return basis.first(group)
    kept = wanted[:, None] | (torch.arange(analysis.shape[2], device=wanted.device) < group)
    return basis._replace(analysis=analysis * kept[:, None], synthesis=synthesis * kept[..., None])

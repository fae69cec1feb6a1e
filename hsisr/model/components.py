"""What a network that runs on spectral components sees, in training and in use alike."""

import torch
from torch import Tensor
from torch.nn import functional

HIGH_PASS_REACH = 1
MOST_EIGENVECTORS = 256
SUBSPACE_ITERATIONS = 6
TINY = 1e-20


def high_pass(images: Tensor) -> Tensor:
    """(N, C, H, W) less its 3x3 mean.

    The network never sees the level, so an offset cannot change the detail, and half precision
    spends its few digits on the contrast.
    """
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return images - (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


def contrast(passed: Tensor) -> Tensor:
    """(N, 1, 1, 1): the root mean square of each high-passed image."""
    return passed.square().mean((1, 2, 3), keepdim=True).add(TINY).sqrt()


def eigenpairs(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Weakest first. Of very many bands, only the strongest, since all would cost bands cubed."""
    bands = covariance.shape[-1]
    if bands <= MOST_EIGENVECTORS:
        return torch.linalg.eigh(covariance)
    start = torch.randn(bands, MOST_EIGENVECTORS // 4, generator=torch.Generator().manual_seed(0))
    space = start.to(covariance)
    for _ in range(SUBSPACE_ITERATIONS):
        space = torch.linalg.qr(covariance @ space).Q
    strengths, vectors = torch.linalg.eigh(space.mT @ covariance @ space)
    return strengths, space @ vectors


def leading_directions(covariance: Tensor, count: int) -> Tensor:
    """(..., bands, count) eigenvectors, strongest first, and zeros once the bands run out.

    Each has a positive sum, so that the first component grows with the brightness.
    """
    vectors = eigenpairs(covariance)[1].flip(-1)[..., :count]
    # The ramp settles the sign of a vector such as (1, -1), whose plain sum is only rounding.
    ramp = torch.linspace(1, 1.5, vectors.shape[-2]).to(vectors)
    vectors = torch.where(ramp[None] @ vectors < 0, -vectors, vectors)
    return functional.pad(vectors, (0, count - vectors.shape[-1]))

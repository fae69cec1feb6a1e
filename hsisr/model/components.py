"""Turns a scene's components into a light network's input, and says how to take its output back."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.model.coarse import Coarse
from hsisr.model.filters import HIGH_PASS_REACH, high_pass, local_mean, over_3x3, padded

STRONGEST = 6.0
"""The local contrast, over the scene's, beyond which the input is scaled down."""
DECORRELATION_REACH = 12
"""The window then spans about a training patch."""
ATTENUATION_REACH = 3
INPUT_REACH = HIGH_PASS_REACH + ATTENUATION_REACH + DECORRELATION_REACH
RIDGE = 1e-3


class NetworkInput(NamedTuple):
    images: Tensor
    """(N, channels, H, W)."""
    back: Tensor
    """What takes the network's output to normalised units: a matrix for each pixel on components,
    (N, H, W, K, K), or a factor for each band on raw bands, (N, 1, 1, 1, bands)."""
    faithful: Tensor
    """(N, H, W): one where the images are as the scene is; less at gaps and at glints."""


def _local_means(planes: Tensor) -> Tensor:
    """The mean of (C, N, H, W) under a triangular window, with zeros outside the image."""
    reach, count = DECORRELATION_REACH, planes.shape[0] * planes.shape[1]
    taps = (reach + 1 - torch.arange(-reach, reach + 1).abs()).to(planes) / (reach + 1) ** 2
    taps, flat = taps.repeat(count, 1, 1, 1), planes.flatten(0, 1)[None]
    across = functional.conv2d(flat, taps, padding=(0, reach), groups=count)
    return functional.conv2d(across, taps.mT, padding=(reach, 0), groups=count).view_as(planes)


def _decorrelated(passed: Tensor, covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Each of (K, N, H, W) less its local regression on the earlier ones, and (K, K, N, H, W) back.

    In one part of a varied scene, the scene's components all move together, and that part's finer
    spectral differences would drown in the network's error. This is the LDL factorisation of the
    local covariance, at all pixels at once.
    """
    ridge = RIDGE * covariance.diagonal().sum(-1) + 1e-9
    own, rows = [], []
    for k in range(len(passed)):
        regression = covariance[0, 1:] / (covariance[0, 0] + ridge)
        own.append(passed[0])
        first = [passed.new_zeros(k, *passed.shape[1:]), torch.ones_like(passed[:1])]
        rows.append(torch.cat([*first, regression]))
        covariance = covariance[1:, 1:] - covariance[1:, :1] * regression
        passed = passed[1:] - regression * passed[0]
    return torch.stack(own), torch.stack(rows)


def _attenuation(passed: Tensor) -> Tensor:
    """(N, H, W, 1): what the input is divided by. It is level across an edge, to keep its shape."""
    energy = local_mean(passed.square().mean(3, keepdim=True))
    excess = over_3x3(torch.maximum, padded((energy / STRONGEST**2).clamp_min(1)))
    return (local_mean(excess.log()) / 2).exp()


def component_input(coarse: Coarse, group: int) -> NetworkInput:
    """The components, high-passed, with glints scaled down, and locally decorrelated.

    A network's error grows with its input and spreads over its whole receptive field. Where the
    input is scaled down and the output up again, a glint's error stays at the glint. On the way
    back, each component's detail is also kept only as far as its signal there exceeds its noise.
    """
    passed = high_pass(coarse.components)
    present = torch.ones_like(passed[..., :1])
    if coarse.empty is not None:  # A gap looks to the network as the outside of a scene does.
        present = present * ~coarse.empty
        passed = passed * present
    gain = _attenuation(passed[..., :group])
    passed = (passed / gain).movedim(3, 0).contiguous()

    count, basis = len(passed), coarse.statistics.basis
    rows, columns = torch.triu_indices(count, count, device=passed.device)
    means = _local_means(torch.cat([passed[rows] * passed[columns], present.movedim(3, 0)]))
    pairs = torch.empty(count, count, dtype=torch.long, device=passed.device)
    pairs[rows, columns] = pairs[columns, rows] = torch.arange(len(rows), device=passed.device)
    covariance = (means[:-1] / (means[-1] + 1e-6))[pairs]
    own, mixing = _decorrelated(passed, covariance)

    noise = basis.noise[:, None] @ basis.analysis[..., :count].square()
    signal = (1 - noise[:, None] / (covariance.diagonal() + 1e-9)).clamp_min(0)
    if (share := coarse.statistics.share) is not None:
        signal = signal * share.to(signal)[:, None, None, None]
    back = mixing.permute(2, 3, 4, 0, 1) * (signal * gain * present)[..., None, :]
    faithful = present / gain**4 * (1 if coarse.patched is None else ~coarse.patched)
    return NetworkInput(own.transpose(0, 1), back, faithful[..., 0])


def raw_input(coarse: Coarse) -> NetworkInput:
    """All bands, over the scene's maximum, as the papers' networks take them."""
    statistics = coarse.statistics
    gain, offset = (
        (x / statistics.peak[:, None]).float()[:, None, None]
        for x in (statistics.unit, statistics.level)
    )
    images = torch.addcmul(offset, coarse.spectra, gain).movedim(3, 1)
    return NetworkInput(images, 1 / gain.clamp_min(1e-12)[:, None], torch.ones_like(images[:, 0]))

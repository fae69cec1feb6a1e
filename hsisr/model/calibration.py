"""The scene statistics that need the network: the blur condition and the gates."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.model.coarse import Coarse, prepare
from hsisr.model.components import NetworkInput
from hsisr.model.filters import high_pass
from hsisr.model.sample import FEW_PATCHES
from hsisr.model.statistics import SceneStatistics
from hsisr.model.tensors import map_tensors
from hsisr.networks.blur_estimator import (
    BlurEstimator,
    blur_condition,
    condition_from_logits,
    expected_mtf,
    given_name,
    safe_share,
)
from hsisr.networks.network import Network
from hsisr.sensor.blur import MTF_RANGE, Blur

BLUR_PATCHES = 12
CLEAR = 0.25
"""From this much structure on, all pixels count alike."""
SPILL = 3
"""About how far the blur estimator sees, in pixels."""
GATE_SIDE = 8
"""A light network pools its gates over a cell of this side in each patch."""
DOUBT = (1.3, 1.7)
"""A named MTF stands while the estimate is less than the first of these times as high, which is
the estimator's own error. It gives way gradually, and at the second the estimate replaces it."""


def _busiest_cells(images: Tensor) -> Tensor:
    """From each of (N, K, H, W), the cell of the highest median contrast, at unit contrast.

    By its median, a cell of even texture wins over one that only a cloud's edge crosses.
    """
    rows, columns = (min(GATE_SIDE, side) for side in images.shape[2:])
    cells = images.unfold(2, rows, rows).unfold(3, columns, columns).flatten(2, 3)
    chosen = cells.square().sum(1).flatten(2).median(2).values.argmax(1)
    cells = cells[torch.arange(len(cells), device=cells.device), :, chosen]
    return cells / cells.square().mean((1, 2, 3), keepdim=True).add(1e-20).sqrt()


def plausible_blur(named: Blur, estimate: Tensor, scale: int) -> Blur:
    """The named blur, or a weaker Gaussian if the scene is sharper than that blur could leave it.

    `estimate` is the MTF down and across. Undoing more blur than there is turns noise and
    aliasing into a checkerboard, while undoing less only leaves the result soft.
    """
    claimed = torch.tensor([axis.response(scale) for axis in named.axes])
    ratio = estimate.cpu().clamp(*MTF_RANGE) / claimed
    share = ((ratio - DOUBT[0]) / (DOUBT[1] - DOUBT[0])).clamp(0, 1)
    if named.measured or not share.any():
        return named
    y, x = (round(float(mtf), 2) for mtf in (claimed * ratio**share).clamp(*MTF_RANGE))
    return Blur.gaussian(x, y)


class Patches(NamedTuple):
    """The network's view of a sample."""

    images: Tensor
    """(N * patches, channels, H, W)."""
    further: Tensor
    """The same of the next components, only high-passed."""
    evidence: Tensor
    """(N, patches, H, W): how much each pixel says about the blur, from zero to one."""

    def pooled(self, values: Tensor) -> Tensor:
        """The mean of (N * patches, ...) over each scene's patches, weighted by their evidence."""
        weights = self.evidence.sum((2, 3)).square() + 1e-20
        shares = (weights / weights.sum(1, keepdim=True))[:, None]
        mean = shares @ values.reshape(*weights.shape, -1)
        return mean.view(len(weights), *values.shape[1:])


@torch.no_grad()
def network_view(
    statistics: SceneStatistics,
    sample: Tensor,
    network: Network,
    input_of: Callable[[Coarse], NetworkInput],
) -> Patches:
    """The first patches of a sample, as the network's input."""
    sample = sample[:, : BLUR_PATCHES if network.estimator else FEW_PATCHES]
    count = sample.shape[1]
    each = map_tensors(
        lambda x: x[:, None].expand(-1, count, *x.shape[1:]).flatten(0, 1), statistics
    )
    coarse = prepare(sample.flatten(0, 1), None, each, defects=True)
    given = input_of(coarse.first(network.estimator.head.in_channels if network.estimator else 1))
    return view_of(coarse, given, statistics.structure[:, :count])


def view_of(coarse: Coarse, given: NetworkInput, structure: Tensor) -> Patches:
    """`network_view` of patches that are prepared already, with both groups of components."""
    further = high_pass(coarse.components)[..., given.images.shape[1] :].movedim(3, 1)
    # The false edges of gaps and glints would pass for signs of a sharp sensor.
    faithful = -functional.max_pool2d(-given.faithful, 2 * SPILL + 1, 1, SPILL)
    clear = (structure / CLEAR).clamp_max(1)
    return Patches(given.images, further, clear * (faithful.view_as(clear) + 1e-4))


def blur_logits(
    patches: Patches, estimator: BlurEstimator, scale: int, precision: torch.dtype
) -> Tensor:
    """The estimator's output for each scene."""
    evidence = patches.evidence.flatten(0, 1)
    groups = (patches.images, patches.further)
    features = torch.cat([estimator.features(x.to(precision), evidence) for x in groups], 1)
    return estimator(patches.pooled(features), patches.evidence.sum((1, 2, 3)), scale)


def calibrate(
    statistics: SceneStatistics,
    patches: Patches,
    network: Network,
    scale: int,
    precision: torch.dtype,
    named: Blur | Tensor | None,
) -> SceneStatistics:
    """The statistics with the network's part added.

    `named` is a blur for all scenes, or in training a condition for each, with zeros for unnamed.
    """
    device = next(network.parameters()).device
    patches = map_tensors(lambda tensor: tensor.to(device), patches)
    images, (scenes, count) = patches.images, patches.evidence.shape[:2]
    logits = condition = share = factors = None
    blurs = (named,) * scenes if isinstance(named, Blur) else ()
    if network.estimator:
        logits = blur_logits(patches, network.estimator, scale, precision)
        condition = condition_from_logits(logits)
        if isinstance(named, Blur):
            estimates = expected_mtf(
                condition_from_logits(given_name(logits.detach(), named)), scale
            )
            blurs = tuple(plausible_blur(named, estimate, scale) for estimate in estimates)
            condition = torch.stack([blur_condition(blur) for blur in blurs]).to(condition)
        elif named is not None:
            named = named.to(condition)
            condition = torch.where(named.any(1, keepdim=True), named, condition)
        else:
            share = safe_share(logits)
        factors = network.factors(condition.repeat_interleave(count, 0), scale)
        images = _busiest_cells(images)
    gates = tuple(map(patches.pooled, network.gates(images.to(precision), factors)))
    return replace(
        statistics, logits=logits, condition=condition, share=share, gates=gates, blurs=blurs
    )

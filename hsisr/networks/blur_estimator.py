"""The blur condition of a light network, and the small classifier that estimates it.

A condition holds the probability of each kind of blur; a Gaussian's mean MTF, and half of x's less
y's; and a few descriptors. Those have no set meaning: the estimator and the network learn them
together, as a way to pass on noise, resampling or doubt. They are zero for a named blur.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hsisr.networks.layers import Conv2d, Linear
from hsisr.sensor.blur import BLURS, DEFAULT_MTF, Blur

KINDS, MTFS, DESCRIPTORS = slice(4), slice(4, 6), slice(6, 10)
CONDITION_SIZE = DESCRIPTORS.stop
SAFE_SHARE, CERTAINTY = CONDITION_SIZE, CONDITION_SIZE + 1
OUTPUTS = CERTAINTY + 1
"""Beyond the condition, the estimator gives these two; see `safe_share` and `forward`."""
GAUSSIAN = BLURS.index("gaussian")
MTF_UNIT = 0.15
WIDTH = 48
FEATURES = 2 * 4 * WIDTH
"""The mean response of each filter in four layers, to each of two groups of components."""
USUAL_SIDE = 24
NAMED_ODDS = 20


def largest_side(scale: int) -> int:
    """The side, in coarse pixels, of the largest scenes that the estimator is trained on."""
    return min(192 // scale, 64)


def blur_condition(blur: Blur) -> Tensor:
    """(CONDITION_SIZE,): the condition that names a blur."""
    y, x = (axis.mtf for axis in blur.axes)
    kinds = [float(kind == blur.kind) for kind in BLURS]
    mtfs = [((x + y) / 2 - DEFAULT_MTF) / MTF_UNIT, (x - y) / 2 / MTF_UNIT]
    return torch.tensor(kinds + mtfs + [0.0] * (CONDITION_SIZE - MTFS.stop))


def condition_from_logits(logits: Tensor) -> Tensor:
    """(N, CONDITION_SIZE): the condition that the estimator's output stands for."""
    kinds = logits[:, KINDS].softmax(1)
    mtfs = kinds[:, GAUSSIAN, None] * logits[:, MTFS]
    return torch.cat([kinds, mtfs, logits[:, DESCRIPTORS].tanh()], 1)


def given_name(logits: Tensor, named: Blur) -> Tensor:
    """The estimator's output, with the user's word for the kind of blur as a prior.

    Whoever resized a cube knows how. A sensor's Gaussian is mostly a guess, and counts for nothing.
    """
    prior = logits.new_zeros(OUTPUTS)
    prior[BLURS.index(named.kind)] = math.log(NAMED_ODDS) if named.kind != "gaussian" else 0
    return logits + prior


def safe_share(logits: Tensor) -> Tensor:
    """(N,): how much of the detail to add, so that it does no harm if the blur is mistaken.

    A soft scene that was hardly blurred looks like a crisp one that was, and undoing a blur that is
    not there is worse than doing nothing. The estimator learns the share for which harm is rare.
    """
    return (1 + logits[:, SAFE_SHARE]).clamp(0.1, 1)


def expected_mtf(condition: Tensor, scale: int) -> Tensor:
    """(N, 2): the response at the Nyquist frequency, down and across, averaged over the kinds."""
    responses = condition.new_tensor([Blur(kind).response(scale) for kind in BLURS])
    mean, skew = (MTF_UNIT * condition[:, MTFS]).unbind(1)
    return (condition[:, KINDS] @ responses + mean)[:, None] + torch.stack([-skew, skew], 1)


class BlurEstimator(nn.Module):
    """Estimates the blur of a scene from high-passed patches of it.

    It compares the responses of its filters on a log scale, as one compares power spectra. It sees
    the network's components and also the next ones, which hold fine texture even where the leading
    ones are soft. Each scale has its own classifier: the smaller the scale, the softer the truth
    already is.
    """

    def __init__(self, channels: int, scales: Sequence[int]) -> None:
        super().__init__()
        self.head = Conv2d(channels, WIDTH, 5, False)
        self.body = nn.ModuleList(Conv2d(WIDTH, WIDTH, 3, False) for _ in range(3))
        self.tails = nn.ModuleDict()
        for scale in scales:
            self.tails[str(scale)] = nn.Sequential(
                Linear(FEATURES, 64), nn.ReLU(), Linear(64, OUTPUTS)
            )

    def features(self, images: Tensor, weights: Tensor) -> Tensor:
        """(N, FEATURES / 2) of patches (N, K, H, W), whose pixels count by `weights`, (N, H, W)."""
        shares = weights.flatten(1)[:, None] + 1e-12
        shares = shares / shares.sum(2, keepdim=True)
        size = shares @ images.float().square().sum(1).sqrt().flatten(1)[..., None]
        x = 2 * images / size[..., None].clamp_min(1e-4)
        x = x.clamp(-1e3, 1e3).to(images.dtype, memory_format=torch.channels_last)
        responses = []
        for layer in (self.head, *self.body):
            x = layer(x, relu=True)
            responses.append(shares @ x.movedim(1, 3).flatten(1, 2).float())
        levels = (torch.cat(responses, 2)[:, 0] + 0.01).log()
        return levels - levels.mean(1, keepdim=True)

    def forward(self, features: Tensor, area: Tensor, scale: int) -> Tensor:
        """The outputs (N, OUTPUTS) for scenes, from their features and their (N,) pixels.

        More pixels settle some doubts and not others: all patches of a soft scene err the same
        way. So the classifier also says how fast its certainty grows with the area.
        """
        outputs = self.tails[str(scale)](features)
        areas = area.clamp(USUAL_SIDE**2 / 9, largest_side(scale) ** 2)[:, None] / USUAL_SIDE**2
        kinds = outputs[:, KINDS] * areas ** outputs[:, CERTAINTY, None].tanh()
        return torch.cat([kinds, outputs[:, KINDS.stop :]], 1)

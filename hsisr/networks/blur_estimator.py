"""How a light network learns of the blur: it is told, or it judges from the image."""

import torch
from torch import Tensor, nn

from hsisr.sensor.resample import BLURS, DEFAULT_MTF, Blur

CONDITION_SIZE = len(BLURS) + 1
BICUBIC, GAUSSIAN, UNFILTERED = map(BLURS.index, ("bicubic", "gaussian", "none"))
MTF_UNIT = 0.15
JUDGE_WIDTH = 48
CLEAR_BELIEF = 0.8
DOUBLING_PATCHES = 11
"""This many patches beyond the first double a clear verdict's logits."""
PLAUSIBLE_BELIEF = 0.02
"""About here, a belief that the scene was not filtered begins to count."""
MOST_WITHHELD = 0.5
"""Half the detail still removes three quarters of the error that all of it would."""


def blur_condition(blur: Blur) -> Tensor:
    """The share of belief in each kind of blur, then how far the MTF is from its default."""
    condition = torch.zeros(CONDITION_SIZE)
    condition[BLURS.index(blur.kind)] = 1
    condition[-1] = (blur.mtf - DEFAULT_MTF) / MTF_UNIT
    return condition


def condition_from_logits(verdict: Tensor) -> Tensor:
    belief = verdict[:, :-1].softmax(1)
    return torch.cat([belief, belief[:, GAUSSIAN, None] * verdict[:, -1:]], 1)


def scene_condition(verdicts: Tensor) -> Tensor:
    """From the verdicts on a scene's patches.

    Their mean keeps one patch's doubt, so a clear verdict is firmed as the patches grow in number.
    An unclear one is not: the patches of a very soft scene all err the same way.
    """
    verdict = verdicts.mean(0, keepdim=True)
    if verdict[:, :-1].softmax(1).max() > CLEAR_BELIEF:
        verdict[:, :-1] *= 1 + (len(verdicts) - 1) / DOUBLING_PATCHES
    return condition_from_logits(verdict)


def safe_share(condition: Tensor) -> Tensor:
    """(N,): how much of the detail to add.

    A soft scene reduced with no filter looks like a crisp one that was blurred, and undoing that
    blur is worse than doing nothing. While the scene may be unfiltered, the detail is cut by the
    belief in a strong blur, up to `MOST_WITHHELD`. A named blur leaves no such doubt.
    """
    doubt = condition[:, UNFILTERED].square()
    withheld = (
        (condition[:, BICUBIC] + condition[:, GAUSSIAN]) * doubt / (doubt + PLAUSIBLE_BELIEF**2)
    )
    return 1 - withheld.clamp_max(MOST_WITHHELD)


class BlurEstimator(nn.Module):
    """(N, K, H, W) to a verdict: a logit for each kind of blur, then the Gaussian's MTF.

    It compares the mean responses of its filters on a log scale, as one compares power spectra.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = JUDGE_WIDTH
        self.head = nn.Conv2d(channels, width, 5, padding=2, bias=False)
        self.body = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=1, bias=False) for _ in range(3)
        )
        self.tail = nn.Sequential(
            nn.Linear(4 * width, 64), nn.ReLU(), nn.Linear(64, CONDITION_SIZE)
        )

    def forward(self, images: Tensor) -> Tensor:
        size = images.norm(dim=1, keepdim=True).mean((2, 3), keepdim=True)
        x = (2 * images / size.clamp_min(1e-4)).contiguous(memory_format=torch.channels_last)
        responses = []
        for layer in (self.head, *self.body):
            x = layer(x).relu_()
            responses.append(x.mean((2, 3), dtype=torch.float))
        levels = (torch.cat(responses, 1) + 0.01).log()
        return self.tail((levels - levels.mean(1, keepdim=True)).to(self.head.weight.dtype)).float()


class BlurModulation(nn.Module):
    """A factor for each feature channel at each of several places, according to the condition."""

    def __init__(self, places: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(places, CONDITION_SIZE, width))

    def forward(self, condition: Tensor) -> Tensor:
        """(places, N, width)."""
        return 1 + condition.to(self.weight.dtype) @ self.weight

"""FRLGN, the "Feedback Refined Local-Global Network for Super-Resolution of Hyperspectral Imagery".

It is built for one band count. Features are (N, C, H, W); the hidden state is at twice the
coarse resolution.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsisr.networks.blur_estimator import BlurEstimator, BlurModulation
from hsisr.networks.convolution import convolve
from hsisr.networks.network import Network
from hsisr.networks.settings import FRLGNSettings


def conv(inputs: int, outputs: int, size: int, bias: bool) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=bias)


def band_groups(bands: int, groups: int) -> Tensor:
    """(G, ceil(B / G)) band indices. The groups overlap where G does not divide B."""
    size = math.ceil(bands / groups)
    starts = torch.linspace(0, bands - size, groups).round().long()
    return starts[:, None] + torch.arange(size)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, bias: bool) -> None:
        super().__init__()
        self.first = conv(width, width, 3, bias)
        self.second = conv(width, width, 3, bias)

    def forward(self, x: Tensor) -> Tensor:
        """`x` may be overwritten."""
        hidden = convolve(x, self.first.weight, self.first.bias, relu=True)
        return convolve(hidden, self.second.weight, self.second.bias, onto=x)


class LGSB(nn.Module):
    """Local-Global Spectral Block (Figure 3). All groups share the local layers."""

    def __init__(self, width: int, groups: int, bias: bool) -> None:
        super().__init__()
        self.groups = groups
        self.compress = conv(2 * width, width, 1, bias)
        self.local = nn.Sequential(ResidualBlock(width, bias), ResidualBlock(width, bias))
        # Deconv(2): at stride 2 its taps do not overlap, so it is a 1x1 convolution, shuffled.
        self.deconv = nn.Sequential(conv(groups * width, 4 * width, 1, bias), nn.PixelShuffle(2))
        self.whole = nn.Sequential(ResidualBlock(width, bias), ResidualBlock(width, bias))

    def forward(self, embedded: Tensor, state: Tensor | None) -> Tensor:
        """(G * N, C, H, W) and the last state, or None for zeros, give (N, C, 2H, 2W)."""
        if state is None:
            feedback = torch.zeros_like(embedded)
        else:
            feedback = torch.cat([functional.avg_pool2d(state, 2)] * self.groups)
        local = self.local(self.compress(torch.cat([feedback, embedded], 1)))
        return self.whole(self.deconv(torch.cat(local.chunk(self.groups), 1)))


class FRLGN(Network):
    memory_format = torch.channels_last

    def __init__(self, settings: FRLGNSettings, scale: int, bands: int) -> None:
        super().__init__()
        self.settings, self.scale = settings, scale
        width, bias, rest = settings.width, not settings.light, scale // 2
        self.groups = band_groups(bands, settings.groups)
        self.head = conv(self.groups.shape[1], width, 3, bias)
        self.lgsb = LGSB(width, settings.groups, bias)
        self.upsample = nn.Sequential()
        self.judge = self.modulation = None
        if settings.light:
            self.judge = BlurEstimator(bands)
            self.modulation = BlurModulation(2 * settings.iterations, width)
            self.tail, self.shuffle = conv(width, bands * rest**2, 3, bias), nn.PixelShuffle(rest)
        else:
            if rest > 1:
                self.upsample.extend([conv(width, width * rest**2, 1, bias), nn.PixelShuffle(rest)])
            self.tail, self.shuffle = conv(width, bands, 3, bias), nn.PixelShuffle(1)
        for parameter in self.tail.parameters():
            nn.init.zeros_(parameter)

    @property
    def halo(self) -> int:
        return 6 * self.settings.iterations + 2

    def footprint(self, bands: int) -> int:
        settings = self.settings
        states = 4 * (settings.iterations + 3) + 4 * settings.groups
        return settings.width * max(states, 0 if settings.light else 2 * self.scale**2)

    def states(self, images: Tensor, condition: Tensor) -> list[Tensor]:
        """The hidden state after each of the T iterations."""
        grouped = torch.cat([images[:, group] for group in self.groups])
        embedded = self.head(grouped.contiguous(memory_format=self.memory_format))
        conditions = condition.expand(len(images), -1).repeat(len(self.groups), 1)
        states: list[Tensor] = []
        for t in range(self.settings.iterations):
            state = self.lgsb(
                self.modulated(embedded, conditions, 2 * t), states[-1] if t else None
            )
            states.append(self.modulated(state, condition, 2 * t + 1))
        return states

    def features(self, images: Tensor, condition: Tensor, gates: Sequence[Tensor] = ()) -> Tensor:
        """The mean state. Reconstruction is linear, so it yields the mean of the T results."""
        first, *later = self.states(images, condition)
        return sum(later, first) / self.settings.iterations

    def reconstruct(self, features: Tensor) -> Tensor:
        return self.shuffle(self.tail(self.upsample(features)))

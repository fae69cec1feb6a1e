"""FRLGN, the "Feedback Refined Local-Global Network for Super-Resolution of Hyperspectral Imagery".

It is built for one band count. Features are (N, C, H, W); the hidden state is at twice the
coarse resolution.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.networks.layers import Conv2d, convolve
from hsisr.networks.network import Factors, Network, in_place_of, modulated
from hsisr.networks.settings import FRLGNSettings

LGSB_REACH = 6


def band_groups(bands: int, groups: int) -> Tensor:
    """(G, ceil(B / G)) band indices. The groups overlap where G does not divide B."""
    size = math.ceil(bands / groups)
    starts = torch.linspace(0, bands - size, groups).round().long()
    return starts[:, None] + torch.arange(size)


class ResidualBlock(nn.Module):
    def __init__(self, width: int, bias: bool) -> None:
        super().__init__()
        self.first = Conv2d(width, width, 3, bias)
        self.second = Conv2d(width, width, 3, bias)

    def forward(self, x: Tensor) -> Tensor:
        """Add the block's residual to `x`, which may be overwritten."""
        return convolve(self.first(x, relu=True), self.second.weight, self.second.bias, onto=x)


class LGSB(nn.Module):
    """Local-Global Spectral Block (Figure 3). All groups share the local layers."""

    def __init__(self, width: int, groups: int, bias: bool) -> None:
        super().__init__()
        self.groups = groups
        self.compress = Conv2d(2 * width, width, 1, bias)
        self.local = nn.Sequential(ResidualBlock(width, bias), ResidualBlock(width, bias))
        # Deconv(2): at stride 2 its taps do not overlap, so it is a 1x1 convolution, shuffled.
        self.deconv = nn.Sequential(Conv2d(groups * width, 4 * width, 1, bias), nn.PixelShuffle(2))
        self.whole = nn.Sequential(ResidualBlock(width, bias), ResidualBlock(width, bias))

    def forward(self, embedded: Tensor, state: Tensor | None) -> Tensor:
        """(G * N, C, H, W) and the last state, or None for zeros, give (N, C, 2H, 2W)."""
        if state is None:
            feedback = torch.zeros_like(embedded)
        else:
            feedback = torch.cat([functional.avg_pool2d(state, 2)] * self.groups)
        local = self.local(self.compress(torch.cat([feedback, embedded], 1)))
        return self.whole(self.deconv(torch.cat(local.chunk(self.groups), 1)))


def _subpixels(scale: int) -> int:
    """The side of the block that a tail makes from each pixel of the hidden state.

    At an odd scale that is twice too fine, and the result is averaged down.
    """
    return scale if scale % 2 else scale // 2


class FRLGN(Network):
    def __init__(self, settings: FRLGNSettings, scales: Sequence[int], bands: int) -> None:
        width, light = settings.width, settings.light
        super().__init__(scales, bands, (2 * settings.iterations, width) if light else None)
        self.settings = settings
        self.groups = band_groups(bands, settings.groups)
        self.head = Conv2d(self.groups.shape[1], width, 3, not light)
        self.lgsb = LGSB(width, settings.groups, not light)
        self.upsample = nn.Sequential()
        for scale in scales:
            rest = _subpixels(scale)
            self.add_tail(scale, Conv2d(width, bands * (rest**2 if light else 1), 3, not light))
            if rest > 1 and not light:
                self.upsample.extend(
                    [Conv2d(width, width * rest**2, 1, True), nn.PixelShuffle(rest)]
                )

    @property
    def halo(self) -> int:
        return LGSB_REACH * self.settings.iterations + 2

    def footprint(self, bands: int, scale: int) -> int:
        settings = self.settings
        states = 4 * (settings.iterations + 3) + 4 * settings.groups
        return settings.width * max(states, 0 if settings.light else 2 * scale**2)

    def states(
        self, images: Tensor, factors: Factors, wanted: Window | None = None
    ) -> list[Tensor]:
        """The hidden state after each of the T iterations, as far as it can reach `wanted`."""
        whole = here = Window(0, 0, *images.shape[2:])
        grouped = torch.cat([images[:, group] for group in self.groups])
        embedded = self.head(grouped.contiguous(memory_format=torch.channels_last))
        by_group = None if factors is None else factors.repeat(1, len(self.groups), 1)
        states: list[Tensor] = []
        for t in range(self.settings.iterations):
            if wanted:
                needed = wanted.grown(self.halo - 1 - LGSB_REACH * t, whole)
                cut, here = needed.within(here), needed
                embedded = embedded[..., *cut.slices]
                states = [state[..., *cut.scaled(2).slices] for state in states]
            state = self.lgsb(modulated(embedded, by_group, 2 * t), states[-1] if t else None)
            states.append(modulated(state, factors, 2 * t + 1))
        return [in_place_of(state, here.scaled(2), whole.scaled(2)) for state in states]

    def features(
        self,
        images: Tensor,
        factors: Factors,
        gates: Sequence[Tensor] = (),
        wanted: Window | None = None,
    ) -> Tensor:
        """The mean state. Reconstruction is linear, so it yields the mean of the T results."""
        first, *later = self.states(images, factors, wanted)
        return sum(later, first) / self.settings.iterations

    def reconstruct(self, features: Tensor, scale: int) -> Tensor:
        detail = self.tails[str(scale)](self.upsample(features))
        if not self.settings.light:
            return detail
        detail = functional.pixel_shuffle(detail, _subpixels(scale))
        return functional.avg_pool2d(detail, 2) if scale % 2 else detail

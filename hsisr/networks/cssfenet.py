"""CSSFENet, from "Hyperspectral Image Super-Resolution Based on Feature Diversity Extraction".

A cube is one channel of a volume, so features are (N, C, bands, H, W) and any band count fits.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.networks.layers import Conv2d, Conv3d, Linear, convolve
from hsisr.networks.network import Factors, Network, in_place_of, modulated
from hsisr.networks.settings import CSSFENetSettings

Kernel = tuple[int, int, int]
POINT, VOLUME = (1, 1, 1), (3, 3, 3)
SPECTRAL, SPATIAL = (3, 1, 1), (1, 3, 3)
LINES = [SPECTRAL, (1, 1, 3), (1, 3, 1)]
FEC_KERNELS: dict[str, list[Kernel]] = {
    "3d": [VOLUME],
    "b": [SPATIAL, (3, 1, 3), (3, 3, 1)],
    "c": LINES * 3,
    "d": LINES,
    "e": LINES * 2,
}
"""The parallel kernels of Figure 2."""
FDEM_REACH = 2


class FEC(nn.Module):
    """3D-FEC (equations 6 and 7): small kernels side by side, fused by a 1x1x1 convolution."""

    def __init__(self, inputs: int, width: int, kind: str) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Conv3d(inputs, width, k, True) for k in FEC_KERNELS[kind])
        self.fuse = Conv3d(width * len(self.branches), width, POINT, True)

    def forward(self, x: Tensor) -> Tensor:
        return self.fuse(torch.cat([branch(x) for branch in self.branches], 1))


class FDEM(nn.Module):
    """Feature Diversity Enhancement Module (equations 15 to 18)."""

    def __init__(self, width: int, kind: str, bias: bool) -> None:
        super().__init__()
        kernels = FEC_KERNELS[kind]
        self.first = nn.ModuleList(Conv3d(width, width, k, bias) for k in kernels)
        self.second = nn.ModuleList(Conv3d(width, width, k, False) for k in kernels)
        self.fuse = Conv3d(width * len(kernels), width, POINT, bias)

    def _fold(self) -> list[Tensor]:
        """Each branch's second kernel, with its share of equation 18's fusion multiplied in.

        Both are linear, so this is the same function without the wide, concatenated tensor.
        """
        shares = self.fuse.weight.flatten(1).chunk(len(self.second), 1)
        kernels = [kernel.movedim(1, -1) for kernel in self.second.parameters()]
        return [
            (share @ kernel.flatten(1)).view(kernel.shape).movedim(-1, 1)
            for share, kernel in zip(shares, kernels, strict=True)
        ]

    def forward(self, x: Tensor) -> Tensor:
        total, bias = x.clone(), self.fuse.bias
        for first, kernel in zip(self.first, self._fold(), strict=True):
            total, bias = convolve(first(x, relu=True), kernel, bias, onto=total), None
        return total


class SSFFM(nn.Module):
    """Spatial-Spectral Feature Fusion Module, in each form of Figure 4 (equations 19 to 25)."""

    def __init__(self, width: int, kind: str, bias: bool) -> None:
        super().__init__()
        paths: list[list[Kernel]] = {
            "3d": [[VOLUME]],
            "s-1d-2d": [[SPECTRAL, SPATIAL]],
            "s-three-1d": [LINES],
            "p-1d-2d": [[SPECTRAL], [SPATIAL]],
        }[kind]
        self.paths = nn.ModuleList(
            nn.Sequential(*(Conv3d(width, width, k, bias) for k in path)) for path in paths
        )
        self.spatial = Conv3d(width, width, SPATIAL, bias)

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (path(x) for path in self.paths)
        return self.spatial(sum(others, first).relu())


class CSSFEM(nn.Module):
    """FDEM's features times a channel gate that is computed from SSFFM's (equations 8 to 14)."""

    def __init__(self, settings: CSSFENetSettings) -> None:
        super().__init__()
        width, bias = settings.width, not settings.light
        self.fdem = FDEM(width, settings.fec, bias)
        self.ssffm = (
            nn.Identity() if settings.ssffm == "off" else SSFFM(width, settings.ssffm, bias)
        )
        self.attention: nn.Module | None = None
        if settings.attention:
            # On pooled features, a 1x1x1 convolution is a linear layer.
            hidden = math.ceil(width / 2)
            last = Linear(hidden, width)
            nn.init.constant_(last.bias, 2.0)  # Gates start open, so the signal survives the depth.
            self.attention = nn.Sequential(Linear(2 * width, hidden), nn.ReLU(), last)

    def gate(self, diverse: Tensor) -> Tensor:
        """(N, C, 1, 1, 1) from FDEM's output."""
        assert self.attention is not None
        fused = self.ssffm(diverse).movedim(1, -1).flatten(1, 3).float()
        pooled = torch.cat([fused.mean(1), fused.amax(1)], 1)
        return self.attention(pooled).sigmoid()[:, :, None, None, None]


class DenseFusion(nn.Module):
    """Equation 2's 1x1x1 convolution of concatenated features, summed part by part."""

    def __init__(self, inputs: int, width: int, bias: bool) -> None:
        super().__init__()
        plain = Conv3d(inputs * width, width, POINT, bias)
        self.weight, self.bias = plain.weight, plain.bias
        with torch.no_grad():  # It starts by passing the newest features on.
            self.weight.mul_(0.1)[:, -width:, 0, 0, 0] += torch.eye(width)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        first, *kernels = self.weight.chunk(len(parts), 1)
        total = convolve(parts[0], first, self.bias)
        for part, kernel in zip(parts[1:], kernels, strict=True):
            total = convolve(part, kernel, None, onto=total)
        return total


class SubPixel(nn.Module):
    """Moves channels into the two spatial axes of a volume, which doubles them."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.pixel_shuffle(x.transpose(1, 2), 2).transpose(1, 2)


class CSSFENet(Network):
    def __init__(self, settings: CSSFENetSettings, scales: Sequence[int], channels: int) -> None:
        width, light = settings.width, settings.light
        super().__init__(scales, channels, (settings.modules + 2, width) if light else None)
        self.settings = settings
        self.blocks = nn.ModuleList(CSSFEM(settings) for _ in range(settings.modules))
        self.dense = nn.ModuleList(
            DenseFusion(n, width, not light) for n in range(2, settings.modules)
        )
        if light:
            packed = settings.slices * width
            self.head = Conv2d(channels, packed, 3, False)
            for scale in scales:
                self.add_tail(scale, Conv2d(packed, channels * scale**2, 3, False))
            return
        (scale,) = scales
        self.head = nn.Sequential(
            FEC(1, width, settings.fec), nn.ReLU(), FEC(width, width, settings.fec)
        )
        self.upsample = nn.Sequential(Conv3d(width, width, VOLUME, True))
        for _ in range(int(math.log2(scale))):
            self.upsample.extend([Conv3d(width, 4 * width, VOLUME, True), SubPixel()])
        self.add_tail(scale, Conv3d(width, 1, VOLUME, True))

    @property
    def halo(self) -> int:
        settings = self.settings
        module = FDEM_REACH + (0 if settings.attention or settings.ssffm == "off" else 2)
        return settings.modules * module + (2 if settings.light else 6)

    def footprint(self, bands: int, scale: int) -> int:
        settings = self.settings
        if settings.light:
            return settings.width * settings.slices * (settings.modules + 3)
        return settings.width * bands * max(settings.modules + 3, 2 * scale**2)

    def _shallow(self, images: Tensor) -> Tensor:
        if self.settings.light:
            packed = self.head(images.contiguous(memory_format=torch.channels_last))
            volume = packed.unflatten(1, (self.settings.slices, -1)).transpose(1, 2)
        else:
            # Of one channel, either layout is the same memory; these strides ask for channels last.
            volume = self.head(images.contiguous().unsqueeze(-1).movedim(-1, 1))
        return volume.contiguous(memory_format=torch.channels_last_3d)

    def _trunk(
        self,
        images: Tensor,
        factors: Factors,
        gate: Callable[[int, CSSFEM, Tensor], Tensor],
        wanted: Window | None = None,
    ) -> Tensor:
        """Equations 1 and 2. Each module leaves out what can no longer reach the `wanted` part."""
        whole = here = Window(0, 0, *images.shape[2:])
        shallow = self._shallow(images)
        x = modulated(shallow, factors, -1)
        earlier: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            assert isinstance(block, CSSFEM)
            x = block.fdem(x)
            if wanted:
                needed = wanted.grown(self.halo - 1 - FDEM_REACH * (index + 1), whole)
                cut, here = needed.within(here).slices, needed
                x, shallow, *earlier = (part[..., *cut] for part in (x, shallow, *earlier))
            if block.attention is None:
                x = modulated(block.ssffm(x), factors, index)
            else:
                x = x * modulated(gate(index, block, x), factors, index).to(x.dtype)
            if 0 < index <= len(self.dense):
                x = self.dense[index - 1]([*earlier, x])
            earlier.append(x)
        return in_place_of(x + modulated(shallow, factors, -2), here, whole)

    def features(
        self,
        images: Tensor,
        factors: Factors,
        gates: Sequence[Tensor] = (),
        wanted: Window | None = None,
    ) -> Tensor:
        if not gates:
            return self._trunk(images, factors, lambda i, block, x: block.gate(x))
        return self._trunk(images, factors, lambda i, *_: gates[i], wanted)

    def gates(self, patches: Tensor, factors: Factors) -> list[Tensor]:
        found: list[Tensor] = []
        learning = torch.is_grad_enabled()

        def gate(index: int, block: CSSFEM, x: Tensor) -> Tensor:
            with torch.set_grad_enabled(learning):
                found.append(block.gate(x))
            return found[index]

        with torch.no_grad():
            self._trunk(patches, factors, gate)
        return found

    def gate_parameters(self) -> Iterator[nn.Parameter]:
        for block in self.blocks:
            assert isinstance(block, CSSFEM)
            if block.attention is not None:
                yield from (*block.ssffm.parameters(), *block.attention.parameters())

    def reconstruct(self, features: Tensor, scale: int) -> Tensor:
        """Equation 3, without its bicubic term."""
        tail = self.tails[str(scale)]
        if not self.settings.light:
            return tail(self.upsample(features)).squeeze(1)
        packed = features.permute(0, 3, 4, 2, 1).flatten(3).movedim(3, 1)
        return functional.pixel_shuffle(tail(packed), scale)

"""Runs a network over a panel, in tiles whose result does not depend on their size."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from hsisr.errors import HsisrError
from hsisr.models.blur import blur_hint, hint_from_verdict
from hsisr.models.network import Network
from hsisr.models.weights import Model
from hsisr.resample import Blur
from hsisr.upscaling.components import HIGH_PASS_REACH, contrast, high_pass
from hsisr.upscaling.device import Each
from hsisr.upscaling.panel import Panel
from hsisr.upscaling.survey import Survey
from hsisr.window import Window

CPU_VOXELS = 4 * 200**2
GPU_VOXELS = 2**23
"""What the network takes at a time: components or bands, times pixels."""
GPU_TILE = 256
SMALLEST_TILE = 8
FLOAT16_LIMIT = 256.0

_prepared: WeakKeyDictionary[Model, dict[tuple[torch.device, torch.dtype], Network]]
_prepared = WeakKeyDictionary()


def prepared(model: Model, device: torch.device, dtype: torch.dtype) -> Network:
    """The network on the device, channels last. It is kept for as long as the model is."""
    copies = _prepared.setdefault(model, {})
    if (device, dtype) not in copies:
        copies[device, dtype] = copy.deepcopy(model.network).eval().placed(device, dtype)
    return copies[device, dtype]


@dataclass(frozen=True)
class Detail:
    """What the network adds to the bicubic enlargement of a window."""

    window: Window
    values: Tensor
    """(rows, columns, scale, scale, K), or bands in place of K for a network on raw bands."""
    variance: Tensor | None
    """The same shape: how much the eight flips and turns disagree."""


class Inference:
    def __init__(
        self,
        model: Model,
        survey: Survey,
        blur: Blur | None,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.network = prepared(model, device, dtype)
        self.raw, self.survey, self.device, self.dtype = model.card.raw, survey, device, dtype
        self.told, self.hint = blur is not None, blur_hint(blur or Blur("bicubic"))[None].to(device)
        self.gates: list[Tensor] = []
        self.halo = self.network.halo + HIGH_PASS_REACH
        self.channels = len(survey.level) if self.raw else model.card.channels
        # A network on raw bands has biases and a wide tail, and was trained on values of 0 to 1.
        self.raw_gain = torch.from_numpy(survey.unit / survey.peak).float().to(device)
        self.raw_offset = torch.from_numpy(survey.level / survey.peak).float().to(device)
        self.voxels = CPU_VOXELS if device.type == "cpu" else GPU_VOXELS
        if self.raw:
            self.voxels = 8 * self.voxels // self.network.scale**2
        side = math.isqrt(self.voxels // self.channels) - 2 * self.halo
        self.tile = min(max(side, 2 * SMALLEST_TILE), GPU_TILE)

    def inputs(self, panel: Panel) -> Tensor:
        """(channels, rows, columns)."""
        if self.raw:
            return (panel.spectra * self.raw_gain + self.raw_offset).permute(2, 0, 1)
        passed = high_pass(panel.components.permute(2, 0, 1)[None])[0]
        # A gap looks to the network as the outside of a scene does.
        passed.masked_fill_(torch.from_numpy(panel.empty).to(self.device), 0)
        return passed.clamp_(-FLOAT16_LIMIT, FLOAT16_LIMIT) if self.dtype == torch.half else passed

    def calibrate(self, patches: Sequence[Panel]) -> None:
        """Fix the hint and the gates for the whole scene, from patches of one size."""
        inputs = torch.stack([self.inputs(patch) for patch in patches])
        if not self.raw:
            sizes = contrast(inputs)
            busy = sizes.flatten() >= 0.01 * sizes.max()  # A flat patch says nothing of the blur.
            inputs = (inputs / sizes)[busy]
        inputs = inputs.to(self.dtype)
        if self.network.judge is not None and not self.told:
            self.hint = hint_from_verdict(self.network.judge(inputs).mean(0, keepdim=True))
        self.gates = self.network.gates(inputs, self.hint)

    def detail(self, panel: Panel, window: Window, ensemble: bool, each: Each) -> Detail:
        inputs, scale = self.inputs(panel).to(self.dtype), self.network.scale
        shape = (window.rows, window.columns, scale, scale, self.channels)
        values = torch.zeros(shape, device=self.device)
        variance = torch.zeros_like(values) if ensemble else None

        def run(tiles: list[tuple[Window, Window]]) -> None:
            batch = [inputs[:, *context.within(panel.window).slices] for _, context in tiles]
            results = self._predict(torch.stack(batch), ensemble)
            for target, result in zip((values, variance), results, strict=False):
                assert target is not None
                fine = result.unflatten(3, (-1, scale)).unflatten(2, (-1, scale))
                for (tile, context), image in zip(
                    tiles, fine.permute(0, 2, 4, 3, 5, 1), strict=True
                ):
                    target[tile.within(window).slices] = image[tile.within(context).slices]

        while True:
            try:
                each(run, self._batches(panel, window))
                break
            except torch.OutOfMemoryError:
                self._shrink()
        # Tiles with no data are skipped, so no gap may have detail, whichever tile it lies in.
        values[torch.from_numpy(panel.empty[window.within(panel.window).slices])] = 0
        gain = 1 / self.raw_gain if self.raw else self.survey.basis.trust.to(self.device)
        return Detail(window, values.mul_(gain), None if variance is None else variance * gain**2)

    def _shrink(self) -> None:
        """The device is full: take fewer tiles at a time, and then smaller ones."""
        if self.voxels > self.channels * self.tile**2:
            self.voxels //= 4
        elif self.tile > SMALLEST_TILE:
            self.tile //= 2
        else:
            raise HsisrError("The GPU has too little free memory; free some, or use --device cpu.")

    def _batches(self, panel: Panel, window: Window) -> list[list[tuple[Window, Window]]]:
        """Tiles with their halos. A GPU takes several of one size at once."""
        by_size = defaultdict(list)
        for tile in window.even_tiles(self.tile):
            if not panel.empty[tile.within(panel.window).slices].all():
                context = tile.grown(self.network.halo, panel.window)
                by_size[context.rows, context.columns].append((tile, context))
        batches = []
        for (rows, columns), tiles in by_size.items():
            fitting = self.voxels // (self.channels * rows * columns)
            count = 1 if self.device.type == "cpu" else max(fitting, 1)
            batches += [tiles[start : start + count] for start in range(0, len(tiles), count)]
        return batches

    def _predict(self, images: Tensor, ensemble: bool) -> tuple[Tensor, ...]:
        """The detail, and with `ensemble` its variance over the eight flips and turns."""

        def once(images: Tensor) -> Tensor:
            return self.network.reconstruct(self.network.features(images, self.hint, self.gates))

        if not ensemble:
            return (once(images),)
        results = []
        for turns in range(4):
            turned = images.rot90(turns, (2, 3))
            for result in (once(turned), once(turned.mT).mT):
                results.append(result.rot90(-turns, (2, 3)).float())
        return torch.var_mean(torch.stack(results), 0)[::-1]

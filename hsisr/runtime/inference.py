"""Runs a network over a strip, in tiles whose result does not depend on their size."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from hsisr.core.errors import HsisrError
from hsisr.core.window import Window
from hsisr.model.components import HIGH_PASS_REACH, contrast, high_pass
from hsisr.model.decorrelation import DECORRELATION_REACH, decorrelate
from hsisr.model.statistics import SceneStatistics
from hsisr.model.weights import Model
from hsisr.networks.blur_estimator import blur_condition, safe_share, scene_condition
from hsisr.networks.network import Network
from hsisr.runtime.strip import Strip
from hsisr.runtime.threads import Each
from hsisr.sensor.resample import Blur

CPU_VALUES = 50 * 10**6
GPU_VALUES = 2 * 10**9
"""What the network may hold at a time, for each worker."""
AREA_PER_GATE_PATCH = 4096
GATE_SIDE = 16
LARGEST_TILE = 256
SMALLEST_TILE = 8
FLOAT16_LIMIT = 256.0

_prepared: WeakKeyDictionary[Model, dict[tuple[torch.device, torch.dtype], Network]]
_prepared = WeakKeyDictionary()


def prepared(model: Model, device: torch.device, dtype: torch.dtype) -> Network:
    """The network on the device, channels last. It is kept for as long as the model is."""
    copies = _prepared.setdefault(model, {})
    if (device, dtype) not in copies:
        copies[device, dtype] = copy.deepcopy(model.network).eval().placed(device, dtype)
        copies[device, dtype].freeze()
    return copies[device, dtype]


def _typical_corners(patches: Tensor) -> Tensor:
    """Each patch's corner of median contrast, at unit contrast.

    A fixed corner may hold a cloud's edge, which would then set the gates of the whole scene.
    """
    ends = slice(GATE_SIDE), slice(-GATE_SIDE, None)
    corners = torch.stack([patches[..., down, across] for down in ends for across in ends])
    sizes, chosen = torch.stack([contrast(c.float()).flatten() for c in corners]).median(0)
    typical = corners[chosen, torch.arange(len(patches), device=patches.device)]
    return (typical / sizes[:, None, None, None]).to(patches.dtype)


@dataclass(frozen=True)
class Detail:
    """What the network adds to the bicubic enlargement of a window."""

    window: Window
    values: Tensor
    """(rows, columns, scale * scale, K), or bands in place of K for a network on raw bands."""
    variance: Tensor | None
    """(rows, columns, scale * scale): how much the eight flips and turns disagree."""


class Inference:
    def __init__(
        self,
        model: Model,
        statistics: SceneStatistics,
        blur: Blur | None,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.network = prepared(model, device, dtype)
        self.raw, self.statistics, self.device, self.dtype = (
            model.card.raw,
            statistics,
            device,
            dtype,
        )
        self.told, self.condition = (
            blur is not None,
            blur_condition(blur or Blur("bicubic"))[None].to(device),
        )
        self.gates: list[Tensor] = []
        self.halo = self.network.halo + (0 if self.raw else HIGH_PASS_REACH + DECORRELATION_REACH)
        self.channels = len(statistics.level) if self.raw else model.card.channels
        # A network on raw bands has biases and a wide tail, and was trained on values of 0 to 1.
        self.raw_gain = torch.from_numpy(statistics.unit / statistics.peak).float().to(device)
        self.raw_offset = torch.from_numpy(statistics.level / statistics.peak).float().to(device)
        values = CPU_VALUES if device.type == "cpu" else GPU_VALUES
        self.pixels = values // self.network.footprint(self.channels)
        side = math.isqrt(self.pixels) - 2 * self.network.halo
        self.tile = min(max(side, 2 * self.network.halo), LARGEST_TILE)

    def inputs(self, strip: Strip) -> tuple[Tensor, Tensor]:
        """(channels, rows, columns), and what takes the network's output back to the strip's unit.

        That is a matrix for each pixel on components, and a factor for each band on raw bands.
        """
        if self.raw:
            bands = strip.spectra * self.raw_gain + self.raw_offset
            return bands.permute(2, 0, 1), 1 / self.raw_gain
        passed = high_pass(strip.components.permute(2, 0, 1).contiguous()[None])[0]
        # A gap looks to the network as the outside of a scene does.
        passed.masked_fill_(torch.from_numpy(strip.empty).to(self.device), 0)
        own, mixing = decorrelate(passed)
        if self.dtype == torch.half:
            own.clamp_(-FLOAT16_LIMIT, FLOAT16_LIMIT)
        return own, mixing * (self.statistics.trust.to(self.device) * safe_share(self.condition))

    def calibrate(self, patches: Sequence[Strip], area: int) -> None:
        """Fix the condition and the gates for a scene of that area, from patches of one size."""
        inputs = torch.stack([self.inputs(patch)[0] for patch in patches])
        if not self.raw:
            sizes = contrast(inputs)
            busy = sizes.flatten() >= 0.01 * sizes.max()  # A flat patch says nothing of the blur.
            inputs = (inputs / sizes)[busy]
        inputs = inputs.to(self.dtype)
        if self.network.judge is not None and not self.told:
            self.condition = scene_condition(self.network.judge(inputs))
        if not self.raw:  # The gates cost more than the judge, and change the result less.
            inputs = _typical_corners(inputs[: -(-area // AREA_PER_GATE_PATCH)])
        self.gates = self.network.gates(inputs, self.condition)

    def detail(self, strip: Strip, window: Window, ensemble: bool, each: Each) -> Detail:
        (inputs, back), scale = self.inputs(strip), self.network.scale
        values = inputs.new_zeros(window.rows, window.columns, scale**2, self.channels)
        variance = values.new_zeros(values.shape[:3]) if ensemble else None
        blank = torch.from_numpy(strip.empty).to(self.device)[..., None, None]

        def restored(image: Tensor, tile: Window, context: Window) -> Tensor:
            """(channels, fine rows, fine columns) of the context, to the shape of `values`."""
            fine = image[:, *tile.within(context).scaled(scale).slices].float()
            fine = fine.unflatten(2, (-1, scale)).unflatten(1, (-1, scale)).permute(1, 3, 2, 4, 0)
            here, fine = tile.within(strip.window).slices, fine.flatten(2, 3)
            # Tiles with no data are skipped, so no gap may have detail, whichever tile it is in.
            return (fine * back if self.raw else fine @ back[here]).masked_fill_(blank[here], 0)

        def run(tiles: list[tuple[Window, Window]]) -> None:
            batch = [inputs[:, *context.within(strip.window).slices] for _, context in tiles]
            versions = self._predict(torch.stack(batch).to(self.dtype), ensemble)
            for index, (tile, context) in enumerate(tiles):
                place = tile.within(window).slices
                details = [restored(version[index], tile, context) for version in versions]
                values[place] = mean = sum(details[1:], details[0]) / len(details)
                if variance is not None:
                    deviations = ((detail - mean) @ self.error_metric for detail in details)
                    variance[place] = sum(d.square().sum(-1) for d in deviations) / (
                        len(details) - 1
                    )

        while True:
            try:
                each(run, self._batches(strip, window))
                break
            except torch.OutOfMemoryError:
                self._shrink()
        return Detail(window, values, variance)

    @cached_property
    def error_metric(self) -> Tensor:
        """Takes detail to a vector whose length is its RMS over the bands, in the largest unit."""
        unit = self.statistics.unit
        weights = torch.from_numpy(unit / unit.max() / math.sqrt(len(unit))).float()
        if self.raw:
            return weights.diag().to(self.device)
        return torch.linalg.qr((self.statistics.basis.synthesis * weights).T).R.T.to(self.device)

    def _shrink(self) -> None:
        """The device is full: take fewer tiles at a time, and then smaller ones."""
        if self.pixels > self.tile**2:
            self.pixels //= 4
        elif self.tile > SMALLEST_TILE:
            self.tile //= 2
        else:
            raise HsisrError("The GPU has too little free memory; free some, or use --device cpu.")

    def _batches(self, strip: Strip, window: Window) -> list[list[tuple[Window, Window]]]:
        """Tiles with their halos. A GPU takes several of one size at once."""
        by_size = defaultdict(list)
        for tile in window.even_tiles(self.tile):
            if not strip.empty[tile.within(strip.window).slices].all():
                context = tile.grown(self.network.halo, strip.window)
                by_size[context.rows, context.columns].append((tile, context))
        batches = []
        for (rows, columns), tiles in by_size.items():
            fitting = self.pixels // (rows * columns)
            count = 1 if self.device.type == "cpu" else max(fitting, 1)
            batches += [tiles[start : start + count] for start in range(0, len(tiles), count)]
        return batches

    def _predict(self, images: Tensor, ensemble: bool) -> list[Tensor]:
        """The detail: once, or from each of the eight flips and turns."""

        def once(images: Tensor) -> Tensor:
            return self.network.reconstruct(
                self.network.features(images, self.condition, self.gates)
            )

        if not ensemble:
            return [once(images)]
        versions = []
        for turns in range(4):
            turned = images.rot90(turns, (2, 3))
            versions += [v.rot90(-turns, (2, 3)) for v in (once(turned), once(turned.mT).mT)]
        return versions

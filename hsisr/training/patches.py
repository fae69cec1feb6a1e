"""Cuts patches and degrades them, on the training device. A seed and a step fix a batch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.components import contrast, high_pass
from hsisr.networks.blur_estimator import blur_condition
from hsisr.sensor.resample import Blur, reduction
from hsisr.training.recipe import TrainingSettings
from hsisr.training.store import Chip, ChipStore
from hsisr.training.variation import (
    CHANNELS,
    draw_blurs,
    invent_bands,
    scene_directions,
    shrink,
    soften,
    sometimes,
)

MOST_SHRINKING = 1.6
TOLD_SHARE = 0.35
NOISY_SHARE = 0.3
NOISE_RANGE = (0.01, 0.4)
"""As a share of the patch's contrast."""
SIDE_STEP = 4
"""Patch sides are rounded to this, because each new shape costs the convolutions a set-up."""
SMALL_SHARE = 0.1
"""Batches of half the side, so that small scenes and the edges of scenes are learnt too."""


@dataclass(frozen=True)
class Batch:
    inputs: Tensor
    blur: Tensor
    """The true blur, as a condition."""
    told: Tensor
    """(N, 1): 1 where the network is given that condition."""
    coarse: Tensor
    truth: Tensor
    valid: Tensor
    """(N, 1, H, W): 1 where the truth is known."""


def spare_bytes(device: torch.device) -> int:
    """How much imagery to keep on the device. The rest is read from the store, patch by patch."""
    return torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else 0


class PatchSampler:
    def __init__(
        self, store: ChipStore, training: TrainingSettings, scale: int, device: torch.device
    ) -> None:
        self.store, self.training, self.scale, self.device = store, training, scale, device
        chips = store.chips
        self.sides = np.array([min(chip.rows, chip.columns) // scale for chip in chips])
        self.channels = np.array([0 if training.components else chip.channels for chip in chips])
        areas = np.array([chip.rows * chip.columns for chip in chips], float)
        groups = np.array([chip.group for chip in chips])
        # A path's share is the fourth root of its area: a few real cubes are neither drowned by
        # thousands of photographs nor learnt by heart.
        self.shares = areas * np.bincount(groups, areas)[groups] ** -0.75
        # An epoch is one pass over the area in all eight orientations.
        self.steps_per_epoch = 8 * areas.sum() / (training.batch * (training.patch * scale) ** 2)
        self.resident: dict[Chip, Tensor] = {}
        room = spare_bytes(device)
        for chip in chips:
            if (room := room - chip.size) < 0:
                break
            whole = store.cut(chip, Window(0, 0, chip.rows, chip.columns))
            self.resident[chip] = torch.tensor(whole, device=device)

    def batch(self, rng: np.random.Generator) -> Batch:
        chips, side = self._choose(rng)
        blurs = [self._blurs(rng) for _ in chips]
        patches = torch.stack(
            [
                self._cut(chip, side * self.scale, down.kind == "none", rng)
                for chip, (down, _) in zip(chips, blurs, strict=True)
            ]
        )
        truth, valid = patches[:, :-1], (patches[:, -1:] > 0.99).float()
        coarse, blur = self._degrade(truth, blurs, rng)
        told = self._tensor(rng.random((len(chips), 1)) < TOLD_SHARE)
        if not self.training.components:
            return Batch(coarse, blur, told, coarse, truth, valid)
        passed = high_pass(coarse).flatten(2)
        directions = scene_directions(passed @ passed.mT, self.training.components, rng)
        signs = rng.choice([-1.0, 1.0], (len(chips), 1, directions.shape[-1]))
        signs[..., 0] = 1
        directions = directions * self._tensor(signs)
        level = coarse.mean((2, 3), keepdim=True)
        coarse, truth = (
            torch.einsum("nbhw,nbk->nkhw", x - level, directions) for x in (coarse, truth)
        )
        inputs = high_pass(coarse)
        unit = contrast(inputs)
        return Batch(inputs / unit, blur, told, coarse / unit, truth / unit, valid)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self.device)

    def _choose(self, rng: np.random.Generator) -> tuple[list[Chip], int]:
        """The first chip decides the side, and the others are drawn from those that fit it."""
        training = self.training
        first = rng.choice(len(self.shares), p=self.shares / self.shares.sum())
        small = training.blur == "mix" and rng.random() < SMALL_SHARE
        side = int(min(self.sides[first], max(training.patch // 2, 2) if small else training.patch))
        if SIDE_STEP < side < training.patch:
            side -= side % SIDE_STEP
        count = round(training.batch * min((training.patch / side) ** 2, 4))
        shares = self.shares * (self.sides >= side) * (self.channels == self.channels[first])
        others = rng.choice(len(shares), count - 1, p=shares / shares.sum())
        return [self.store.chips[index] for index in (first, *others)], side

    def _blurs(self, rng: np.random.Generator) -> tuple[Blur, Blur]:
        name = self.training.blur
        return draw_blurs(rng) if name == "mix" else (Blur.parse(name), Blur.parse(name))

    def _cut(self, chip: Chip, side: int, unfiltered: bool, rng: np.random.Generator) -> Tensor:
        """(channels + 1, side, side), in one of the eight orientations."""
        span = side
        if chip.photograph:
            span = int(
                side * rng.uniform(1, min(MOST_SHRINKING, min(chip.rows, chip.columns) / side))
            )
        row, column = (int(rng.integers(size - span + 1)) for size in (chip.rows, chip.columns))
        window = Window(row, column, span, span)
        if chip in self.resident:
            patch = self.resident[chip][window.slices].float()
        else:
            patch = self._tensor(self.store.cut(chip, window))
        patch = shrink(patch.permute(2, 0, 1), side).rot90(int(rng.integers(4)), (1, 2))
        if rng.random() < 0.5:
            patch = patch.mT
        values = patch[:-1] / chip.peak
        if chip.photograph:
            values = invent_bands(values, rng)
            share = self.training.softened_unfiltered if unfiltered else self.training.softened
            if rng.random() < share:
                values = soften(values, self.scale, unfiltered, rng)
        if self.training.components:
            values = functional.pad(values, (0, 0, 0, 0, 0, CHANNELS - len(values)))
        return torch.cat([values, patch[-1:]])

    def _degrade(
        self, truth: Tensor, blurs: list[tuple[Blur, Blur]], rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        count, side = len(truth), truth.shape[-1] // self.scale
        matrices = [[reduction(side, self.scale, blur) for blur in pair] for pair in blurs]
        down, across = self._tensor(np.array(matrices)).split(1, 1)
        coarse = down @ truth @ across.mT
        condition = torch.stack([(blur_condition(a) + blur_condition(b)) / 2 for a, b in blurs])
        if self.training.blur == "mix":
            strength = sometimes(NOISY_SHARE, NOISE_RANGE, count, rng)
            noise = self._tensor(rng.standard_normal(coarse.shape) * strength[:, None, None, None])
            coarse = coarse + noise * contrast(high_pass(coarse)) * (coarse != 0)
        return coarse, condition.to(self.device)

"""Cuts patches and degrades them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hsisr.core.cube import PHOTOGRAPH_BANDS
from hsisr.core.window import Window
from hsisr.networks.blur_estimator import blur_condition, largest_side
from hsisr.sensor.blur import Blur
from hsisr.training import acquisition, variation
from hsisr.training.recipe import TrainingSettings
from hsisr.training.store import DRAWN, Chip, ChipStore

MOST_SHRINKING = 1.6
TOLD_SHARE = 0.3
NOISY_SHARE = 0.3
GRAINY_SHARE = 0.6
"""Of the photographs."""
DEFOCUSED_SHARE = 0.6
"""Of the drawn charts."""
GEOCORRECTED_SHARE = 0.15
"""Of the Gaussian blurs."""
GLINT_SHARE = 0.06
SATURATED_SHARE = 0.04
VARIED_SHARE = 0.5
FOREIGN_CONTRAST = (0.2, 2.2)
"""The contrast of the rest of a varied scene, over the patch's own."""
SIDE_STEP = 4
"""Patch sides are rounded to this, because each new shape costs the convolutions a set-up."""
SMALL_SHARE = 0.1
"""Batches of half the side, so that small scenes and the edges of scenes are learnt too."""


@dataclass(frozen=True)
class Batch:
    """Images are (N, bands, H, W)."""

    scale: int
    coarse: Tensor
    truth: Tensor
    valid: Tensor
    """(N, 1, H, W): 1 where the truth is known."""
    blur: Tensor
    """The true blur as a condition, or zeros where geocorrection has changed it."""
    told: Tensor
    """(N, 1): 1 where the network is given that condition."""
    context: Tensor
    """Like `coarse`: the rest of each patch's scene, which shapes the spectral basis too."""


class _Example(NamedTuple):
    coarse: Tensor
    truth: Tensor
    valid: Tensor
    blur: Tensor


class PatchSampler:
    def __init__(self, store: ChipStore, training: TrainingSettings) -> None:
        self.store, self.training = store, training
        chips = store.chips
        self.sides = np.array([min(chip.rows, chip.columns) for chip in chips])
        self.channels = np.array([0 if training.components else chip.channels for chip in chips])
        groups = np.array([chip.group for chip in chips])
        drawn = groups == DRAWN
        areas = np.array([chip.rows * chip.columns for chip in chips], float)[~drawn]
        # A path's share is the fourth root of its area: a few real cubes are neither drowned by
        # thousands of photographs nor learnt by heart.
        shares = areas * np.bincount(groups[~drawn], areas)[groups[~drawn]] ** -0.75
        cubes = np.array([chip.channels > PHOTOGRAPH_BANDS for chip in chips])[~drawn]
        shares[cubes] *= training.cube_weight
        self.shares = np.full(len(chips), training.drawn / max(int(drawn.sum()), 1))
        self.shares[~drawn] = (1 - training.drawn) * shares / shares.sum()
        self.area = float(areas.sum())

    def steps_per_epoch(self, scale: int) -> float:
        """An epoch is one pass over the area in all eight orientations."""
        return 8 * self.area / (self.training.batch * (self.training.patch * scale) ** 2)

    def batch(self, scale: int, rng: np.random.Generator) -> Batch:
        """Patches for the whole model."""
        training = self.training
        small = training.blur == "mix" and rng.random() < SMALL_SHARE
        side = max(training.patch // 2, 2) if small else training.patch
        return self._batch(scale, side, training.batch * training.patch**2, 3 * training.batch, rng)

    def scenes(self, scale: int, rng: np.random.Generator) -> Batch:
        """Patches of any size that the blur estimator should know, for it alone."""
        side, count = int(rng.uniform(0.4, 1.1) * largest_side(scale)), self.training.blur_scenes
        side = min(side - side % (2 * SIDE_STEP), largest_side(scale))
        return self._batch(scale, side, count * largest_side(scale) ** 2, count, rng)

    def _batch(
        self, scale: int, side: int, area: int, most: int, rng: np.random.Generator
    ) -> Batch:
        chips, side = self._choose(scale, side, area, most, rng)
        examples = [self._example(chip, side, scale, rng) for chip in chips]
        coarses, truths, valids, blurs = zip(*examples, strict=True)
        coarse, valid, blur = map(torch.stack, (coarses, valids, blurs))
        # With the bands last, as in the model's result, which the loss compares with it.
        truth = torch.stack([patch.movedim(0, 2) for patch in truths]).movedim(3, 1)
        told = coarse.new_tensor(rng.random((len(chips), 1)) < TOLD_SHARE)
        context = coarse.clone()
        if self.training.components:
            for index in np.flatnonzero(rng.random(len(chips)) < VARIED_SHARE).tolist():
                other = coarse[index - 1, rng.permutation(coarse.shape[1]).tolist()]
                context[index] = other * variation.log_uniform(FOREIGN_CONTRAST, rng)
        return Batch(scale, coarse, truth, valid, blur, told, context)

    def _choose(
        self, scale: int, side: int, area: int, most: int, rng: np.random.Generator
    ) -> tuple[list[Chip], int]:
        """Up to `most` chips for about that area, and their side, which the first may shorten."""
        sides = self.sides // scale
        first = rng.choice(len(self.shares), p=self.shares / self.shares.sum())
        if sides[first] < side:
            side = int(sides[first])
            side -= side % SIDE_STEP if side > SIDE_STEP else 0
        count = min(round(area / side**2), most)
        shares = self.shares * (sides >= side) * (self.channels == self.channels[first])
        others = rng.choice(len(shares), count - 1, p=shares / shares.sum())
        return [self.store.chips[index] for index in (first, *others)], side

    def _cut(self, chip: Chip, side: int, rng: np.random.Generator) -> Tensor:
        """(channels + 1, side, side), in one of the eight orientations."""
        span = side
        if chip.photograph and chip.group != DRAWN:
            most = min(MOST_SHRINKING, min(chip.rows, chip.columns) / side)
            span = int(side * rng.uniform(1, most))
        row, column = (int(rng.integers(size - span + 1)) for size in (chip.rows, chip.columns))
        window = Window(row, column, span, span)
        patch = torch.from_numpy(self.store.cut(chip, window).astype(np.float32))
        patch = variation.shrink(patch.permute(2, 0, 1), side)
        patch = patch.rot90(int(rng.integers(4)), (1, 2))
        return (patch.mT if rng.random() < 0.5 else patch).contiguous()

    def _example(self, chip: Chip, side: int, scale: int, rng: np.random.Generator) -> _Example:
        training, mixed = self.training, self.training.blur == "mix"
        blur = acquisition.draw_blur(rng) if mixed else Blur.parse(training.blur)
        patch, condition = self._cut(chip, side * scale, rng), blur_condition(blur)
        truth, valid = patch[:-1] / chip.peak, (patch[-1:] > 0.99).float()

        def happens(share: float) -> bool:
            return mixed and rng.random() < share

        if chip.photograph:
            truth, unfiltered = variation.invent_channels(truth, rng), blur.kind == "none"
            # A real cube's own finest pixels are soft, which matters most at the smallest scale.
            softened = training.softened_unfiltered if unfiltered else training.softened * 4 / scale
            if chip.group == DRAWN:
                truth = variation.defocus(truth, scale, rng) if happens(DEFOCUSED_SHARE) else truth
            elif rng.random() < softened:
                truth = variation.soften(truth, scale, unfiltered, rng)
            if happens(GRAINY_SHARE):
                truth = variation.grainy(truth, rng)
        if training.components:
            truth = variation.as_bands(truth, rng)
        if happens(GLINT_SHARE):
            variation.add_glints(truth, rng)
        if blur.kind == "gaussian" and happens(GEOCORRECTED_SHARE):
            coarse, condition = acquisition.geocorrected(truth, scale, blur, rng), 0 * condition
        else:
            coarse = acquisition.reduced(truth, scale, blur)
        if happens(SATURATED_SHARE):
            truth, coarse = acquisition.saturated(truth, coarse, rng)
        if happens(NOISY_SHARE):
            coarse = acquisition.noisy(coarse, rng)
        if training.components:
            unit = acquisition.contrast(coarse).clamp_min(1e-4 * coarse.abs().max())
            coarse, truth = coarse / unit, truth / unit
        return _Example(coarse, truth, valid, condition)

"""What the model needs to know of a cube and its guide together. Everything after it is local."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from hsisr.core.errors import HsisrError
from hsisr.core.metadata import Metadata
from hsisr.core.window import Window
from hsisr.model.coarse import prepare
from hsisr.model.filters import high_pass
from hsisr.model.guide.gains import Relation, explained, fit_relation
from hsisr.model.guide.grids import Layer
from hsisr.model.guide.noise import finest_grain, noise_variance
from hsisr.model.guide.registration import (
    MARGIN,
    Patches,
    Registration,
    misfit,
    mixed_like_cube,
    register,
    usable,
)
from hsisr.model.guide.warp import GuideReader, Sheet, Warp
from hsisr.model.sample import Reader, scattered_patches
from hsisr.model.statistics import measure
from hsisr.model.tensors import map_tensors
from hsisr.sensor.blur import Blur

COMPONENTS = 12
REGISTERING = (6, 3)
"""So many components of the cube register so many groups of the guide's bands."""
PATCHES_PER_DEGREE, CANDIDATES = 6, 256
FEWEST_PIXELS = 64
ABSURD = 1e3
"""A value so many times the guide's usual spread is an undeclared fill."""
GAMMA = 2.2
"""What a photograph's values are raised to, if that brings them clearly nearer the cube's."""
WORST_MISFIT = 0.85
"""Guides of another place leave over 0.9 unexplained, and real pairs up to 0.7."""


class UnfitGuide(HsisrError):
    """The guide cannot sharpen this cube. The message lacks the names of the two."""


@dataclass(frozen=True)
class Tone:
    """Takes a guide's stored values to linear ones of about unit size."""

    gamma: float
    level: Tensor
    unit: Tensor
    """Infinite for a band that shows nothing."""

    def applied(self, read: GuideReader) -> GuideReader:
        def toned(window: Window) -> Tensor:
            values = read(window)
            values = values if self.gamma == 1 else values.clamp_min(0) ** self.gamma
            level, unit = self.level.to(values), self.unit.to(values)
            values = ((values - level) / unit).float()
            return values.where(values.abs() < ABSURD, math.nan).where(unit.isfinite(), 0)

        return toned


@dataclass(frozen=True)
class Pair:
    registration: Registration
    tone: Tone
    relation: Relation
    noise: Tensor
    """(D,): the variance of the fine guide's noise, in each of the relation's directions."""
    unit: Tensor
    """(bands,): the stored unit in which `analysis` takes spectra and `synthesis` gives them."""
    analysis: Tensor
    synthesis: Tensor
    explained: Tensor
    """(bands,): the share of each band's coarse contrast that the guide explains; NaN if dead."""
    coverage: float
    """The share of the cube's data that has a guide."""


def _shared_patches(
    cube: Reader, guide: GuideReader, overlap: Window, warp: Warp
) -> tuple[list[Window], Tensor, Tensor, float]:
    """Patches that both show: their windows, the cube's values, some of the guide's, coverage."""
    windows, patches, pixels, present, covered, scale = [], [], [], 0, 0, warp.scale
    for _, window in zip(range(CANDIDATES), scattered_patches(overlap), strict=False):
        values, few = (
            cube(window),
            guide(window.scaled(scale))[:, scale // 2 :: scale, scale // 2 :: scale],
        )
        own = values.nan_to_num(0, 0, 0).any(3)
        both = own & few.isfinite().any(3)
        present, covered = present + int(own.sum()), covered + int(both.sum())
        if both.sum() >= FEWEST_PIXELS:
            windows.append(window)
            patches.append(values)
            pixels.append(few[both])
        if len(windows) == PATCHES_PER_DEGREE * (warp.terms.shape[1] - 1):
            break
    if not windows:
        raise UnfitGuide(
            f"They share fewer than {FEWEST_PIXELS} of the cube's pixels; give a larger pair."
        )
    return windows, torch.stack(patches, 1), torch.cat(pixels).double(), covered / present


def _tone(pixels: Tensor, gamma: float) -> Tone:
    pixels = pixels if gamma == 1 else pixels.clamp_min(0) ** gamma
    level = pixels.nanmedian(0).values.nan_to_num()
    distances = (pixels - level).abs()
    spread = distances.minimum(distances.nanquantile(0.99, 0)).nanmean(0)
    return Tone(gamma, level, spread.where(spread > 0, math.inf))


def _grouped(read: GuideReader, live: Tensor) -> GuideReader:
    """The guide with its live bands merged into a few."""
    groups = live.nonzero()[:, 0].tensor_split(min(REGISTERING[1], int(live.sum())))

    def grouped(window: Window) -> Tensor:
        values = read(window)
        return torch.stack([values[..., group].mean(3) for group in groups], 3)

    return grouped


def _registered(
    guide: GuideReader, pixels: Tensor, patches: Patches, warp: Warp, blur: Blur | None
) -> tuple[Registration, Tone]:
    tone = _tone(pixels, 1)
    if not (live := tone.unit.isfinite()).any():
        raise UnfitGuide("The guide is blank where the cube lies; give one that shows the ground.")
    found = register(_grouped(tone.applied(guide), live), patches, warp, blur)
    if not (pixels < 0).any():
        curved = _tone(pixels, GAMMA)
        linear, other = (_grouped(how.applied(guide), live) for how in (tone, curved))
        if misfit(other, patches, found) < 0.9 * misfit(linear, patches, found):
            return register(other, patches, found, blur), curved
    return found, tone


@torch.no_grad()
def measure_pair(
    cube: Reader,
    guide: GuideReader,
    warp: Warp,
    overlap: Window,
    metadata: Metadata,
    blur: Blur | None,
) -> Pair:
    """Register a guide and relate it to the cube, from patches of the part that it may cover."""
    windows, sample, pixels, coverage = _shared_patches(cube, guide, overlap, warp)
    statistics = measure(sample, COMPONENTS, 4, metadata)
    each = map_tensors(lambda tensor: tensor.expand(len(windows), *tensor.shape[1:]), statistics)
    coarse = prepare(sample[0], None, each, defects=True)
    components, valid = high_pass(coarse.components), torch.ones_like(coarse.components[..., :1])
    valid = valid if coarse.empty is None else usable(valid * ~coarse.empty)
    patches = Patches(windows, components[..., : REGISTERING[0]], valid)
    registration, tone = _registered(guide, pixels, patches, warp, blur)
    groups = min(REGISTERING[1], int(tone.unit.isfinite().sum()))
    if components.flatten(0, 2).any(0).sum() < groups:
        # One or two bands cannot explain a colour guide, but the guide may explain them.
        mixed = mixed_like_cube(tone.applied(guide), patches, registration)
        registration = register(mixed, patches, registration, blur)
    if not registration.misfit < WORST_MISFIT:
        raise UnfitGuide(
            f"At its best fit, the cube explains only {1 - registration.misfit:.0%} of the guide; "
            "check that they show the same ground, the same way up, within a few pixels."
        )

    reductions, grains = [], []
    for window in windows:
        context = window.grown(MARGIN, warp.bounds)
        fine, known = Sheet(tone.applied(guide), registration.warp, context).moved(
            registration.warp
        )
        reductions.append(
            Layer(context, torch.cat([fine, known], 3)).reduced(window, registration.blur)
        )
        grains.append(finest_grain(fine, known))
    seen = torch.cat(reductions)
    passed = high_pass(seen[..., :-2])
    relation, trust = fit_relation(components, passed, valid * usable(seen[..., -1:]))
    left = ((passed - components @ relation.mix) @ relation.whitening).square() * trust
    grain, left = torch.cat(grains) @ relation.whitening, left.sum((0, 1, 2)) / (trust.sum() + 1e-9)
    analysis, synthesis = statistics.basis.analysis[0], statistics.basis.synthesis[0]
    unrelated = replace(relation, gains=0 * relation.gains), (passed * trust).flip(1, 2)
    found, luck = (
        (synthesis * (explained(how, components, image, trust) @ synthesis)).sum(0)
        for how, image in ((relation, passed), unrelated)
    )
    # A band of which the guide explains no more than a guide of another place would, gets nothing.
    heeded = (1 - (luck / (found + 1e-12)).square()).clamp_min(0) * (found > 0)
    total = (high_pass(coarse.spectra).square() * trust).sum((0, 1, 2)) / (trust.sum() + 1e-9)
    shares = ((found - luck) / (total - luck + 1e-12)).clamp(0, 1).where(total > 1e-6, math.nan)
    coverage *= overlap.area / warp.bounds.area
    return Pair(
        registration,
        tone,
        relation,
        noise_variance(grain, left, registration.blur, warp.scale),
        statistics.unit[0],
        analysis,
        synthesis * heeded,
        shares,
        coverage,
    )

"""A piece of the coarse scenes, made ready for the network and for synthesis."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.basis import Basis
from hsisr.model.defects import (
    HOT_REACH,
    LARGEST,
    Mask,
    band_count,
    either,
    every,
    fill,
    find_fills,
    find_hot,
    without_gaps,
)
from hsisr.model.statistics import SceneStatistics, normalised
from hsisr.sensor.blur import CUBIC_REACH

SOLVE_PIXELS = 2**14


@dataclass(frozen=True)
class Coarse:
    """Its tensors are (N, rows, columns, ...), and windows count from their corner."""

    statistics: SceneStatistics
    stored: Tensor
    held: Mask
    """The values that are repeated, not interpolated, and touch no other: gaps and defects."""
    spectra: Tensor
    """Normalised, with the rims of what is held filled from outside."""
    components: Tensor
    empty: Mask
    """(N, rows, columns, 1): the pixels that are held in every band."""
    patched: Mask
    """(N, rows, columns, 1): those held in more bands than the dead ones."""

    @property
    def bounds(self) -> Window:
        return Window(0, 0, *self.stored.shape[1:3])

    def part(self, window: Window) -> "Coarse":
        """A view of a window."""
        images = {name: x for name, x in vars(self).items() if isinstance(x, Tensor)}
        parts: dict[str, Any] = {name: x[:, *window.slices] for name, x in images.items()}
        return replace(self, **parts)

    def occupied(self, window: Window) -> Window:
        """A window without the columns at its two ends that are empty. It may have none left."""
        if self.empty is None:
            return window
        used = (~self.empty[:, *window.slices]).flatten(0, 1).any(0).nonzero()[:, 0].tolist()
        first, end = (used[0], used[-1] + 1) if used else (0, 0)
        return Window(window.row, window.column + first, window.rows, end - first)

    def first(self, count: int) -> "Coarse":
        """The same with only its leading components."""
        statistics = replace(self.statistics, basis=self.statistics.basis.first(count))
        components = self.components[..., :count].contiguous()
        return replace(self, statistics=statistics, components=components)


def fill_rings(statistics: SceneStatistics) -> int:
    """How far into a gap a valid pixel's result may reach."""
    return CUBIC_REACH + max((blur.reach for blur in statistics.blurs), default=0)


def preparing_reach(statistics: SceneStatistics) -> int:
    """How far around a window `prepare` reads: the rings, a hot value's test and a border's."""
    return fill_rings(statistics) + HOT_REACH + 1


def prepare(stored: Tensor, gaps: Mask, statistics: SceneStatistics, defects: bool) -> Coarse:
    """Normalise floats (N, rows, columns, bands), fill what is held, and take the components.

    Gaps are held, and with `defects` so are zero pixels, clipped fills and hot values.
    """
    measured, held = without_gaps(stored, gaps)
    if defects:
        held = either(held, find_fills(measured.detach(), statistics.ceiling, statistics.positive))
    spectra = normalised(measured, statistics.level, statistics.unit)
    del measured
    if held is not None:
        spectra.masked_fill_(held, 0)
    if defects:
        held = either(held, find_hot(spectra.detach()))
    else:
        spectra.clamp_(-(LARGEST**4), LARGEST**4)
    unknown = None if held is None else fill(spectra, held, fill_rings(statistics))
    components = (spectra.flatten(1, 2) @ statistics.basis.analysis).unflatten(1, stored.shape[1:3])
    if unknown is not None:
        _estimate_without(unknown, components, statistics.basis)
    if held is None:
        return Coarse(statistics, stored, None, spectra, components, None, None)
    count = band_count(held)[..., None]
    empty, patched = count == held.shape[3], count > count.amin((1, 2), keepdim=True)
    return Coarse(statistics, stored, held, spectra, components, empty, patched)


def _estimate_without(unknown: Tensor, components: Tensor, basis: Basis) -> None:
    """Where only some bands are missing, set the components to those that the others imply."""
    count = components.shape[3]
    for image, (analysis, synthesis) in enumerate(zip(*basis[:2], strict=True)):
        used = analysis.any(1)
        lacking = unknown[image] & used
        partly = ~every(~lacking, 2) & ~every(lacking | ~used, 2)
        shares = (synthesis.T[:, None] * analysis[..., None]).flatten(1)
        for pixels in partly.nonzero().split(SOLVE_PIXELS):
            here = pixels.unbind(1)
            lost = (lacking[here].float() @ shares).view(-1, count, count)
            kept = 1.001 * torch.eye(count, device=lost.device) - lost
            solved = torch.linalg.solve_ex(kept, components[image][here]).result
            components[image][here] = solved.nan_to_num().clamp(-LARGEST, LARGEST)

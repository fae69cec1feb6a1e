"""What the model needs to know of a whole scene. Everything after it is local."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from hsisr.core.metadata import Metadata
from hsisr.model.basis import Basis, fit_basis, robust_size
from hsisr.model.defects import (
    FEWEST_BANDS_FOR_ZEROS,
    Mask,
    clipped,
    either,
    every,
    fill,
    find_fills,
    find_hot,
    height,
    repeated_negatives,
    without_gaps,
)
from hsisr.model.filters import HIGH_PASS_REACH, high_pass
from hsisr.model.sample import signal_weights, spread_indices
from hsisr.sensor.blur import Blur

LEVEL_PIXELS = 256
BASIS_PIXELS = 8192


@dataclass(frozen=True)
class SceneStatistics:
    """Each tensor's first axis counts the scenes."""

    level: Tensor
    unit: Tensor
    """(N, bands). The model works on (stored - level) / unit, whose contrast is about one."""
    floor: Tensor
    """(N, bands): the stored value below which the physical one is negative."""
    peak: Tensor
    """(N,): the largest magnitude in the sample."""
    ceiling: Tensor
    """(N,): the magnitude above which a value that is clipped is taken for a fill."""
    positive: Tensor
    """(N,): whether nearly all pixels have a positive band, so that a negative border is a fill."""
    bordered: Tensor
    """(N,): whether the sample shows such a border."""
    basis: Basis
    structure: Tensor
    """(N, patches, rows, columns): near one where the sample shows signal, and zero on noise."""
    logits: Tensor | None = None
    """What the blur estimator makes of the sample."""
    condition: Tensor | None = None
    """The blur condition that the network is given."""
    share: Tensor | None = None
    """(N,): how much of the detail is added, if the blur is only estimated."""
    gates: tuple[Tensor, ...] = ()
    blurs: tuple[Blur, ...] = ()
    """If a blur was named: the one that each scene's result is made consistent with."""


def normalised(stored: Tensor, level: Tensor, unit: Tensor) -> Tensor:
    """(stored - level) / unit for (N, H, W, bands), as float32.

    The level is removed in the input's own type, which keeps the small differences.
    """
    return (stored - level[:, None, None]).div_(unit[:, None, None]).float()


def _pixels(values: Tensor, index: Tensor) -> Tensor:
    """(N, count, C): the indexed pixels of each scene's patches."""
    offsets = torch.arange(len(index), device=index.device)[:, None]
    flat = values.reshape(-1, values.shape[-1])
    chosen = flat.index_select(0, (index + offsets * (len(flat) // len(index))).flatten())
    return chosen.unflatten(0, index.shape)


def _ceiling(stored: Tensor, scenes: int) -> Tensor:
    """Twice the largest magnitude that is not clipped, or infinity where there is none."""
    heights = height(stored).view(scenes, -1)
    # Mostly, the brightest pixel settles it.
    if clipped(_pixels(stored, heights.argmax(1, keepdim=True))).any():
        heights = heights * every(~clipped(stored), 3).view_as(heights)
    top = heights.amax(1)
    return torch.where(top > 0, 2 * top, math.inf)


def _signs(stored: Tensor, scenes: int) -> tuple[Tensor, Tensor]:
    """The `positive` and `bordered` of each scene."""
    bright = stored.amax(3) > 0
    if bright.all() or stored.shape[3] < FEWEST_BANDS_FOR_ZEROS:
        return bright.new_ones(scenes), bright.new_zeros(scenes)
    repeated = repeated_negatives(stored)
    dark = ~bright & ~repeated & (stored.amin(3) < 0)
    positive = bright.view(scenes, -1).sum(1) > 10 * dark.view(scenes, -1).sum(1)
    return positive, positive & repeated.view(scenes, -1).any(1)


def _level_and_spread(spectra: Tensor) -> tuple[Tensor, Tensor]:
    """Each band's median, and its median distance from that, which no outlier sets."""
    level = spectra.nanmedian(1).values.nan_to_num()
    distance, limits = (spectra - level[:, None]).abs(), torch.finfo(spectra.dtype)
    rounding = (4 * limits.eps * level.abs()).clamp_min(limits.tiny)
    spread = distance.where(distance > rounding[:, None], math.nan).nanmedian(1).values.nan_to_num()
    for fallback in (spread.amax(1, keepdim=True), level.abs().amax(1, keepdim=True), 1.0):
        spread = spread.where(spread >= limits.tiny, fallback)
    return level, spread


def _floor(metadata: Metadata, like: Tensor) -> Tensor:
    """The stored value of a physical zero in each band, or minus infinity where none applies."""
    scales = torch.tensor(metadata.scales or 1.0, dtype=torch.double)
    zero = -torch.tensor(metadata.offsets or 0.0, dtype=torch.double) / scales
    return (zero + 0).where(scales > 0, -math.inf).to(like).expand_as(like)


@torch.no_grad()
def measure(sample: Tensor, count: int, group: int, metadata: Metadata) -> SceneStatistics:
    """The statistics that need no network, from (N, patches, rows, columns, bands).

    The basis has `count` components, of which the network takes `group` at a time.
    """
    scenes, patches = sample.shape[:2]

    def each_patch(values: Tensor) -> Tensor:
        return values.repeat_interleave(patches, 0)

    def valid_pixels(held: Mask) -> Tensor:
        if held is None:
            return sample.new_ones(scenes, sample[0, ..., 0].numel(), dtype=torch.bool)
        return ~every(held, 3).view(scenes, -1)

    stored, gaps = without_gaps(sample.flatten(0, 1), None)
    ceiling = _ceiling(stored, scenes)
    positive, bordered = _signs(stored, scenes)
    held = either(gaps, find_fills(stored, each_patch(ceiling), each_patch(positive)))
    few, real = spread_indices(valid_pixels(held), LEVEL_PIXELS)
    spectra = _pixels(stored, few)
    if held is not None:
        spectra.masked_fill_(_pixels(held, few) | ~real[..., None], math.nan)
    level, unit = _level_and_spread(spectra)

    spectra = normalised(stored, each_patch(level), each_patch(unit))
    held = either(held, find_hot(spectra if held is None else spectra.masked_fill_(held, 0)))
    if held is not None:
        fill(spectra, held, HIGH_PASS_REACH)
    passed = high_pass(spectra) if held is None else high_pass(spectra).masked_fill_(held, 0)
    valid = valid_pixels(held)
    (chosen, real), limits = spread_indices(valid, BASIS_PIXELS), torch.finfo(unit.dtype)
    # A dead band that has been resampled varies by its rounding.
    usable = unit * passed.view(scenes, -1, passed.shape[3]).amax(1) > 16 * limits.eps * level.abs()
    if metadata.good_bands and any(metadata.good_bands):
        usable &= torch.tensor(metadata.good_bands, device=usable.device)
    structure = signal_weights(passed.view(sample.shape), usable).flatten(1) * valid
    passed, weights = (
        _pixels(passed, chosen),
        ((structure.gather(1, chosen) + 1e-12) * real)[:, None],
    )
    weights /= weights.sum(2, keepdim=True)
    size = robust_size(passed.abs(), weights)
    size = size.where(size > 1e-12, 1)
    unit = (unit * size[:, 0]).clamp(limits.tiny, limits.max)
    peak = height(stored).view(scenes, -1).amax(1)
    return SceneStatistics(
        level,
        unit,
        _floor(metadata, level),
        peak.where(peak > 0, 1),
        ceiling,
        positive,
        bordered,
        fit_basis(passed / size, weights, usable, count, group),
        structure.view(sample.shape[:4]),
    )

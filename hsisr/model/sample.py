"""Chooses the patches from which a scene's statistics are computed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.defects import every
from hsisr.model.filters import high_pass, local_mean

PATCH = 32
SAMPLE_PATCHES = 16
FEW_PATCHES = 4
"""So few are all used, and need no order."""
CANDIDATES = 64
"""How many patches are looked at, so that a small island in a calm sea is still found."""
CANDIDATE_VALUES = 2**25
COHERENCE_BANDS = 12
GOLDEN = (math.sqrt(5) - 1) / 2
TINY = 1e-20

Reader = Callable[[Window], Tensor]
"""Gives a window of the scenes as floats (N, rows, columns, bands), with NaN in the gaps."""


@dataclass(frozen=True)
class Sample:
    values: Tensor
    """(N, patches, rows, columns, bands), with NaN in the gaps."""
    windows: list[Window]
    """Where the first scene's patches lie, the most informative first."""


def spread_indices(valid: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """(N, count): evenly spaced indices at which a mask (N, length) is true, and which are real.

    A scene with fewer than the others is padded, so that it gets the same ones as it would alone.
    """
    ranks = valid.cumsum(1)
    counts = ranks[:, -1:].clamp(1, most)
    places = torch.arange(int(counts.max()), device=valid.device)
    wanted = places % counts * ranks[:, -1:] // counts + 1
    return torch.searchsorted(ranks, wanted).clamp_max(valid.shape[1] - 1), places < counts


def signal_weights(passed: Tensor, live: Tensor) -> Tensor:
    """(N, patches, rows, columns): near one where high-passed patches show structure, else zero.

    Structure is what some of the `live` bands (N, bands) have in common. Noise differs from band
    to band, so a calm surface counts for nothing, however large it is.
    """
    bands = spread_indices(live, COHERENCE_BANDS)[0][:, None, None, None]
    few = passed.gather(4, bands.expand(*passed.shape[:4], -1))
    size = few.abs().mean((1, 2, 3), keepdim=True)
    few = (few / (size + TINY)).flatten(0, 1)
    shared = few[..., 1:] * few[..., :-1] if few.shape[-1] > 1 else few.square()
    energies = torch.stack([shared.mean(-1), few.square().mean(-1)], -1)
    common, total = local_mean(local_mean(energies)).unbind(-1)
    # The first floor keeps out rounding errors; the second lets pure noise have statistics too.
    return ((common / (total + 1e-3)).square() + 1e-4).view(passed.shape[:-1])


def scattered_patches(bounds: Window) -> Iterator[Window]:
    """Every patch of a grid, in an order whose every beginning is spread over the scene."""
    down, across = -(-bounds.rows // PATCH), -(-bounds.columns // PATCH)
    rows, columns = -(-bounds.rows // down), -(-bounds.columns // across)
    total = down * across
    stride = next(
        step
        for step in range(round(total * GOLDEN), 2 * total + 2)
        if math.gcd(step, total) == 1 and (across < 8 or 0.2 < step % across / across < 0.8)
    )
    for index in range(total):
        row, column = divmod((total // 2 + across // 2 + index * stride) % total, across)
        top = min(row * rows, bounds.rows - rows)
        left = min(column * columns, bounds.columns - columns)
        yield Window(bounds.row + top, bounds.column + left, rows, columns)


def _has_data(values: Tensor) -> bool:
    """Whether a patch holds more than gaps and zeros."""
    return bool(values[..., 0].nan_to_num(0, 0, 0).any() or values.nan_to_num(0, 0, 0).any())


def _information(patches: list[Tensor]) -> Tensor:
    """(N, patches): how much structure each patch shows."""
    step = -(-patches[0].shape[-1] // COHERENCE_BANDS)
    few = torch.stack([patch[..., ::step] for patch in patches], 1)
    few = few.masked_fill(every(few == 0, 4)[..., None], math.nan)
    passed = high_pass(few.flatten(0, 1)).view_as(few).nan_to_num(0, 0, 0)
    largest = passed.abs().amax((1, 2, 3))
    passed /= largest[:, None, None, None].clamp_min(torch.finfo(few.dtype).tiny)
    return signal_weights(passed, largest > 0).sum((2, 3))


def take_sample(read: Reader, bounds: Window) -> Sample:
    """Scattered patches of the scenes; of a large scene, those that show structure come first."""
    windows, patches = [], []
    for window in scattered_patches(bounds):
        values = read(window)
        if _has_data(values):
            windows.append(window)
            patches.append(values)
        most = min(max(CANDIDATE_VALUES // values[0].numel(), SAMPLE_PATCHES), CANDIDATES)
        if len(patches) == most:
            break
    if len(patches) <= FEW_PATCHES:
        return Sample(torch.stack(patches or [values], 1), windows)
    information = _information(patches)
    # Patches with a quarter of the most stay in their scattered order, which keeps the sample fair.
    rank = information.minimum(information.amax(1, keepdim=True) / 4)
    order = rank.argsort(dim=1, descending=True, stable=True)[:, :SAMPLE_PATCHES].tolist()
    chosen = [patches[index][image] for image, row in enumerate(order) for index in row]
    return Sample(
        torch.stack(chosen).unflatten(0, (len(order), -1)), [windows[i] for i in order[0]]
    )

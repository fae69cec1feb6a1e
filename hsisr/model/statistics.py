"""What is learnt of a scene once, from a bounded sample. Everything after it is local."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hsisr.core.cube import Source
from hsisr.core.gaps import read_with_gaps
from hsisr.core.window import Window
from hsisr.model.basis import Basis, fit_basis, robust_size
from hsisr.model.components import HIGH_PASS_REACH, high_pass
from hsisr.model.conditioning import mend, normalised

PATCH = 32
SAMPLE_PIXELS = 16 * PATCH**2
LEVEL_PIXELS = 256
BASIS_PIXELS = 8192
REPEAT_PENALTY = 3.0
FEWEST_BANDS_FOR_REPEATS = 8
"""With fewer, neighbours are often equal by chance."""
GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class SceneStatistics:
    level: np.ndarray
    unit: np.ndarray
    """Per band. The pipeline works on (stored - level) / unit, whose contrast is about one."""
    basis: Basis
    peak: float
    """The largest magnitude in the sample."""
    patches: list[Window]
    """The sample, those with the most valid pixels first."""
    zero_share: float
    """The share of the sample that is zero in every band."""
    repeated_share: float = 0.0
    """The share that are copies of a neighbour, as nearest-neighbour geocorrection leaves."""

    @property
    def trust(self) -> Tensor:
        """(K,): how much of each component's predicted detail is added.

        Repeated pixels are misplaced ones, whose false edges should not be sharpened in full.
        """
        return self.basis.trust * (1 - min(REPEAT_PENALTY * self.repeated_share, 0.5))


def _scattered_patches(bounds: Window) -> Iterator[Window]:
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
        top, left = (
            min(row * rows, bounds.rows - rows),
            min(column * columns, bounds.columns - columns),
        )
        yield Window(top, left, rows, columns)


def _sample(source: Source) -> list[tuple[Window, np.ndarray, np.ndarray]]:
    found, counts, pixels = [], [], 0
    for window in _scattered_patches(source.bounds):
        values, gaps = read_with_gaps(source, window)
        gaps = np.zeros(values.shape, bool) if gaps is None else gaps
        valid = int((~gaps.all(2)).sum())
        if valid:
            found.append((window, values, gaps))
            counts.append(-valid)
        # A patch counts for at least an eighth, which bounds the sample of a sparse scene.
        if (pixels := pixels + (valid and max(valid, window.area // 8))) >= SAMPLE_PIXELS:
            break
    return [found[index] for index in np.argsort(counts, kind="stable")]


def _spread(pixels: np.ndarray, most: int) -> np.ndarray:
    return pixels[np.linspace(0, len(pixels) - 1, min(most, len(pixels))).astype(int)]


def _repeated_share(values: np.ndarray, gaps: np.ndarray, valid: int) -> float:
    """Only lone pairs count: a longer run is a flat area, and a mirror line is padding."""
    if values.shape[3] < FEWEST_BANDS_FOR_REPEATS:
        return 0.0
    pairs, empty = 0, np.asarray(gaps.all(3))
    for axis in (1, 2):
        lines = values.swapaxes(1, axis)
        same = (lines[:, 1:] == lines[:, :-1]).all(3) & ~empty.swapaxes(1, axis)[:, 1:]
        mirrored = (lines[:, 3:] == lines[:, :-3]).all(3)
        pairs += int((same[:, 1:-1] & ~same[:, :-2] & ~same[:, 2:] & ~mirrored).sum())
    return pairs / valid


def scene_statistics(source: Source, components: int) -> SceneStatistics:
    bands, sample = source.shape[2], _sample(source)
    if not sample:
        blank = fit_basis(torch.zeros(1, bands), torch.ones(bands), components)
        return SceneStatistics(np.zeros(bands), np.ones(bands), blank, 1.0, [], 0.0)
    windows, value_list, gap_list = zip(*sample, strict=True)
    values, gaps = np.stack(value_list), np.stack(gap_list)
    measured = np.where(gaps, 0, values) if gaps.any() else values
    valid = np.flatnonzero(~gaps.all(3))

    few = _spread(valid, LEVEL_PIXELS)
    spectra = np.where(gaps.reshape(-1, bands)[few], np.nan, values.reshape(-1, bands)[few])
    level = torch.from_numpy(spectra.astype(float)).nanmedian(0).values.nan_to_num().numpy()
    # A first unit, which no outlier sets: the median distance from the level.
    distance = torch.from_numpy(np.abs(spectra - level))
    reach = distance.where(distance > 0, np.nan).nanmedian(0).values.nan_to_num().numpy()
    unit = np.where(reach > 0, reach, reach.max() or np.abs(level).max() or 1.0)

    patches = normalised(values, level, unit)
    for patch, its_gaps in zip(patches, gaps, strict=True):
        mend(patch, its_gaps if its_gaps.any() else None, HIGH_PASS_REACH)
    passed: Tensor = high_pass(torch.from_numpy(patches).movedim(3, 1)).movedim(1, 3)
    passed = passed.masked_fill_(torch.from_numpy(gaps), 0).reshape(-1, bands)
    passed = passed[_spread(valid, BASIS_PIXELS)]
    size = robust_size(passed.abs())
    size = torch.where(size > 0, size, 1)
    good = source.metadata.good_bands
    usable = torch.tensor(good) if good and any(good) else torch.ones(bands, dtype=torch.bool)
    if source.dtype.kind == "f":  # A dead band that has been resampled varies by its rounding.
        usable &= torch.from_numpy(
            unit * size.numpy() > 4 * np.finfo(source.dtype).eps * abs(level)
        )
    return SceneStatistics(
        level,
        unit * size.numpy(),
        fit_basis(passed / size, usable, components),
        max(float(measured.max()), -float(measured.min())) or 1.0,
        list(windows),
        float((~values.any(3) & ~gaps.any(3)).mean()),
        _repeated_share(measured, gaps, len(valid)),
    )

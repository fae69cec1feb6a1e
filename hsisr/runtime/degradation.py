"""Makes the coarse cube that a sensor with a given blur and noise would have recorded."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hsisr.core.cube import Part, Source
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.gaps import read_with_gaps, scan, strips
from hsisr.core.progress import Progress, silent
from hsisr.core.version import __version__
from hsisr.core.window import Window
from hsisr.formats.base import OutputProfile
from hsisr.formats.scratch import Scratch
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import check_scale, reduce

FINE_TILE = 192


@dataclass(frozen=True)
class Degradation:
    scale: int
    blur: Blur
    snr: float | None = None
    """White noise of each band's mean divided by this."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_scale(self.scale)
        if self.snr is not None and not 0 < self.snr < math.inf:
            raise UsageError(f"An SNR of {self.snr} makes no sense; give a positive number.")


def cropped(source: Source, scale: int) -> Source:
    """The source, cut at the bottom and right to a size that the scale divides."""
    rows, columns = (side // scale * scale for side in source.shape[:2])
    if not rows or not columns:
        raise HsisrError(
            f"{source.name} is {source.shape[0]} x {source.shape[1]} pixels, too small to reduce "
            f"by {scale}; choose a smaller scale."
        )
    return Part(source, Window(0, 0, rows, columns))


def _reduced(fine: Source, window: Window, how: Degradation, work: np.dtype) -> np.ndarray:
    """A window of the coarse cube. A band of labels gives the one in each block's middle."""
    scale = how.scale
    stored, gaps = read_with_gaps(fine, window.scaled(scale))
    values, labels = stored.astype(work, order="C"), fine.metadata.label_bands
    coarse = reduce(values, scale, how.blur) if gaps is None else _around_gaps(values, gaps, how)
    coarse[..., labels] = stored[scale // 2 :: scale, scale // 2 :: scale, labels]
    return coarse


def _around_gaps(values: np.ndarray, gaps: np.ndarray, how: Degradation) -> np.ndarray:
    """The reduction: NaN where a coarse pixel covers a gap, and otherwise of the valid values."""
    scale, (rows, columns, bands) = how.scale, values.shape
    np.copyto(values, 0, where=gaps)
    covered = gaps.reshape(rows // scale, scale, columns // scale, scale, bands).any((1, 3))
    weights = reduce((~gaps).astype(values.dtype, order="C"), scale, how.blur)
    return reduce(values, scale, how.blur) / np.where(covered, np.nan, weights)


def _add_noise(coarse: Scratch, snr: float, seed: int) -> None:
    total, count = np.zeros(coarse.shape[2]), np.zeros(coarse.shape[2])
    for values, gaps in scan(coarse):
        valid = np.ones(values.shape, bool) if gaps is None else ~gaps
        total, count = total + values.sum((0, 1), float, where=valid), count + valid.sum((0, 1))
    deviation, rng = np.abs(total) / np.maximum(count, 1) / snr, np.random.default_rng(seed)
    for window in strips(coarse):
        values = coarse.read(window)
        coarse.write(window, values + rng.standard_normal(values.shape, np.float32) * deviation)


def degrade(source: Source, how: Degradation, progress: Progress = silent) -> Source:
    """The coarse cube in floats, neither rounded nor clipped, with NaN in the gaps."""
    fine, work = cropped(source, how.scale), np.result_type(source.dtype, np.float32)
    provenance = {"version": __version__, "reduced_by": str(how.scale), "blur": str(how.blur)}
    if how.snr:
        provenance["snr"] = f"{how.snr:g}"
    metadata = replace(fine.metadata.regridded(1 / how.scale), provenance=provenance)
    rows, columns, bands = fine.shape
    shape = (rows // how.scale, columns // how.scale, bands)
    coarse, done = Scratch(source.name, OutputProfile(shape, work, metadata)), 0
    coarse.files = source.files
    for tile in coarse.bounds.even_tiles(FINE_TILE // how.scale):
        context = tile.grown(how.blur.reach, coarse.bounds)
        coarse.write(tile, _reduced(fine, context, how, work)[tile.within(context).slices])
        progress("Degrading", (done := done + tile.area) / coarse.bounds.area)
    if how.snr:
        _add_noise(coarse, how.snr, how.seed)
    return coarse

"""PSNR, MPSNR, SSIM, SAM, CC, RMSE and ERGAS, streamed, over the values valid in both cubes."""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hsisr.core.cube import Source
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.gaps import read_measurements, scan, strips, union
from hsisr.core.progress import Progress, silent
from hsisr.core.window import Window
from hsisr.evaluation.comparison import check_same_shape, in_unit_of, mismatches
from hsisr.evaluation.sums import SSIM_REACH, Sums, tile_sums
from hsisr.sensor.resample import SCALES

NAMES = ("psnr", "mpsnr", "ssim", "sam", "cc", "rmse", "ergas")
TILE = 32
READ_BLOCK = 128
MOST_THREADS = 8
DEFAULT_SCALE = 4
MOST_MISSING = 0.05


@dataclass(frozen=True)
class Scoring:
    scale: int | None = None
    """For ERGAS. None takes it from the result's provenance, or else 4."""
    peak: float | None = None
    """None takes the reference's maximum."""
    band_peak: bool = False

    def __post_init__(self) -> None:
        if self.peak is not None and not 0 < self.peak < math.inf:
            raise UsageError(f"A peak of {self.peak} makes no sense; give a positive number.")
        if self.scale is not None and self.scale < 1:
            raise UsageError(f"A scale of {self.scale} makes no sense; give a positive number.")


@dataclass(frozen=True)
class Scores:
    """A metric that is undefined is NaN; PSNR is infinite for identical cubes."""

    psnr: float
    mpsnr: float
    ssim: float
    sam: float
    cc: float
    rmse: float
    ergas: float
    peak: float = math.nan
    scale: int = DEFAULT_SCALE
    scale_from: str = "default"
    bands_left_out: Mapping[str, int] = field(default_factory=dict)
    per_band: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)
    """psnr, ssim, cc, rmse and mae of each band."""
    missing: float = 0.0
    """The share of the reference's valid values that the result lacks, and that no metric sees."""
    notes: Sequence[str] = ()
    """Where the two cubes do not describe the same thing."""

    def check_complete(self, name: str) -> None:
        """Refuse scores that leaving out the worst values may have flattered."""
        if self.missing > MOST_MISSING:
            raise HsisrError(
                f"{name} lacks {self.missing:.1%} of the reference's valid values, which would "
                "flatter its scores; give --allow-missing to score the rest."
            )

    def seven(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in NAMES}

    def record(self, per_band: bool) -> dict[str, Any]:
        bands = {"per_band": {name: values.tolist() for name, values in self.per_band.items()}}
        return self.seven() | {"missing": self.missing} | (bands if per_band else {})

    def described(self, per_band: bool) -> dict[str, Any]:
        """The record, and how its numbers came about."""
        names = ("peak", "scale", "scale_from", "bands_left_out", "notes")
        return self.record(per_band) | {name: getattr(self, name) for name in names}

    def bands(self) -> list[dict[str, float]]:
        """Each band's number, from 1, and its scores."""
        return [
            {"band": number, **dict(zip(self.per_band, values, strict=True))}
            for number, values in enumerate(zip(*self.per_band.values(), strict=True), 1)
        ]

    @classmethod
    def averaged(cls, many: Sequence["Scores"]) -> "Scores":
        means: dict[str, Any] = {n: _mean(np.array([getattr(s, n) for s in many])) for n in NAMES}
        return cls(**means, scale=many[0].scale, scale_from=many[0].scale_from)


def _mean(values: np.ndarray) -> float:
    """The mean of the finite values, or infinity if that is all there is."""
    finite = values[np.isfinite(values)]
    if len(finite):
        return float(finite.mean())
    return math.inf if np.isposinf(values).any() else math.nan


def _band_ranges(source: Source) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(source.shape[2], np.inf), np.full(source.shape[2], -np.inf)
    for values, gaps in scan(source):
        if gaps is not None:
            values = np.where(gaps, np.nan, values)
        low = np.fmin(low, np.fmin.reduce(np.fmin.reduce(values)))
        high = np.fmax(high, np.fmax.reduce(np.fmax.reduce(values)))
    return low, high


def _dead_bands(result: Source, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Bands that hold one and the same value throughout both cubes, beside others that vary."""
    dead = (low == high) & (low < high).any()
    if dead.any():
        for limit in _band_ranges(result):
            dead &= np.isclose(limit, low, rtol=1e-5, atol=0)
    return dead


@dataclass(frozen=True)
class _Pair:
    window: Window
    result: np.ndarray
    reference: np.ndarray
    gaps: np.ndarray | None

    def sums(self, peak: float, tile: Window) -> Sums:
        context = tile.grown(SSIM_REACH, self.window)
        here = context.within(self.window).slices
        work = np.result_type(self.result.dtype, self.reference.dtype, np.float32)
        x, y = (values[here].astype(work, order="C") for values in (self.result, self.reference))
        gaps = self.gaps[here] if self.gaps is not None and self.gaps[here].any() else None
        if gaps is not None:
            x[gaps] = y[gaps] = 0
        return tile_sums(x, y, gaps, tile.within(context), peak)


def _accumulate(
    result: Source, reference: Source, peak: float, dead: np.ndarray, progress: Progress
) -> tuple[Sums, int]:
    """The sums over all tiles, and how many valid values of the reference the result lacks."""
    total, done, missing = None, 0, 0
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        for window in strips(reference, READ_BLOCK):
            context = window.grown(SSIM_REACH, reference.bounds)
            (x, x_gaps), (y, y_gaps) = (
                read_measurements(cube, context) for cube in (result, reference)
            )
            dead_values = np.broadcast_to(dead, x.shape) if dead.any() else None
            unscored = union(y_gaps, dead_values)
            if x_gaps is not None:
                lacking = x_gaps if unscored is None else x_gaps & ~unscored
                missing += int(np.count_nonzero(lacking[window.within(context).slices]))
            pair = _Pair(context, x, y, union(x_gaps, unscored))
            for sums in pool.map(partial(pair.sums, peak), window.tiles(TILE, TILE)):
                total = sums if total is None else total + sums
            progress("Scoring", (done := done + window.area) / reference.bounds.area)
    assert total is not None
    return total, int(missing)


def recorded_scale(result: Source) -> int | None:
    """The scale by which hsisr enlarged a cube, if it did."""
    recorded = result.metadata.provenance.get("scale", "")
    return int(recorded) if recorded in map(str, SCALES) else None


def _scale(result: Source, scoring: Scoring) -> tuple[int, str]:
    if scoring.scale is not None:
        return scoring.scale, "option"
    if recorded := recorded_scale(result):
        return recorded, "provenance"
    return DEFAULT_SCALE, "default"


def score(
    result: Source, reference: Source, scoring: Scoring, progress: Progress = silent
) -> Scores:
    check_same_shape(result.shape, result.name, reference)
    result, notes = in_unit_of(reference, result)
    low, high = _band_ranges(reference)
    dead = _dead_bands(result, low, high)
    dead[result.metadata.label_bands] = True
    low[dead], high[dead] = np.inf, -np.inf
    peak = scoring.peak or float(high.max())
    unit = peak if peak > 0 else 1.0
    sums, missing = _accumulate(result, reference, unit, dead, progress)
    if not sums.count.any():
        raise HsisrError(
            f"No value is valid in both {result.name} and {reference.name}; check their no-data."
        )
    scale, scale_from = _scale(result, scoring)
    with np.errstate(divide="ignore", invalid="ignore"):
        mse, level = sums.dd / sums.count, sums.y
        varied = (high > low) & (sums.xx > 1e-14 * sums.count * sums.x**2)
        cc = np.where(varied, sums.xy / np.sqrt(sums.xx * sums.yy), np.nan).clip(-1, 1)
        nonzero = np.abs(level) > 1e-6 * np.maximum(np.abs(low), np.abs(high)) / unit
        relative = np.where(
            nonzero & (low.astype(bool) | high.astype(bool)), mse / level**2, np.nan
        )
        peaks = (high if scoring.band_peak else np.full_like(high, peak)) / unit
        psnr = 10 * np.log10(np.where(peaks > 0, peaks**2, np.nan) / mse)
        ssim = sums.ssim / sums.ssim_count if peak > 0 else np.full_like(high, np.nan)
        whole = sums.dd.sum() / sums.count.sum()
        averaged = {"mpsnr": psnr, "ssim": ssim, "cc": cc, "ergas": relative}
        return Scores(
            psnr=float(-10 * np.log10(whole)) if peak > 0 else math.nan,
            mpsnr=_mean(psnr),
            ssim=_mean(ssim),
            sam=float(sums.angle / sums.angle_count),
            cc=_mean(cc),
            rmse=math.sqrt(whole) * unit,
            ergas=100 / scale * math.sqrt(_mean(relative)),
            peak=peak,
            scale=scale,
            scale_from=scale_from,
            bands_left_out={name: int((~np.isfinite(v)).sum()) for name, v in averaged.items()},
            per_band={
                "psnr": psnr,
                "ssim": ssim,
                "cc": cc,
                "rmse": np.sqrt(mse) * unit,
                "mae": sums.absolute / sums.count * unit,
            },
            missing=missing / (missing + int(sums.count.sum())),
            notes=(*notes, *mismatches(result, reference)),
        )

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

from hsisr.core.cube import Source, shape_text
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.gaps import read_with_gaps, scan, strips, union
from hsisr.core.progress import Progress, silent
from hsisr.core.window import Window
from hsisr.evaluation.sums import SSIM_REACH, Sums, tile_sums
from hsisr.sensor.resample import SCALES

NAMES = ("psnr", "mpsnr", "ssim", "sam", "cc", "rmse", "ergas")
TILE = 32
READ_BLOCK = 128
MOST_THREADS = 8
DEFAULT_SCALE = 4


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

    def seven(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in NAMES}

    def record(self, per_band: bool) -> dict[str, Any]:
        bands = {"per_band": {name: values.tolist() for name, values in self.per_band.items()}}
        return self.seven() | (bands if per_band else {})

    @classmethod
    def mean(cls, many: Sequence["Scores"]) -> "Scores":
        means: dict[str, Any] = {n: _mean(np.array([getattr(s, n) for s in many])) for n in NAMES}
        return cls(**means, scale=many[0].scale, scale_from=many[0].scale_from)


def _mean(values: np.ndarray) -> float:
    """Of the finite values; infinite only if that is all there is."""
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

    def sums(self, peak: float, centre: np.ndarray, tile: Window) -> Sums:
        context = tile.grown(SSIM_REACH, self.window)
        here = context.within(self.window).slices
        work = np.result_type(self.result.dtype, self.reference.dtype, np.float32)
        u, y = (values[here].astype(work, order="C") for values in (self.result, self.reference))
        gaps = self.gaps[here] if self.gaps is not None and self.gaps[here].any() else None
        if gaps is not None:
            u[gaps] = y[gaps] = 0
        d = u - y
        u += y
        u /= peak
        d /= peak
        return tile_sums(u, d, gaps, tile.within(context), centre)


def _accumulate(
    result: Source,
    reference: Source,
    peak: float,
    centre: np.ndarray,
    dead: np.ndarray,
    progress: Progress,
) -> Sums:
    total, done = None, 0
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        for window in strips(reference, READ_BLOCK):
            context = window.grown(SSIM_REACH, reference.bounds)
            (x, x_gaps), (y, y_gaps) = (
                read_with_gaps(cube, context) for cube in (result, reference)
            )
            dead_values = np.broadcast_to(dead, x.shape) if dead.any() else None
            pair = _Pair(context, x, y, union(x_gaps, y_gaps, dead_values))
            for sums in pool.map(partial(pair.sums, peak, centre), window.tiles(TILE, TILE)):
                total = sums if total is None else total + sums
            progress("Scoring", (done := done + window.area) / reference.bounds.area)
    assert total is not None
    return total


def check_same_shape(result: Sequence[int], name: str, reference: Source) -> None:
    if tuple(result) != reference.shape:
        first, second = shape_text(result), shape_text(reference.shape)
        raise HsisrError(
            f"{name} is {first} but {reference.name} is {second}; compare cubes of the same shape."
        )


def _scale(result: Source, scoring: Scoring) -> tuple[int, str]:
    recorded = result.metadata.provenance.get("scale", "")
    if scoring.scale is not None:
        return scoring.scale, "option"
    if recorded in map(str, SCALES):
        return int(recorded), "provenance"
    return DEFAULT_SCALE, "default"


def score(
    result: Source, reference: Source, scoring: Scoring, progress: Progress = silent
) -> Scores:
    check_same_shape(result.shape, result.name, reference)
    low, high = _band_ranges(reference)
    dead = _dead_bands(result, low, high)
    low[dead], high[dead] = np.inf, -np.inf
    peak = scoring.peak or float(high.max())
    unit = peak if peak > 0 else 1.0
    centre = np.nan_to_num(low / unit, posinf=0) + np.nan_to_num(high / unit, neginf=0)
    sums = _accumulate(result, reference, unit, centre, dead, progress)
    if not sums.count.any():
        raise HsisrError(
            f"No value is valid in both {result.name} and {reference.name}; check their no-data."
        )
    scale, scale_from = _scale(result, scoring)
    with np.errstate(divide="ignore", invalid="ignore"):
        mse, mean_u, mean_d = sums.dd / sums.count, sums.u / sums.count, sums.d / sums.count
        var_u, var_d = sums.uu / sums.count - mean_u**2, mse - mean_d**2
        both, apart = var_u + var_d, 2 * (sums.ud / sums.count - mean_u * mean_d)
        varied = (high > low) & (both - np.abs(apart) > 1e-6 * both)
        cc = np.where(varied, (var_u - var_d) / np.sqrt(both**2 - apart**2), np.nan).clip(-1, 1)
        level = (mean_u + centre - mean_d) / 2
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
        )

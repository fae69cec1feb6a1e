"""The sums behind all seven metrics, for one tile.

The errors come from the difference d of the result x and the reference y, so that float32 loses
nothing where the two nearly agree. CC and SAM come from x and y, and hold for any two units.
"""

from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from hsisr.core.window import Window
from hsisr.sensor.resample import separable

SSIM_REACH = 5
SSIM_SIGMA = 1.5
C1, C2 = 0.01**2, 0.03**2


@dataclass
class Sums:
    """Per band, over the valid pixels, in units of the peak."""

    count: np.ndarray
    x: np.ndarray
    y: np.ndarray
    """These two are means, not sums."""
    xx: np.ndarray
    yy: np.ndarray
    xy: np.ndarray
    """These three count from the means."""
    dd: np.ndarray
    absolute: np.ndarray
    ssim: np.ndarray
    ssim_count: np.ndarray
    angle: np.ndarray
    angle_count: np.ndarray

    def __add__(self, other: "Sums") -> "Sums":
        total = Sums(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))
        share, dx, dy = other.count / np.maximum(total.count, 1), other.x - self.x, other.y - self.y
        total.x, total.y, weight = self.x + share * dx, self.y + share * dy, share * self.count
        total.xx += weight * dx * dx
        total.yy += weight * dy * dy
        total.xy += weight * dx * dy
        return total


def spectral_angles(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The angles between spectra in degrees, and NaN where either is all zero."""
    xx, yy = np.vecdot(x, x), np.vecdot(y, y)
    with np.errstate(divide="ignore", invalid="ignore"):
        chord = x * (np.sqrt(yy) / np.sqrt(xx))[..., None]
        chord -= y
        sines = np.sqrt(np.vecdot(chord, chord) / yy).astype(float) / 2
    return np.where((xx > 0) & (yy > 0), np.degrees(2 * np.arcsin(sines.clip(0, 1))), np.nan)


@lru_cache(maxsize=64)
def _gaussian(size: int) -> np.ndarray:
    """A matrix that applies SSIM's window at every position where it fits wholly."""
    distance = np.arange(size) - np.arange(SSIM_REACH, size - SSIM_REACH)[:, None]
    weights = np.exp(-0.5 * (distance / SSIM_SIGMA) ** 2) * (np.abs(distance) <= SSIM_REACH)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _total(values: np.ndarray) -> np.ndarray:
    return (np.ones(values.shape[1], values.dtype) @ values).sum(0, dtype=float)


def _ssim(
    u: np.ndarray, d: np.ndarray, uu: np.ndarray, dd: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """Wang et al.'s SSIM map, from the sum u less its `centre`, the difference d, and squares.

    4 cov(x, y) = var u - var d, and 2 (var x + var y) = var u + var d.
    """
    down, across = _gaussian(u.shape[0]), _gaussian(u.shape[1])
    mean_u, mean_d, spread_u, spread_d = (separable(a, down, across) for a in (u, d, uu, dd))
    spread_u -= np.square(mean_u)
    spread_u += 2 * C2
    spread_d -= np.square(mean_d, out=mean_d)
    mean_u += centre
    np.square(mean_u, out=mean_u)
    mean_u += 2 * C1
    similarity = mean_u - mean_d
    mean_u += mean_d
    similarity *= np.subtract(spread_u, spread_d, out=mean_d)
    spread_u += spread_d
    mean_u *= spread_u
    similarity /= mean_u
    return similarity


def tile_sums(
    x: np.ndarray, y: np.ndarray, gaps: np.ndarray | None, inner: Window, peak: float
) -> Sums:
    """The sums for `inner`, whose SSIM windows x and y cover. It changes both; gaps are zero."""
    here, bands, d = inner.slices, x.shape[2], x - y
    for values in (x, y, d):
        values /= peak
    angles = spectral_angles(x[here], y[here])
    count = np.full(bands, inner.area) if gaps is None else (~gaps[here]).sum((0, 1))
    means = np.array([_total(v[here]) / np.maximum(count, 1) for v in (x, y)], x.dtype)
    for values, mean in zip((x, y), means, strict=True):
        values -= mean
        if gaps is not None:
            values[gaps] = 0
    u, dd = x + y, np.square(d)
    ssim, ssim_count = np.zeros(bands), np.zeros(bands)
    if min(u.shape[:2]) > 2 * SSIM_REACH:
        similarity = _ssim(u, d, np.square(u), dd, means.sum(0))
        ssim_count += similarity[..., 0].size
        if gaps is not None:
            near = separable(gaps.astype(np.float32), _gaussian(len(u)), _gaussian(u.shape[1])) > 0
            similarity[near] = 0
            ssim_count -= near.sum((0, 1))
        ssim = _total(similarity)
    x, y = x[here], y[here]
    rest_x, rest_y = (_total(values) / np.maximum(count, 1) for values in (x, y))
    return Sums(
        count=count,
        x=means[0] + rest_x,
        y=means[1] + rest_y,
        xx=_total(x * x) - count * rest_x**2,
        yy=_total(y * y) - count * rest_y**2,
        xy=_total(x * y) - count * rest_x * rest_y,
        dd=_total(dd[here]),
        absolute=_total(np.abs(d[here])),
        ssim=ssim,
        ssim_count=ssim_count,
        angle=np.nansum(angles),
        angle_count=np.array(np.isfinite(angles).sum()),
    )

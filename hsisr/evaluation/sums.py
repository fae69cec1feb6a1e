"""The sums behind all seven metrics, for one tile.

Everything is derived from the sum u and the difference d of the result and the reference. The
difference is small, so float32 loses nothing where the two nearly agree.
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
    """Per band, over the valid pixels, in units of the peak. u is counted from `centre`."""

    count: np.ndarray
    u: np.ndarray
    d: np.ndarray
    uu: np.ndarray
    dd: np.ndarray
    ud: np.ndarray
    absolute: np.ndarray
    ssim: np.ndarray
    ssim_count: np.ndarray
    angle: np.ndarray
    angle_count: np.ndarray

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def spectral_angles(u: np.ndarray, d: np.ndarray) -> np.ndarray:
    """In degrees, and NaN where either spectrum is all zero."""
    uu, dd, ud = (np.vecdot(a, b).astype(float) for a, b in ((u, u), (d, d), (u, d)))
    angles = np.degrees(np.arctan2(2 * np.sqrt(np.maximum(uu * dd - ud**2, 0)), uu - dd))
    return np.where(uu + dd > 2 * np.abs(ud), angles, np.nan)


@lru_cache(maxsize=64)
def _gaussian(size: int) -> np.ndarray:
    """The window at every position where it fits wholly."""
    distance = np.arange(size) - np.arange(SSIM_REACH, size - SSIM_REACH)[:, None]
    weights = np.exp(-0.5 * (distance / SSIM_SIGMA) ** 2) * (np.abs(distance) <= SSIM_REACH)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _total(values: np.ndarray) -> np.ndarray:
    return (np.ones(values.shape[1], values.dtype) @ values).sum(0, dtype=float)


def _ssim(
    u: np.ndarray, d: np.ndarray, uu: np.ndarray, dd: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """Wang et al.'s map: 4 cov(x, y) = var u - var d, and 2 (var x + var y) = var u + var d."""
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
    u: np.ndarray, d: np.ndarray, gaps: np.ndarray | None, inner: Window, centre: np.ndarray
) -> Sums:
    """For `inner`, whose SSIM windows the arrays cover. u and d are zero in gaps; u is changed."""
    here, bands = inner.slices, u.shape[2]
    angles = spectral_angles(u[here], d[here])
    count = np.full(bands, inner.area) if gaps is None else (~gaps[here]).sum((0, 1))
    local = (_total(u[here]) / np.maximum(count, 1)).astype(u.dtype)
    u -= local
    if gaps is not None:
        u[gaps] = 0
    uu, dd = np.square(u), np.square(d)
    ssim, ssim_count = np.zeros(bands), np.zeros(bands)
    if min(u.shape[:2]) > 2 * SSIM_REACH:
        similarity = _ssim(u, d, uu, dd, local)
        ssim_count += similarity[..., 0].size
        if gaps is not None:
            near = separable(gaps.astype(np.float32), _gaussian(len(u)), _gaussian(u.shape[1])) > 0
            similarity[near] = 0
            ssim_count -= near.sum((0, 1))
        ssim = _total(similarity)
    shift, sum_u, sum_d = local - centre, _total(u[here]), _total(d[here])
    return Sums(
        count=count,
        u=sum_u + count * shift,
        d=sum_d,
        uu=_total(uu[here]) + 2 * shift * sum_u + count * shift**2,
        dd=_total(dd[here]),
        ud=_total(u[here] * d[here]) + shift * sum_d,
        absolute=_total(np.abs(d[here])),
        ssim=ssim,
        ssim_count=ssim_count,
        angle=np.nansum(angles),
        angle_count=np.isfinite(angles).sum(),
    )

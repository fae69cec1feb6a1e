"""Where the guide shows each place of the cube, and the guide moved accordingly."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.defects import fill, without_gaps
from hsisr.model.guide.grids import highest_nearby

LANCZOS_REACH = 6
SIDE_PER_DEGREE = 96
HIGHEST_DEGREE = 5

GuideReader = Callable[[Window], Tensor]
"""Gives any window of the guide on the fine grid, even past the cube's edges; NaN is a gap."""


@dataclass(frozen=True)
class Warp:
    """A smooth field of shifts, in coarse pixels: a sum of products of Chebyshev polynomials."""

    bounds: Window
    scale: int
    terms: Tensor
    """(2, degrees, degrees), for the shift down and across. The first term is a plain shift."""

    @classmethod
    def none(cls, bounds: Window, scale: int) -> "Warp":
        """No shift yet. The larger the scene, the more the shift may come to vary."""
        degree = min(1 + max(bounds.rows, bounds.columns) // SIDE_PER_DEGREE, HIGHEST_DEGREE)
        return cls(bounds, scale, torch.zeros(2, degree + 1, degree + 1, dtype=torch.double))

    def polynomials(self, window: Window, scale: int = 1) -> tuple[Tensor, Tensor]:
        """(rows, degrees) and (columns, degrees), at the pixels of a coarse window so enlarged."""

        def along(start: int, count: int, side: int) -> Tensor:
            places = start + (torch.arange(count * scale, dtype=torch.double) + 0.5) / scale
            angles = (2 * places / side - 1).clamp(-1, 1).acos()
            return (angles[:, None] * torch.arange(self.terms.shape[1])).cos()

        return (
            along(window.row, window.rows, self.bounds.rows),
            along(window.column, window.columns, self.bounds.columns),
        )

    def shifts(self, window: Window, scale: int = 1) -> Tensor:
        """(2, rows, columns), likewise."""
        down, across = self.polynomials(window, scale)
        return (down @ self.terms).float() @ across.T.float()


def reader_of(guide: Tensor) -> GuideReader:
    """Reads a whole guide that is in memory."""
    bounds = Window(0, 0, *guide.shape[1:3])

    def read(window: Window) -> Tensor:
        values = guide.new_full((1, window.rows, window.columns, guide.shape[3]), math.nan)
        if (part := window.clipped(bounds)).area:
            values[:, *part.within(window).slices] = guide[:, *part.slices]
        return values

    return read


def _doubled(planes: Tensor) -> Tensor:
    """(N, C, H, W) with Lanczos's values between its own. It loses LANCZOS_REACH on each side."""
    distances = torch.arange(-LANCZOS_REACH, LANCZOS_REACH) + 0.5
    taps = distances.sinc() * (distances / LANCZOS_REACH).sinc()
    for axis in (3, 2):
        count = planes.shape[axis] - 2 * LANCZOS_REACH
        own = planes.narrow(axis, LANCZOS_REACH, count)
        between = torch.zeros_like(own)
        for start, tap in enumerate((taps / taps.sum()).tolist(), 1):
            between.add_(planes.narrow(axis, start, count), alpha=tap)
        planes = torch.stack([own, between], axis + 1).flatten(axis, axis + 1)
    return planes


class Sheet:
    """The part of the guide that a window of the cube needs, ready to be moved by any small amount.

    It is moved at twice its resolution, since cubic interpolation alone would soften it. Gaps are
    filled from their rims, so that a sliver which a shift leaves uncovered still has a guide.
    """

    def __init__(self, read: GuideReader, warp: Warp, window: Window, slack: int = 0) -> None:
        shifts, scale = warp.shifts(window).flatten(1), warp.scale
        low, high = (
            (shifts.amin(1) - slack).floor().tolist(),
            (shifts.amax(1) + slack).ceil().tolist(),
        )
        rings = max(2 * scale, LANCZOS_REACH + 2)
        margin, fine = rings + LANCZOS_REACH + 2, window.scaled(scale)
        top, left = (int(start) * scale - margin for start in low)
        more = [
            int(last - first) * scale + 2 * margin for first, last in zip(low, high, strict=True)
        ]
        outer = Window(
            fine.row + top, fine.column + left, fine.rows + more[0], fine.columns + more[1]
        )
        values, gaps = without_gaps(read(outer), None)
        self.window, self.corner, self.known = window, (top, left), None
        if gaps is not None:
            present = (~gaps).all(3, keepdim=True).to(values)
            self.known = torch.cat([present, highest_nearby(present, math.ceil(scale / 2))], 3)
            fill(values, gaps, rings)
        self.values = values

    def moved(self, warp: Warp) -> tuple[Tensor, Tensor]:
        """The window's fine pixels, and two shares of each: what is real, and real or close by."""
        shifts = (warp.shifts(self.window, warp.scale) * warp.scale).to(self.values)
        rows = shifts[0] + (torch.arange(shifts.shape[1]).to(shifts) - self.corner[0])[:, None]
        columns = shifts[1] + (torch.arange(shifts.shape[2]).to(shifts) - self.corner[1])
        places = torch.stack([columns, rows], 2)[None]

        def sample(planes: Tensor, at: Tensor, mode: str) -> Tensor:
            grid = at * (2 / (at.new_tensor(planes.shape[:1:-1]) - 1)) - 1
            return functional.grid_sample(planes, grid, mode, "border", True).movedim(1, 3)

        doubled = _doubled(self.values.movedim(3, 1).contiguous())
        values = sample(doubled, 2 * (places - LANCZOS_REACH), "bicubic")
        if self.known is None:
            return values, values.new_ones(1, 1, 1, 2).expand(*values.shape[:3], 2)
        return values, sample(self.known.movedim(3, 1), places, "bilinear")

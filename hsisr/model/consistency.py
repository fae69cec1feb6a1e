"""With a named blur: the smooth correction after which reducing the result gives the input."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.basis import NEGLIGIBLE, eigenpairs
from hsisr.model.filters import separable
from hsisr.model.statistics import SceneStatistics
from hsisr.model.synthesis import Synthesis
from hsisr.sensor.blur import CUBIC_REACH, Blur
from hsisr.sensor.resample import inverse_taps, reduction, restoration, restoring_reach, round_trip

FINE_TILE = 192
COARSE_TILE = 32
RANK = 24
"""Of many bands, the detail is reduced in only so many spectral directions."""

Operator = Callable[[int, int, Blur], np.ndarray]
Each = Callable[[Callable[[Window], None], Iterable[Window]], None]
"""Runs a task on each of some windows, in any order or side by side."""


def in_turn(task: Callable[[Window], None], windows: Iterable[Window]) -> None:
    for window in windows:
        task(window)


class Consistency:
    def __init__(self, statistics: SceneStatistics, scale: int) -> None:
        self.scale, self.axes = scale, [blur.axes for blur in statistics.blurs]
        taps = [[inverse_taps(scale, axis) for axis in axes] for axes in self.axes]
        self.radius = max(restoring_reach(scale, blur) for blur in statistics.blurs)
        self.reach = max(blur.reach for blur in statistics.blurs)
        self.margin = CUBIC_REACH + self.radius + self.reach
        """How far around a window the detail must be known."""

        # A Wiener filter across the bands, for spectra divided by their noise.
        noise, covariance = (x.cpu().double() for x in statistics.basis[2:])
        deviation = (noise + NEGLIGIBLE**2).sqrt()[:, None]
        strengths, vectors = eigenpairs(covariance / deviation / deviation.mT)
        growth = torch.tensor(
            [[np.square(down).sum() * np.square(across).sum()] for down, across in taps]
        )
        signal = (strengths - 1).clamp_min(0)
        gains = (signal / (signal + growth))[:, None]
        self.deviation, self.wiener, self.growth = (
            x.to(statistics.basis.noise)
            for x in (deviation, (vectors * gains) @ vectors.mT, growth[..., None])
        )
        self.noisy, self.directions = bool(noise.any()), None
        if noise.shape[1] > 2 * RANK:
            self.directions = eigenpairs(covariance)[1][..., -RANK:].to(self.wiener)

    def corrected(self, synthesis: Synthesis, window: Window, values: int, each: Each) -> Synthesis:
        """The synthesis with the correction, which is valid for the given window."""
        bounds, spectra = synthesis.coarse.bounds, synthesis.coarse.spectra
        residual, base = torch.empty_like(spectra), torch.empty_like(spectra)

        if (directions := self.directions) is not None:
            few = (spectra.flatten(1, 2) @ directions).unflatten(1, spectra.shape[1:3])
            leading = synthesis.of_other_bands(bounds, few, directions)

        def measure(tile: Window) -> None:
            own = spectra[:, *tile.slices]
            if directions is None:
                missed = own - self._reduced(synthesis, tile, values)
            else:
                plain = self._reduced_bicubic(spectra, tile)
                detail = self._reduced(leading, tile, values) - plain @ directions[:, None]
                missed = own - plain - detail @ directions.mT[:, None]
            if (held := synthesis.coarse.held) is not None:
                missed = missed.masked_fill(held[:, *tile.slices], 0)
            residual[:, *tile.slices] = self._without_noise(missed) if self.noisy else missed

        def solve(tile: Window) -> None:
            context = tile.grown(self.radius, bounds)
            part = residual[:, *context.slices]
            correction = self._applied(restoration, part, context, tile)
            base[:, *tile.slices] = correction.add_(spectra[:, *tile.slices])

        needed = window.grown(CUBIC_REACH, bounds)
        each(measure, needed.grown(self.radius, bounds).even_tiles(FINE_TILE // self.scale))
        each(solve, needed.even_tiles(COARSE_TILE))
        return replace(synthesis, base=base)

    def _applied(self, operator: Operator, images: Tensor, context: Window, tile: Window) -> Tensor:
        """A tile of (N, H, W, bands) over a context, under the operator of each scene's blur."""
        sides, parts = (context.rows, context.columns), tile.within(context).slices
        down, across = (
            np.stack([operator(sides[i], self.scale, axes[i])[parts[i]] for axes in self.axes])
            for i in (0, 1)
        )
        return separable(images, down, across)

    def _reduced(self, synthesis: Synthesis, tile: Window, values: int) -> Tensor:
        """A tile of the result, under the blur."""
        spectra, scale = synthesis.coarse.spectra, self.scale
        context = tile.grown(self.reach, synthesis.coarse.bounds)
        sides = context.rows, context.columns
        fine = spectra.new_empty(len(spectra), sides[0], scale, sides[1], scale, spectra.shape[3])
        for batch in synthesis.batches(context, values):
            for chunk, made in synthesis.chunks(batch, values):
                fine.transpose(2, 3)[:, *chunk.within(context).slices] = made
        return self._applied(reduction, fine.flatten(3, 4).flatten(1, 2), context, tile)

    def _reduced_bicubic(self, spectra: Tensor, tile: Window) -> Tensor:
        """The same of plain interpolation, which needs no fine pixels."""
        context = tile.grown(self.reach + CUBIC_REACH, Window(0, 0, *spectra.shape[1:3]))
        return self._applied(round_trip, spectra[:, *context.slices], context, tile)

    def _without_noise(self, residual: Tensor) -> Tensor:
        """The part of a residual that is not the input's noise."""
        whitened = residual.flatten(1, 2) / self.deviation
        signal = whitened @ self.wiener
        # Outside the scene's usual spectra, only what stands clear of the noise is signal.
        rest = whitened - signal
        clear = (rest.square().mean(2, keepdim=True) - 1).clamp(0, 1 / NEGLIGIBLE**2)
        return ((signal + clear / (clear + self.growth) * rest) * self.deviation).view_as(residual)

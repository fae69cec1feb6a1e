"""With a known blur: the smooth correction after which reducing the result gives the input."""

import numpy as np
import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.basis import Basis
from hsisr.runtime.inference import Detail
from hsisr.runtime.strip import Strip
from hsisr.runtime.synthesis import Synthesis
from hsisr.runtime.threads import Each
from hsisr.sensor.resample import CUBIC_REACH, Blur, inverse_taps, reduce, restoration, separable

FINE_TILE = 128
COARSE_TILE = 64


class Consistency:
    def __init__(self, blur: Blur, synthesis: Synthesis, basis: Basis) -> None:
        self.blur, self.synthesis, self.scale = blur, synthesis, synthesis.scale
        self.radius = len(inverse_taps(self.scale, blur)) // 2
        self.margin = CUBIC_REACH + self.radius + blur.reach
        """How far around a window the detail must be known."""
        self.deviation, self.wiener = basis.signal_filter()
        self.noisy = bool(basis.noise.any())

    def correction(self, strip: Strip, detail: Detail | None, window: Window, each: Each) -> Tensor:
        """In the strip's shape, and right wherever the window's enlargement reads it."""
        outer = strip.window
        residual, correction = (np.zeros(strip.spectra.shape, np.float32) for _ in range(2))

        def measure(tile: Window) -> None:
            residual[tile.within(outer).slices] = self._residual(strip, detail, tile)

        def solve(tile: Window) -> None:
            context = tile.grown(self.radius, outer)
            down, across = (
                restoration(side, self.scale, self.blur)[part]
                for side, part in zip(
                    (context.rows, context.columns), tile.within(context).slices, strict=True
                )
            )
            part = residual[context.within(outer).slices]
            correction[tile.within(outer).slices] = separable(part, down, across)

        needed = window.grown(CUBIC_REACH, outer)
        each(measure, needed.grown(self.radius, outer).even_tiles(FINE_TILE // self.scale))
        each(solve, needed.even_tiles(COARSE_TILE))
        return torch.from_numpy(correction).to(strip.spectra.device)

    def _residual(self, strip: Strip, detail: Detail | None, tile: Window) -> np.ndarray:
        """The input less the reduced result, as far as that is not the input's noise."""
        context, scale = tile.grown(self.blur.reach, strip.window), self.scale
        fine = torch.empty(context.rows, scale, context.columns, scale, strip.spectra.shape[2])
        for chunk, values in self.synthesis(strip, detail, context):
            fine.transpose(1, 2)[chunk.within(context).slices] = values
        reduced = reduce(fine.flatten(2, 3).flatten(0, 1).numpy(), scale, self.blur)
        here = tile.within(strip.window).slices
        residual = strip.spectra[here].cpu() - torch.from_numpy(
            reduced[tile.within(context).slices]
        )
        if strip.held is not None:
            residual *= torch.from_numpy(~strip.held[here])
        if not self.noisy:
            return residual.numpy()
        whitened = residual / self.deviation
        signal = whitened @ self.wiener
        # Outside the scene's usual spectra, only what stands clear of the noise is signal.
        rest = whitened - signal
        share = (1 - 1 / rest.square().mean(2, keepdim=True)).clamp_min(0)
        return ((signal + share * rest) * self.deviation).numpy()

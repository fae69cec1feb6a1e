"""Puts fine spectra into an output's unit, type and memory order, with the gaps back in place."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hsisr.core.encoding import Encoding
from hsisr.core.window import Window
from hsisr.model.statistics import SceneStatistics
from hsisr.runtime.inference import Detail
from hsisr.runtime.strip import Strip
from hsisr.runtime.synthesis import Synthesis

WIDE_TYPES = {4: torch.int32, 8: torch.int64}


@dataclass
class Renderer:
    synthesis: Synthesis
    statistics: SceneStatistics
    encoding: Encoding
    strip: Strip
    detail: Detail | None
    correction: Tensor | None

    def __post_init__(self) -> None:
        device = self.synthesis.device
        self.device = torch.device("cpu") if device.type == "mps" else device  # It lacks float64.

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(self.encoding.work, order="C")).to(self.device)

    def fill(self, values: np.ndarray, block: Window, layout: str) -> None:
        """`values` is (fine rows, fine columns, bands), stored in the given layout.

        Unless the bands are last, storing means transposing, whose cost is by the element. So the
        fine pixels along a coarse one are made side by side, and moved as one wide element.
        """
        scale = self.synthesis.scale
        target = torch.from_numpy(values).unflatten(1, (-1, scale)).unflatten(0, (-1, scale))
        target = target.transpose(1, 2)
        scaling: list[Tensor] = []
        fastest = layout[-1] if scale > 2 and values.shape[2] > 1 else "b"  # At x2, BLAS suffers.
        for chunk, fine in self.synthesis(self.strip, self.detail, block, self.correction, fastest):
            fine = fine.to(self.device).to(getattr(torch, self.encoding.work.name))
            scaling = scaling or [
                torch.empty_like(fine[0, 0]).copy_(self._tensor(vector))
                for vector in (self.statistics.level, self.statistics.unit)
            ]
            self.encoding.limit(torch.addcmul(scaling[0], fine, scaling[1], out=fine), torch)
            pair = [target[chunk.within(block).slices], self._held(chunk, fine).to(target.dtype)]
            if fastest != "b":
                wide = WIDE_TYPES[min(scale * values.itemsize, max(WIDE_TYPES))]
                pair = [part.movedim("rc".index(fastest) + 2, -1).view(wide) for part in pair]
            pair[0].copy_(pair[1])

    def _held(self, chunk: Window, fine: Tensor) -> Tensor:
        """With the gaps and the hot values put back."""
        strip, here = self.strip, chunk.within(self.strip.window).slices
        if strip.held is None or not (held := strip.held[here]).any():
            return fine
        gaps = None if strip.gaps is None else strip.gaps[here]
        marks = np.where(held, self.encoding.encode(strip.stored[here], gaps), 0)
        marked, kept = (self._tensor(values)[:, :, None, None] for values in (marks, ~held))
        return torch.addcmul(marked, fine, kept, out=fine)

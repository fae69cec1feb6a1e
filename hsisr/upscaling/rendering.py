"""Puts fine spectra into an output's unit, type and memory order, with the gaps back in place."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hsisr.encoding import Encoding
from hsisr.upscaling.inference import Detail
from hsisr.upscaling.panel import Panel
from hsisr.upscaling.survey import Survey
from hsisr.upscaling.synthesis import Synthesis
from hsisr.window import Window


@dataclass
class Renderer:
    synthesis: Synthesis
    survey: Survey
    encoding: Encoding
    panel: Panel
    detail: Detail | None
    correction: Tensor | None

    def __post_init__(self) -> None:
        device = self.synthesis.device
        self.device = torch.device("cpu") if device.type == "mps" else device  # It lacks float64.
        self.level, self.unit = self._tensor(self.survey.level), self._tensor(self.survey.unit)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(self.encoding.work, order="C")).to(self.device)

    def fill(self, values: np.ndarray, block: Window) -> None:
        """`values` is (fine rows, fine columns, bands), in any memory order."""
        split = (-1, self.synthesis.scale)
        target = torch.from_numpy(values).unflatten(1, split).unflatten(0, split).transpose(1, 2)
        for chunk, fine in self.synthesis(self.panel, self.detail, block, self.correction):
            target[chunk.within(block).slices] = self._stored(chunk, fine).to(target.dtype)

    def _stored(self, chunk: Window, fine: Tensor) -> Tensor:
        fine = fine.to(self.device).to(self.level.dtype)
        self.encoding.limit(torch.addcmul(self.level, fine, self.unit, out=fine), torch)
        panel, here = self.panel, chunk.within(self.panel.window).slices
        if panel.held is None or not (held := panel.held[here]).any():
            return fine
        gaps = None if panel.gaps is None else panel.gaps[here]
        marks = np.where(held, self.encoding.encode(panel.stored[here], gaps), 0)
        marked, kept = (self._tensor(values)[:, :, None, None] for values in (marks, ~held))
        return torch.addcmul(marked, fine, kept, out=fine)

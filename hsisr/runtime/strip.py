"""A strip of the scene on the device, from its stored values to its encoded result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hsisr.core.encoding import Encoding
from hsisr.core.window import Window
from hsisr.model.defects import some
from hsisr.model.guide.addition import Addition
from hsisr.model.module import Interpolation, Restriction
from hsisr.model.synthesis import Synthesis

WIDE_TYPES = {4: torch.int32, 8: torch.int64}


def pinned_like(values: np.ndarray) -> np.ndarray:
    """An empty array of that shape and order, which a GPU fills several times as fast."""
    return torch.empty_like(torch.from_numpy(values), pin_memory=True).numpy()


@dataclass(frozen=True)
class Strip:
    model: Interpolation
    window: Window
    """Where in the scene the synthesis's coarse values lie."""
    synthesis: Synthesis
    gaps: Tensor | None
    labels: np.ndarray
    """(rows, columns, count): the bands of labels, which are only repeated."""
    encoding: Encoding
    addition: Addition | None

    def fill(self, values: np.ndarray, block: Window, layout: str, chunk_values: int) -> None:
        """Put a block's result into (fine rows, fine columns, bands), stored in the given layout.

        Unless the bands are last, storing means transposing, whose cost is by the element. So the
        fine pixels along a coarse one are made side by side, and moved as one wide element.
        """
        scale, block, host = self.model.scale, block.within(self.window), torch.from_numpy(values)
        wide = WIDE_TYPES.get(math.gcd(scale * values.itemsize, max(WIDE_TYPES)))
        # At x2, BLAS suffers more than the copy gains.
        planar = bool(wide) and layout[-1] != "b" and scale > 2 and values.shape[2] > 1
        # A GPU arranges the block itself, and sends it in one piece.
        device = self.synthesis.coarse.stored.device
        if planar and layout[-1] == "r":  # Whole planes are turned faster than a chunk's few rows.
            whole = host.new_empty(host.movedim(2, 0).shape, device=device).movedim(0, 2)
        else:
            whole = host if device == host.device else torch.empty_like(host, device=device)
        target = whole.unflatten(1, (-1, scale)).unflatten(0, (-1, scale)).transpose(1, 2)
        encoding, near_fill = self.encoding, False

        def restricted(window: Window, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
            """The limits, within the output's range, and at gaps set to what those become."""
            nonlocal near_fill
            gaps, (least, most) = self._gaps(window), encoding.valid_range
            valid = low if gaps is None else low.masked_fill(gaps, math.inf)
            near_fill = float(valid.min()) <= max(encoding.inner_fills, default=-math.inf) + 1
            if gaps is None:
                return low.clamp_(least, most), high.clamp_(least, most)
            marks = low if encoding.marker is None else low.new_tensor(encoding.marker)
            low, high = (marks.where(gaps, bound.clamp(least, most)) for bound in (low, high))
            return low, high

        for chunk, fine in self._chunks(block, chunk_values, planar, restricted):
            encoding.round(fine, torch)
            if near_fill:
                gaps = self._gaps(chunk)
                encoding.avoid_fills(fine, None if gaps is None else gaps[:, :, :, None, None])
            pair = [target[chunk.within(block).slices], fine[0].to(target.dtype)]
            if wide and planar:
                pair = [part.movedim(3, -1) for part in pair]
                if pair[1].shape[-1] < scale:
                    pair[1] = pair[1].repeat_interleave(scale, -1)
                pair = [part.view(wide) for part in pair]
            pair[0].copy_(pair[1])
        host.copy_(whole)
        if encoding.labels:
            values[..., encoding.labels] = (
                self.labels[block.slices].repeat(scale, 0).repeat(scale, 1)
            )

    def _chunks(
        self, block: Window, values: int, planar: bool, restrict: Restriction
    ) -> Iterator[tuple[Window, Tensor]]:
        """As the model renders them. An empty end of the block has one value for each pixel."""
        coarse = self.synthesis.coarse
        used = coarse.occupied(block)
        right = used.column + used.columns
        for end in (
            replace(block, columns=used.column - block.column),
            replace(block, column=right, columns=block.column + block.columns - right),
        ):
            for run in end.runs(values // coarse.stored.shape[3]) if end.area else ():
                stored = coarse.stored[:, *run.slices]
                yield run, restrict(run, stored.clone(), stored.clone())[0][:, :, :, None, None]
        if used.area:
            synthesis, addition = self.synthesis, self.addition
            yield from self.model.render(synthesis, used, values, planar, restrict, addition)

    def _gaps(self, window: Window) -> Tensor | None:
        gaps = None if self.gaps is None else self.gaps[:, *window.slices]
        return gaps if gaps is not None and some(gaps) else None

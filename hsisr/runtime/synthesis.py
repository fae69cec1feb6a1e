"""Makes fine spectra from coarse ones and the network's detail.

The detail comes as a few components. How each band follows them is found by ridge regression on
the 5x5 coarse pixels around, drawn towards the scene's own basis, so a material that the basis
lacks is sharpened along its own spectrum. The regression and the bicubic kernel are both linear
in those 25 spectra: a coarse pixel's fine spectra are one small matrix product.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.basis import Basis
from hsisr.runtime.inference import Detail
from hsisr.runtime.strip import Strip
from hsisr.sensor.resample import CUBIC_REACH, enlargement_taps, mirror

OFFSETS = np.arange(-CUBIC_REACH, CUBIC_REACH + 1)
NEIGHBOURS = len(OFFSETS) ** 2
NEIGHBOUR_SIGMA = 1.2
RELATIVE_RIDGE = 0.003
ABSOLUTE_RIDGE = 0.003
NOISE_RIDGE = 6.0
"""The noisier the bands, the more a regression on 25 pixels must lean on the basis."""
CPU_VALUES = 2**19
GPU_VALUES = 2**26
"""Fine values made at a time. On a CPU they should stay in the cache until they are stored."""


def _gathered(image: Tensor, index: Tensor) -> Tensor:
    """(pixels, 25, channels). Along a row, the pixels' neighbourhoods overlap in memory."""
    columns = image.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, (len(index), -1))
    return columns.unfold(1, NEIGHBOURS, len(OFFSETS)).mT.flatten(0, 1)


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """BLAS takes a whole batch at once only if the result is contiguous."""
    if total.is_contiguous():
        total.baddbmm_(left, right)
    else:
        total.mT.baddbmm_(right.mT, left.mT)


def _inverse(work: Tensor) -> Tensor:
    """Of positive definite (K, K, pixels), in place, by Gauss-Jordan elimination."""
    for k in range(len(work)):
        pivot, column = 1 / work[k, k], work[:, k].clone()
        work[:, k] = 0
        work[k, k] = 1
        work[k] *= pivot
        column[k] = 0
        work -= column[:, None] * work[k]
    return work


class Synthesis:
    def __init__(self, scale: int, basis: Basis, raw: bool, device: torch.device) -> None:
        taps = enlargement_taps(scale)
        near = np.exp(-0.5 * (OFFSETS / NEIGHBOUR_SIGMA) ** 2)
        self.scale, self.raw, self.device = scale, raw, device
        cubic = np.einsum("ir,jc->ijcr", taps, taps).reshape(scale**2, NEIGHBOURS)
        self.cubic = torch.tensor(cubic, dtype=torch.float, device=device)
        self.nearness = torch.tensor(
            np.kron(near, near) / near.sum() ** 2, dtype=torch.float, device=device
        )
        self.least_ridge = ABSOLUTE_RIDGE + NOISE_RIDGE * float(basis.noise.mean())
        self.prior = basis.synthesis.to(device).contiguous()

    def __call__(
        self,
        strip: Strip,
        detail: Detail | None,
        window: Window,
        correction: Tensor | None = None,
        fastest: str = "b",
    ) -> Iterator[tuple[Window, Tensor]]:
        """The window in chunks, each (rows, columns, scale, scale, bands), normalised.

        `correction` has the strip's shape, and is enlarged and added. `fastest` says which of a
        coarse pixel's axes is contiguous in memory: its bands, its columns or its rows.
        """
        values = CPU_VALUES if self.device.type == "cpu" else GPU_VALUES
        values //= max(self.scale**2, NEIGHBOURS // 2)
        order = torch.arange(self.scale**2, device=self.device).view(self.scale, -1).T.flatten()
        for batch in window.runs(4 * values // NEIGHBOURS):
            index, cubic = self._neighbours(strip, batch), self.cubic
            weights, added = cubic.expand(batch.rows, batch.columns, -1, -1), None
            if detail is not None:
                added = detail.values[batch.within(detail.window).slices]
                if not self.raw:
                    weights, added = self._regress(strip.components, index, added)
            if fastest == "r":
                cubic, weights = cubic[order], weights[:, :, order]
                added = None if added is None else added[:, :, order]
            for chunk in batch.runs(values // self.prior.shape[1]):
                here = down, across = chunk.within(batch).slices
                near = index[down, across.start : across.stop + 2 * CUBIC_REACH]
                mix, around = weights[here].flatten(0, 1), _gathered(strip.spectra, near)
                fine = mix @ around if fastest == "b" else (around.mT @ mix.mT).mT
                if added is not None:
                    self._add(fine, added[here].flatten(0, 1))
                if correction is not None:
                    _add_product(
                        fine, cubic.expand(chunk.area, -1, -1), _gathered(correction, near)
                    )
                fine = fine.view(chunk.rows, chunk.columns, self.scale, self.scale, -1)
                yield chunk, fine.transpose(2, 3) if fastest == "r" else fine

    def _add(self, fine: Tensor, added: Tensor) -> None:
        if self.raw:
            fine += added
        elif fine.is_contiguous():
            fine.flatten(0, 1).addmm_(added.flatten(0, 1), self.prior)
        else:
            _add_product(fine, added, self.prior.expand(len(fine), -1, -1))

    def _neighbours(self, strip: Strip, window: Window) -> Tensor:
        """(rows, columns + 4, 5): the short columns around each row, mirrored at the edges."""
        local, outer = window.within(strip.window), strip.window
        rows = mirror(local.row + np.arange(local.rows)[:, None, None] + OFFSETS, outer.rows)
        columns = np.arange(-CUBIC_REACH, local.columns + CUBIC_REACH)[:, None] + local.column
        index = rows * outer.columns + mirror(columns, outer.columns)
        return torch.from_numpy(index).to(self.device)

    def _regress(self, components: Tensor, index: Tensor, added: Tensor) -> tuple[Tensor, Tensor]:
        """The neighbours' weights, bicubic included, and the detail that the basis must carry.

        With Z the centred neighbours, W their nearness, C = Z'WZ and G the prior, the ridge
        coefficients are (C + rI)^-1 (Z'WX + rG).
        """
        centred = _gathered(components, index).permute(1, 2, 0).contiguous()
        centred -= torch.tensordot(self.nearness, centred, 1)
        weighted = centred * self.nearness[:, None, None]
        # The pixels are the last axis: matrices this small are fastest side by side.
        covariance = torch.stack([(weighted * part[:, None]).sum(0) for part in centred.unbind(1)])
        diagonal = covariance.diagonal().T
        ridge = RELATIVE_RIDGE * diagonal.sum(0) + self.least_ridge
        diagonal += ridge
        solved = added.flatten(0, 1) @ _inverse(covariance).permute(2, 0, 1).contiguous()
        weights = (solved @ weighted.permute(2, 1, 0).contiguous()).add_(self.cubic)
        rest = solved.mul_(ridge[:, None, None])
        return weights.unflatten(0, added.shape[:2]), rest.view_as(added)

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

from hsisr.resample import CUBIC_REACH, enlargement_taps, mirror
from hsisr.upscaling.basis import Basis
from hsisr.upscaling.inference import Detail
from hsisr.upscaling.panel import Panel
from hsisr.window import Window

OFFSETS = np.arange(-CUBIC_REACH, CUBIC_REACH + 1)
NEIGHBOUR_SIGMA = 1.2
RELATIVE_RIDGE = 0.003
ABSOLUTE_RIDGE = 0.003
NOISE_RIDGE = 6.0
"""The noisier the bands, the more a regression on 25 pixels must lean on the basis."""
CPU_VALUES = 2**20
GPU_VALUES = 2**26
"""Fine values made at a time. On a CPU they should stay in the cache until they are stored."""


def _inverse(matrices: Tensor) -> Tensor:
    """Of many small positive definite matrices: Gauss-Jordan, across the batch at each step."""
    work = matrices.permute(1, 2, 0).contiguous()
    for k in range(len(work)):
        pivot, column = 1 / work[k, k], work[:, k].clone()
        work[:, k] = 0
        work[k, k] = 1
        work[k] *= pivot
        column[k] = 0
        work -= column[:, None] * work[k]
    return work.permute(2, 0, 1).contiguous()


class Synthesis:
    def __init__(self, scale: int, basis: Basis, raw: bool, device: torch.device) -> None:
        taps = enlargement_taps(scale)
        near = np.exp(-0.5 * (OFFSETS / NEIGHBOUR_SIGMA) ** 2)
        self.scale, self.raw, self.device = scale, raw, device
        self.cubic = torch.tensor(np.kron(taps, taps), dtype=torch.float, device=device)
        self.nearness = torch.tensor(
            np.kron(near, near) / near.sum() ** 2, dtype=torch.float, device=device
        )
        self.least_ridge = ABSOLUTE_RIDGE + NOISE_RIDGE * float(basis.noise.mean())
        self.prior = basis.synthesis.to(device).contiguous()

    def chunks(self, window: Window) -> Iterator[Window]:
        values = CPU_VALUES if self.device.type == "cpu" else GPU_VALUES
        pixels = max(values // (max(self.scale**2, 16) * max(self.prior.shape[1], 32)), 1)
        columns = -(-window.columns // -(-window.columns // pixels))
        return window.tiles(max(pixels // columns, 1), columns)

    def __call__(
        self, panel: Panel, detail: Detail | None, window: Window, correction: Tensor | None = None
    ) -> Tensor:
        """(rows, columns, scale, scale, bands), normalised.

        `correction` has the panel's shape, and is enlarged and added.
        """
        index = self._neighbours(panel, window)

        def around(image: Tensor) -> Tensor:
            return (
                image.flatten(0, 1).index_select(0, index).view(window.area, len(OFFSETS) ** 2, -1)
            )

        cubic = self.cubic.expand(window.area, -1, -1)
        if detail is None:
            fine = cubic @ around(panel.spectra)
        else:
            added = detail.values[window.within(detail.window).slices].flatten(0, 1)
            if self.raw:
                fine = torch.baddbmm(added, cubic, around(panel.spectra))
            else:
                weights, rest = self._regress(around(panel.components), added)
                fine = weights.add_(self.cubic) @ around(panel.spectra)
                fine.flatten(0, 1).addmm_(rest.flatten(0, 1), self.prior)
        if correction is not None:
            fine.baddbmm_(cubic, around(correction))
        return fine.view(window.rows, window.columns, self.scale, self.scale, -1)

    def _neighbours(self, panel: Panel, window: Window) -> Tensor:
        """The panel's pixel numbers for each pixel's 5x5 neighbours, mirrored at its edges."""
        local, outer = window.within(panel.window), panel.window
        rows = mirror(local.row + np.arange(local.rows)[:, None] + OFFSETS, outer.rows)
        columns = mirror(local.column + np.arange(local.columns)[:, None] + OFFSETS, outer.columns)
        index = rows[:, None, :, None] * outer.columns + columns[None, :, None, :]
        return torch.from_numpy(index.ravel()).to(self.device)

    def _regress(self, components: Tensor, added: Tensor) -> tuple[Tensor, Tensor]:
        """The detail as weights of the 25 neighbours, and the rest, which the basis must carry.

        With Z the centred neighbours, W their weights, C = Z'WZ and G the prior, the ridge
        coefficients are (C + rI)^-1 (Z'WX + rG).
        """
        centred = components - self.nearness[None] @ components
        weighted = centred * self.nearness[:, None]
        covariance = weighted.mT @ centred
        diagonal = covariance.diagonal(dim1=1, dim2=2)
        ridge = RELATIVE_RIDGE * diagonal.sum(1, keepdim=True) + self.least_ridge
        diagonal += ridge
        solved = added @ _inverse(covariance)
        return solved @ weighted.mT, solved * ridge[..., None]

"""Makes fine spectra from coarse ones and the network's detail.

The detail comes as a few components. How each band follows them is found by ridge regression on
the 5 x 5 coarse pixels around, drawn towards the scene's own basis, so a material that the basis
lacks is sharpened along its own spectrum. The regression and the bicubic kernel are both linear
in those 25 spectra: a coarse pixel's fine spectra are one small matrix product.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.coarse import Coarse
from hsisr.model.detail import Detail
from hsisr.sensor.blur import CUBIC_REACH
from hsisr.sensor.resample import enlargement_taps, mirror

OFFSETS = np.arange(-CUBIC_REACH, CUBIC_REACH + 1)
NEIGHBOURS = len(OFFSETS) ** 2
SPARE = 2 * CUBIC_REACH
NEIGHBOUR_SIGMA = 1.2
RIDGE = 0.003
"""A share of the neighbours' variance, plus the scene's."""
NOISE_RIDGE = 6.0
"""The noisier the bands, the more a regression on 25 pixels must lean on the basis."""


def _neighbours(coarse: Coarse, window: Window) -> Tensor:
    """(N, rows, columns + 4, 5): the indices of the short columns around each row of a window."""
    count, height, width, _ = coarse.spectra.shape
    rows = mirror(window.row + np.arange(window.rows)[:, None, None] + OFFSETS, height)
    columns = np.arange(-CUBIC_REACH, window.columns + CUBIC_REACH)[:, None] + window.column
    index = (np.arange(count)[:, None, None, None] * height + rows) * width + mirror(columns, width)
    return torch.from_numpy(index).to(coarse.spectra.device)


def _gathered(images: Tensor, index: Tensor) -> Tensor:
    """(pixels, 25, channels): the neighbourhoods, which overlap in memory.

    So that one stride leads through all rows, each row ends with SPARE pixels of no meaning.
    """
    flat = functional.pad(index.flatten(), (0, SPARE * len(OFFSETS)))
    return images.flatten(0, 2).index_select(0, flat).unfold(0, NEIGHBOURS, len(OFFSETS)).mT


def _add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """Add left @ right in place. BLAS takes a whole batch at once only into contiguous memory."""
    if total.is_contiguous():
        total.baddbmm_(left, right)
    else:
        total.mT.baddbmm_(right.mT, left.mT)


def _inverse(matrices: Tensor) -> Tensor:
    """The inverses of positive definite (K, K, pixels) with entries up to one, by sweeping."""
    identity = torch.eye(len(matrices), device=matrices.device)[..., None]
    for k, axis in enumerate(identity):
        column = matrices[k] - axis
        matrices = torch.addcmul(matrices, column[:, None], column / -matrices[k, k])
    return 2 * identity - matrices


@dataclass(frozen=True)
class Synthesis:
    """Everything from which the fine spectra of a piece of the scenes follow."""

    coarse: Coarse
    scale: int
    detail: Detail | None = None
    regresses: bool = False
    """Whether the detail comes as components, and not with every band."""
    base: Tensor | None = None
    """What is enlarged in place of the coarse spectra, if they have been corrected."""

    def of_other_bands(self, window: Window, spectra: Tensor, mix: Tensor) -> "Synthesis":
        """The synthesis of other coarse values in a window, from the same detail.

        They are about `mix` (N, bands, count) times the own spectra. Its windows count from the
        corner of this one.
        """
        coarse, detail, basis = self.coarse, self.detail, self.coarse.statistics.basis
        statistics = replace(
            coarse.statistics, basis=basis._replace(synthesis=basis.synthesis @ mix)
        )
        if detail:
            values = detail.values if self.regresses else detail.values @ mix[:, None, None]
            detail = Detail(detail.window.within(window), values)
        components = coarse.components[:, *window.slices]
        other = Coarse(statistics, spectra, None, spectra, components, None, None)
        return Synthesis(other, self.scale, detail, self.regresses)

    def chunks(
        self, window: Window, values: int, planar: bool = False
    ) -> Iterator[tuple[Window, Tensor]]:
        """The normalised fine spectra of a window, in chunks of about so many values a scene.

        Each is (N, rows, columns, scale, scale, bands). If `planar`, the columns of a coarse pixel
        are contiguous in memory, and not its bands.
        """
        coarse, scale = self.coarse, self.scale
        count, bands = len(coarse.spectra), coarse.spectra.shape[3]
        index, taps = _neighbours(coarse, window), enlargement_taps(scale)
        cubic = coarse.spectra.new_tensor(np.einsum("ir,jc->ijcr", taps, taps)).view(scale**2, -1)
        added = self.detail.over(window) if self.detail else None
        if added is not None:
            added = functional.pad(added, (0, 0, 0, 0, 0, SPARE))
        weights, added, regression = self._factors(index, cubic, added)
        for chunk in window.runs(values // (bands * max(scale**2, NEIGHBOURS // 2))):
            down, across = chunk.within(window).slices
            here = slice(None), down, slice(across.start, across.stop + SPARE)
            mix, around = weights[here].flatten(0, 2), _gathered(coarse.spectra, index[here])
            base = around if self.base is None else _gathered(self.base, index[here])
            fine = (base.mT @ mix.mT).mT if planar else mix @ base
            if added is not None:
                gains = None
                if regression:
                    on_neighbours, on_basis = (x[here].flatten(0, 2) for x in regression)
                    gains = on_neighbours @ around
                    self._add(gains, on_basis, None)
                self._add(fine, added[here].flatten(0, 2), gains)
            yield chunk, fine.view(count, chunk.rows, -1, scale, scale, bands)[:, :, :-SPARE]

    def _factors(
        self, index: Tensor, cubic: Tensor, added: Tensor | None
    ) -> tuple[Tensor, Tensor | None, list[Tensor]]:
        """Each pixel's weights of its 25 neighbours, the detail left to add, and its regression.

        The regression is part of the weights where it can be, and is then not returned.
        """
        pixels, weights = index.shape[:3], cubic.expand(*index.shape[:3], -1, -1)
        if added is None or not self.regresses:
            return weights, added, []
        regression, leaning = self._regress(index)
        # With fewer bands than neighbours, the same products are cheaper in the other order.
        if self.base is not None or self.coarse.spectra.shape[3] < NEIGHBOURS:
            return weights, added, [x.unflatten(0, pixels) for x in (regression, leaning)]
        weights = (added.flatten(0, 2) @ regression).add_(cubic).unflatten(0, pixels)
        return weights, (added.flatten(0, 2) @ leaning).view_as(added), []

    def _add(self, fine: Tensor, added: Tensor, gains: Tensor | None) -> None:
        """Add detail to (pixels, ..., bands) in place, by its own gains or the scene's basis."""
        prior = self.coarse.statistics.basis.synthesis
        count, components, bands = prior.shape
        if not self.regresses:
            fine += added
        elif gains is not None:
            _add_product(fine, added, gains)
        elif fine.is_contiguous():
            fine.view(count, -1, bands).baddbmm_(added.reshape(count, -1, components), prior)
        else:
            each = prior[:, None].expand(-1, len(fine) // count, -1, -1)
            _add_product(fine, added, each.flatten(0, 1))

    def batches(self, window: Window, values: int) -> Iterator[Window]:
        """Parts of a window whose regression or limits take a few times so many values."""
        weights = NEIGHBOURS * max(self.scale**2, NEIGHBOURS // 2)
        return window.runs(4 * values // max(weights, 4 * self.coarse.spectra.shape[3]))

    def _regress(self, index: Tensor) -> tuple[Tensor, Tensor]:
        """How each pixel's bands follow its components: on the neighbours, and on the basis.

        With Z the centred neighbours' components, W their nearness, C = Z'WZ, X their spectra and
        G the basis, the ridge coefficients are (C + rI)^-1 (Z'WX + rG). This returns the factors
        of X, (pixels, K, 25), and of G, (pixels, K, K).
        """
        near = np.exp(-0.5 * (OFFSETS / NEIGHBOUR_SIGMA) ** 2)
        components, noise = self.coarse.components, self.coarse.statistics.basis.noise
        nearness = components.new_tensor(np.kron(near, near) / near.sum() ** 2)
        # The pixels are the last axis: matrices this small are fastest side by side.
        around = _gathered(components, index).permute(1, 2, 0).contiguous()
        centred = around - torch.tensordot(nearness, around, 1)
        weighted = centred * nearness[:, None, None]
        covariance = torch.stack([(weighted * part[:, None]).sum(0) for part in centred.unbind(1)])
        variance = covariance.diagonal().sum(1)
        ridge = RIDGE * (variance.view(len(noise), -1) + 1) + NOISE_RIDGE * noise.mean(1)[:, None]
        ridge, identity = ridge.flatten(), torch.eye(len(covariance), device=noise.device)
        total = variance + ridge
        inverse = _inverse((covariance + identity[..., None] * ridge) / total) / total
        inverse = inverse.permute(2, 0, 1).contiguous()
        return inverse @ weighted.permute(2, 1, 0).contiguous(), inverse * ridge[:, None, None]

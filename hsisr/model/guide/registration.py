"""Finds the warp and the blur under which the guide, reduced, is a mix of the cube's components."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.filters import high_pass, local_mean, padded, separable
from hsisr.model.guide.grids import Layer, highest_nearby
from hsisr.model.guide.warp import GuideReader, Sheet, Warp
from hsisr.sensor.blur import BLURS, Blur
from hsisr.sensor.resample import reduction

FIRST_BLUR = Blur("gaussian", 0.4)
MTFS = (0.1, 0.9)
SHIFT, TURN, BEND = 2.0, 0.03, 0.5
"""The usual size of a shift in coarse pixels, of a rotation or zoom as a share, and of the rest."""
FARTHEST = 48
MATCH = 0.15
"""A search counts if it explains this much of a patch. It then errs by a third of a pixel."""
STEPS = 12
SETTLED = 0.02
"""In fine pixels."""
CLEARLY_BETTER = 0.7
MARGIN = 3


@dataclass(frozen=True)
class Patches:
    """Equal windows of the cube, each (patches, rows, columns, channels)."""

    windows: list[Window]
    components: Tensor
    """High-passed."""
    valid: Tensor


def usable(real: Tensor) -> Tensor:
    """Where a high-passed reduction can be trusted, given the share of each pixel that is real."""
    return ((real > 0.75) & (highest_nearby(1 - real, 1) < 0.9)).to(real)


def _prior(warp: Warp) -> Tensor:
    """(terms,): the variance of each term before anything is measured."""
    degrees = torch.arange(warp.terms.shape[1], dtype=torch.double)
    total = degrees[:, None] + degrees
    sizes = torch.where(total < len(degrees), BEND / (total - 1).clamp_min(1), 1e-6)
    sizes[0, 0] = SHIFT
    sizes[1, 0], sizes[0, 1] = TURN * warp.bounds.rows / 2, TURN * warp.bounds.columns / 2
    return sizes.flatten().square()


def _terms_at(warp: Warp, window: Window) -> Tensor:
    """(rows, columns, terms): the value of each term."""
    down, across = warp.polynomials(window)
    return (down[:, None, :, None] * across[None, :, None]).flatten(2)


def _evened(passed: Tensor) -> Tensor:
    """A high pass without its finest grain, in which every edge counts about alike."""
    smooth = local_mean(passed)
    energy = local_mean(local_mean(smooth.square().sum(3, keepdim=True)))
    return smooth / (energy + 0.1 * energy.mean() + 1e-20).sqrt()


def _uncorrelated(image: Tensor) -> Tensor:
    """(1, rows, columns, channels) as orthonormal planes, (planes, 1, rows, columns)."""
    axes, sizes, _ = torch.linalg.svd(image.flatten(0, 2), full_matrices=False)
    count = max(int((sizes > 1e-4 * sizes[0]).sum()), 1)
    return (axes[:, :count] * (sizes[0] > 0)).T.reshape(count, 1, *image.shape[1:3])


def _search(read: GuideReader, warp: Warp, patches: Patches, index: int, reach: int) -> Tensor:
    """(3,): the whole shift at which a patch explains most of the guide, and how much that is."""
    window, valid = patches.windows[index].grown(reach, None), patches.valid[index]
    fine = Layer(window, torch.cat(Sheet(read, warp, window).moved(warp), 3))
    guide = fine.reduced(window, FIRST_BLUR)
    guide = _evened(high_pass(guide[..., :-2]) * usable(guide[..., -2:-1]))
    axes = _uncorrelated(_evened(patches.components[index, None] * valid) * valid)
    # Fewer components than the guide has bands can explain only as many mixes of those.
    guide = _uncorrelated(guide) if len(axes) < guide.shape[3] else guide.permute(3, 0, 1, 2)
    energy = functional.conv2d(guide.square(), valid[None, None, ..., 0])
    explained = functional.conv2d(guide, axes).square().sum(1, keepdim=True)
    shares = explained / (energy + 0.01 * energy.amax((2, 3), keepdim=True) + 1e-20)
    shares = shares.sum((0, 1)) / min(len(axes), len(guide))
    row, column = divmod(int(shares.argmax()), len(shares))
    chance = 3 * max(len(axes), len(guide)) / valid.sum()
    return torch.tensor([row - reach, column - reach, float(shares.max() - chance)]).double()


def _rough_warp(read: GuideReader, warp: Warp, patches: Patches) -> Warp:
    """Search patch by patch from the middle outwards, each as far as the earlier leave in doubt."""
    terms = torch.stack([_terms_at(warp, window).mean((0, 1)) for window in patches.windows])
    prior, found, weights = _prior(warp), torch.zeros(len(terms), 2).double(), terms[:, 0] * 0
    covariance = prior.diag()
    for index in ((terms.square() * prior).sum(1)).argsort().tolist():
        doubt = math.sqrt(terms[index] @ covariance @ terms[index])
        best = _search(read, warp, patches, index, min(math.ceil(3 * doubt) + 1, FARTHEST))
        if best[2] < MATCH:
            continue
        found[index], weights[index] = best[:2] + warp.terms.flatten(1) @ terms[index], 10.0
        heeded = weights
        for _ in range(4):  # A false match lies far from what the others say.
            covariance = ((terms.T * heeded) @ terms + (1 / prior).diag()).inverse()
            fitted = covariance @ (terms.T * heeded) @ found
            heeded = weights / (1 + (terms @ fitted - found).square().sum(1))
        warp = replace(warp, terms=fitted.T.reshape(warp.terms.shape))
    return warp


class _Comparison:
    """The patches of the cube beside those of the guide, under any warp and blur."""

    def __init__(self, read: GuideReader, warp: Warp, patches: Patches) -> None:
        self.patches = patches
        self.sheets = [Sheet(read, warp, w.grown(MARGIN, None), 2) for w in patches.windows]
        self.terms = torch.stack([_terms_at(warp, w) for w in patches.windows]).float()
        self.weights, first = patches.valid, self.sheets[0]
        fine = first.window.scaled(warp.scale)
        shape = len(self.sheets), fine.rows, fine.columns, first.values.shape[3]
        self.fine = first.values.new_empty(shape)
        self.move(warp)

    def move(self, warp: Warp) -> None:
        self.scale, self.warp = warp.scale, warp
        shares = []
        for index, sheet in enumerate(self.sheets):
            self.fine[index, None], known = sheet.moved(warp)
            shares.append(functional.avg_pool2d(known[..., :1].movedim(3, 1), warp.scale))
        real = torch.cat(shares).movedim(1, 3)
        self.valid = self.patches.valid * usable(real)[:, MARGIN:-MARGIN, MARGIN:-MARGIN]

    def reduced(self, blur: Blur, down: int = 0, across: int = 0) -> Tensor:
        """The high pass of the reduced guide, or of its derivative of those orders."""
        matrices = []
        for side, axis, order in zip(self.fine.shape[1:3], blur.axes, (down, across), strict=True):
            matrix = reduction(side // self.scale, self.scale, axis)[MARGIN:-MARGIN]
            for _ in range(order):
                matrix = -self.scale * np.gradient(matrix, axis=1)
            matrices.append(matrix)
        return high_pass(separable(self.fine, *matrices))

    def unexplained(self, images: Tensor) -> Tensor:
        """What no mix of the components explains, in each patch."""
        known = self.patches.components.flatten(1, 2)
        weighted = (known * (self.weights * self.valid).flatten(1, 2)).mT
        gram = weighted @ known
        ridge = (1e-5 * gram.diagonal(dim1=1, dim2=2).mean(1) + 1e-9)[:, None, None]
        mix = torch.linalg.solve(
            gram + ridge * torch.eye(len(gram[0])), weighted @ images.flatten(1, 2)
        )
        return images - (known @ mix).view_as(images)

    def mean(self, images: Tensor) -> Tensor:
        weights = self.weights * self.valid
        return (images * weights).sum((0, 1, 2)) / (weights.sum() + 1e-9) + 1e-20

    def misfit(self, blur: Blur) -> float:
        """The share of the guide that the cube does not explain."""
        guide = self.reduced(blur)
        return float(
            (self.mean(self.unexplained(guide).square()) / self.mean(guide.square()))
            .log()
            .mean()
            .exp()
        )

    def reweigh(self, residual: Tensor) -> Tensor:
        """Count clouds and changes less. Returns each pixel's and each band's weight."""
        spread = self.mean(residual.square())
        energy = local_mean((residual.square() / spread).mean(3, keepdim=True))
        self.weights = 1 / (1 + energy / 4).square()
        return self.weights * self.valid / spread


def _second_differences(images: Tensor) -> tuple[Tensor, Tensor]:
    wide = padded(images)
    return wide[:, :, 1:-1].diff(2, 1), wide[:, 1:-1].diff(2, 2)


def _better_warp(
    pair: _Comparison, warp: Warp, blur: Blur, residual: Tensor, weights: Tensor
) -> Warp:
    """A step of Gauss and Newton. A quarter of the pixels count, since neighbours err alike."""
    slopes = torch.stack(
        [pair.unexplained(pair.reduced(blur, *order)) for order in ((1, 0), (0, 1))]
    )
    weighted, terms = slopes * weights / 4, pair.terms.flatten(0, 2).double()
    products = (weighted[:, None] * slopes).sum(-1).flatten(2).double()
    hessian = torch.einsum("abp,pi,pj->aibj", products, terms, terms).flatten(2).flatten(0, 1)
    gradient = ((weighted * residual).sum(-1).flatten(1).double() @ terms).flatten()
    precision = (1 / _prior(warp)).repeat(2)
    step = torch.linalg.solve(
        hessian + precision.diag(), gradient + precision * warp.terms.flatten()
    )
    return replace(
        warp, terms=warp.terms - step.view_as(warp.terms) / max(float(step.abs().max()), 1)
    )


def _better_blur(
    pair: _Comparison, blur: Blur, guide: Tensor, residual: Tensor, weights: Tensor
) -> Blur:
    """A step towards the Gaussian that leaves a residual unrelated to the cube's own curvature.

    Least squares would blur away whatever only the guide shows, and so overstate the blur.
    """
    curvatures = _second_differences(guide - residual)
    instruments = torch.stack([pair.unexplained(x) * weights for x in curvatures]).flatten(1)
    slopes = torch.stack([pair.reduced(blur, *order) / 2 for order in ((2, 0), (0, 2))]).flatten(1)
    steps = torch.linalg.pinv(instruments @ slopes.T) @ instruments @ residual.flatten()
    variances = torch.tensor([axis.sigma**2 for axis in blur.axes]) - steps.clamp(-0.1, 0.1)
    y, x = (round(float(mtf), 3) for mtf in (-variances * math.pi**2 / 2).exp().clamp(*MTFS))
    return Blur.gaussian(x, y)


@dataclass(frozen=True)
class Registration:
    warp: Warp
    blur: Blur
    misfit: float
    """The share of the guide's coarse contrast that the cube does not explain."""


def misfit(read: GuideReader, patches: Patches, found: Registration) -> float:
    """The misfit of a guide under a known registration, in the first few patches."""
    few = Patches(patches.windows[:4], patches.components[:4], patches.valid[:4])
    pair = _Comparison(read, found.warp, few)
    for _ in range(3):
        pair.reweigh(pair.unexplained(pair.reduced(found.blur)))
    return pair.misfit(found.blur)


def mixed_like_cube(read: GuideReader, patches: Patches, found: Registration) -> GuideReader:
    """The mixes of a guide's bands that come nearest to each of the cube's components."""
    pair = _Comparison(read, found.warp, patches)
    guide, own = (
        (x * pair.valid).flatten(0, 2) for x in (pair.reduced(found.blur), patches.components)
    )
    mix = torch.linalg.pinv(guide, rtol=1e-2) @ own[:, own.any(0)]
    return lambda window: read(window) @ mix


def register(
    read: GuideReader, patches: Patches, start: Warp | Registration, named: Blur | None
) -> Registration:
    """The warp, and the blur unless it is named. The guide must have few bands, of one size."""
    if isinstance(start, Warp):
        warp, blur = _rough_warp(read, start, patches), named or FIRST_BLUR
    else:
        warp, blur = (
            start.warp,
            named or (start.blur if start.blur.kind == "gaussian" else FIRST_BLUR),
        )
    pair = _Comparison(read, warp, patches)
    for _ in range(STEPS):
        guide = pair.reduced(blur)
        weights = pair.reweigh(pair.unexplained(guide))
        residual, before = pair.unexplained(guide), blur
        warp = _better_warp(pair, warp, blur, residual, weights)
        blur = named or _better_blur(pair, blur, guide, residual, weights)
        if float((warp.terms - pair.warp.terms).abs().max()) * warp.scale > SETTLED:
            pair.move(warp)
        elif all(
            abs(a.mtf - b.mtf) < SETTLED / 4 for a, b in zip(blur.axes, before.axes, strict=True)
        ):
            break
    if not named:
        # Undoing a blur amplifies the misfit too, which must not outgrow the signal.
        weakest = math.sqrt(min(pair.misfit(blur), 1) / 2)
        blur = Blur.gaussian(*(round(max(axis.mtf, weakest), 2) for axis in reversed(blur.axes)))
        other = min((Blur(kind) for kind in BLURS if kind != "gaussian"), key=pair.misfit)
        blur = other if pair.misfit(other) < CLEARLY_BETTER * pair.misfit(blur) else blur
        blur = replace(blur, measured=True)
    return Registration(warp, blur, pair.misfit(blur))

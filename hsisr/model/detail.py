"""Runs the network, and brings its detail to the wanted scale and to normalised units."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.model.statistics import SceneStatistics
from hsisr.networks.blur_estimator import MTFS


@dataclass(frozen=True)
class Detail:
    """What the network adds to the bicubic enlargement of a window."""

    window: Window
    values: Tensor
    """(N, rows, columns, scale * scale, K), or bands in place of K for a network on raw bands."""
    variance: Tensor | None = None
    """(N, rows, columns, scale * scale): how much the eight flips and turns disagree."""

    def over(self, window: Window) -> Tensor:
        """The values in a part of the window."""
        return self.values[:, *window.within(self.window).slices]


def orientations(
    network: Callable[[Tensor, Tensor | None], Tensor], images: Tensor, condition: Tensor | None
) -> Iterator[Tensor]:
    """The network's output for each of the eight flips and turns of the images, turned back."""
    swapped = condition
    if condition is not None:  # Where x and y change places, so do their MTFs.
        swapped = condition.clone()
        swapped[:, MTFS.stop - 1] *= -1
    for axes in ((), (2,), (3,), (2, 3)):
        flipped = images.flip(axes)
        yield network(flipped, condition).flip(axes)
        yield network(flipped.mT, swapped).mT.flip(axes)


def resampled(fine: Tensor, made: int, scale: int, part: Window) -> Tensor:
    """A part of (N, C, H * made, W * made), resampled to (N, rows, columns, scale * scale, C)."""
    fine = fine.float()
    if made != scale:
        size = [side // made * scale for side in fine.shape[2:]]
        fine = fine.cpu() if fine.is_mps else fine  # An Apple GPU lacks this operator.
        fine = functional.interpolate(fine, size, mode="bicubic", antialias=True)
    fine = fine[..., *part.scaled(scale).slices].unflatten(3, (-1, scale)).unflatten(2, (-1, scale))
    return fine.permute(0, 2, 4, 3, 5, 1).flatten(3, 4)


def disagreement(versions: Tensor, statistics: SceneStatistics, raw: bool) -> Tensor:
    """The variance among (N, versions, ...) of the detail: a band mean, in the largest unit."""
    unit = statistics.unit
    weights = (unit / unit.amax(1, keepdim=True) / math.sqrt(unit.shape[1])).float()[:, None]
    deviations = (versions - versions.mean(1, keepdim=True)).flatten(1, 4)
    if raw:
        squares = (deviations * weights).square()
    else:
        bands = statistics.basis.synthesis * weights
        squares = deviations @ (bands @ bands.mT) * deviations
    return squares.sum(2).view(versions.shape[:5]).sum(1).clamp_min(0) / (versions.shape[1] - 1)

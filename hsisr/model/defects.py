"""Finds the values that are no measurement of the scene, and fills them from their surroundings.

They are *held*: repeated unchanged in the result, and kept from every other pixel. Images here
are (N, H, W, bands), and None stands for an empty mask.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.model.filters import over_3x3, padded

FEWEST_BANDS_FOR_ZEROS = 8
"""With fewer, a black pixel may well be real."""
FEWEST_CLIPPED_BANDS = 3
HOT_REACH = 2
HOT_FACTOR = 10.0
"""Through a lens, even a point gives its neighbours more than a tenth of its peak."""
LARGEST_CLUSTER = 3
"""More bright pixels than this within the reach are a feature: a line, a corner or a target."""
USUAL_HEIGHT = 3.0
"""In units of the scene's contrast. In a flat area, ordinary contrast is not hot."""
LARGEST = 1e9
"""In the same unit. Squares of larger values would leave the range of float32."""
FILL_PIXELS = 2048

Mask = Tensor | None


def either(*masks: Mask) -> Mask:
    """The union of the masks."""
    present = [mask for mask in masks if mask is not None]
    return (
        either(present[0] | present[1], *present[2:])
        if len(present) > 1
        else next(iter(present), None)
    )


def height(images: Tensor) -> Tensor:
    """(N, H, W): each pixel's largest magnitude."""
    return torch.maximum(images.amax(-1), -images.amin(-1))


def clipped(spectra: Tensor) -> Tensor:
    """Which values of (..., bands) share their pixel's largest magnitude with several bands."""
    top = spectra.abs() >= (1 - 1e-4) * height(spectra)[..., None]
    return top & (top.sum(-1, keepdim=True) >= FEWEST_CLIPPED_BANDS)


def _mask_of(images: Tensor, pixels: tuple[Tensor, ...], marks: Tensor) -> Mask:
    return (
        torch.zeros_like(images, dtype=torch.bool).index_put_(pixels, marks)
        if marks.any()
        else None
    )


def repeated_negatives(stored: Tensor) -> Tensor:
    """(N, H, W): the pixels that have no positive band, a negative one, and a twin beside them.

    So looks a no-data value that has been through a calibration, which differs from band to band.
    """
    dark = (stored.amax(3) <= 0) & (stored.amin(3) < 0)
    twins = torch.zeros_like(dark)
    for axis in (1, 2) if dark.any() else ():
        same, length = every(stored.diff(dim=axis) == 0, 3), stored.shape[axis] - 1
        for start in (0, 1):
            twins.narrow(axis, start, length).logical_or_(same)
    return dark & twins


def find_fills(stored: Tensor, ceiling: Tensor, positive: Tensor) -> Mask:
    """Borders, and clipped values above the (N,) ceiling. The gaps of `stored` must be zero.

    A border is zero in every band or, where the scene is `positive`, repeats a negative spectrum.
    """
    highest, borders = stored.amax(3), None
    heights = torch.maximum(highest, -stored.amin(3))
    if stored.shape[3] >= FEWEST_BANDS_FOR_ZEROS and (highest <= 0).any():
        empty = (heights == 0) | (repeated_negatives(stored) & positive[:, None, None])
        borders = empty[..., None].expand_as(stored) if empty.any() else None
    pixels = (heights > ceiling[:, None, None]).nonzero(as_tuple=True)
    return either(borders, _mask_of(stored, pixels, clipped(stored[pixels])))


def find_hot(spectra: Tensor) -> Mask:
    """Normalised values that stand far above the pixels around, in only a few of their bands.

    A pixel that stands out in many bands is a small object, and is sharpened like any other.
    """
    heights, side = height(spectra), 2 * HOT_REACH + 1
    pixels = (heights > HOT_FACTOR * USUAL_HEIGHT).nonzero(as_tuple=True)
    if not len(pixels[0]):
        return None
    around = functional.pad(heights, (HOT_REACH,) * 4).unfold(1, side, 1).unfold(2, side, 1)
    usual = around[pixels].flatten(1).topk(LARGEST_CLUSTER + 1).values[:, -1]
    usual = usual.clamp_min(USUAL_HEIGHT)
    isolated, huge = heights[pixels] > HOT_FACTOR * usual, heights[pixels] > LARGEST
    suspect = isolated | huge
    pixels = tuple(axis[suspect] for axis in pixels)
    magnitudes = spectra[pixels].abs()
    hot = (magnitudes > 2 * usual[suspect, None]) & isolated[suspect, None]
    bands = spectra.shape[3]
    few = hot.sum(1, keepdim=True) <= min(math.ceil(bands / 4), bands - 1)
    return _mask_of(spectra, pixels, (hot & few) | (magnitudes > LARGEST))


def fill(spectra: Tensor, held: Tensor, rings: int) -> Tensor:
    """Grow the valid values into the held ones, in place, by one ring of pixels at a time.

    Each takes the mean of its known neighbours in its own band. What the rings do not reach
    becomes zero, and is returned as a mask.
    """
    spectra.masked_fill_(held, 0)
    unknown, (_, rows, columns, _) = held.contiguous().clone(), spectra.shape
    live = ~every(every(unknown, 1), 1)
    steps = torch.tensor([(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1) if r or c]).to(held.device)
    wanted = live.sum(1)[:, None, None]
    known = held.shape[3] - band_count(unknown)
    for _ in range(rings):
        near = over_3x3(torch.maximum, padded((known > 0)[..., None].float()))[..., 0] > 0
        updates = []
        for pixels in ((known < wanted) & near).nonzero().split(FILL_PIXELS):
            here = image, row, column = pixels.unbind(1)
            down = (row[:, None] + steps[:, 0]).clamp(0, rows - 1)
            around = image[:, None], down, (column[:, None] + steps[:, 1]).clamp(0, columns - 1)
            giving = (~unknown[around]).float()
            count = giving.sum(1)
            mean = (spectra[around] * giving).sum(1) / count.clamp_min(1)
            spectra[here] = torch.where(unknown[here], mean, spectra[here])
            updates.append((here, unknown[here] & (count == 0)))
        for here, still in updates:  # Only now, so that the order of the pixels does not matter.
            unknown[here], known[here] = still, (~still).sum(1, dtype=torch.int16)
    return unknown


def band_count(mask: Tensor) -> Tensor:
    """(N, H, W): in how many bands each pixel is marked."""
    # Summing widens its input first, so it is done a few rows at a time.
    return torch.cat([rows.sum(3, dtype=torch.int16) for rows in mask.split(8, 1)], 1)


def every(mask: Tensor, axis: int) -> Tensor:
    """`mask.all(axis)`, by way of bytes, for which torch's reduction is many times as fast."""
    return mask.view(torch.uint8).amin(axis).bool()


def some(mask: Tensor) -> bool:
    """`mask.any()`, likewise."""
    return bool(mask.view(torch.uint8).max())


def without_gaps(stored: Tensor, gaps: Mask) -> tuple[Tensor, Mask]:
    """The images with zeros in their gaps, and the gaps, which include all that is not finite."""
    if gaps is not None:
        stored = stored.masked_fill(gaps, 0)
    if stored.detach().sum().isfinite():
        return stored, gaps
    missing = ~stored.isfinite()
    return stored.masked_fill(missing, 0), either(gaps, missing)

"""Finds which axis of a bare array holds the bands, or refuses to guess."""

from collections.abc import Sequence

import numpy as np

from hsisr.core.cube import PHOTOGRAPH_BANDS, Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.gaps import as_floats
from hsisr.formats.base import layout_with_bands_at, permutation

SAMPLE_SIDE = 96
SLICES = 24
FEWEST_SLICES = 6
ALIKE, UNLIKE = 0.5, 0.25
"""Real scenes' bands mostly have a likeness over 0.7, and their rows and columns about 0.1."""


class UnclearAxes(FormatError):
    shape: Sequence[int]


def ask_for_band_axis(name: str, shape: Sequence[int], likely: int | None = None) -> FormatError:
    choices = ", ".join(f"{axis} ({size} bands)" for axis, size in enumerate(shape))
    hint = "" if likely is None else f", most likely {likely}"
    error = UnclearAxes(
        f"{name} is {shape_text(shape)} and does not say which axis holds the bands; "
        f"give --band-axis (band_axis= in Python) as one of {choices}{hint}."
    )
    error.shape = shape
    return error


def _likeness(values: np.ndarray, axis: int) -> float:
    """The median correlation between the edges in two slices along an axis, neighbours apart."""
    edges = np.diff(np.diff(np.moveaxis(values, axis, 0), axis=1), axis=2)
    edges = np.nan_to_num(edges.reshape(len(edges), -1), posinf=0, neginf=0)
    edges = edges[edges.any(1)]
    if len(edges) < 3:
        return np.nan
    edges /= np.abs(edges).max(1, keepdims=True)
    edges /= np.linalg.norm(edges, axis=1, keepdims=True)
    return float(np.median(np.abs(edges @ edges.T)[np.triu_indices(len(edges), 2)]))


def likenesses(cube: Source, axis: int) -> list[float]:
    """For each axis of an array that was opened with its bands at `axis`: how alike its slices are.

    Bands show the same edges as one another, while rows or columns do not.
    """
    values = as_floats(cube, cube.bounds.centred(SAMPLE_SIDE, cube.bounds))
    values = values.transpose(permutation("rcb", layout_with_bands_at(axis)))
    values = values[tuple(slice(0, None, -(-side // SLICES)) for side in values.shape)]
    with np.errstate(all="ignore"):
        return [_likeness(values.astype(float), other) for other in range(3)]


def check_band_axis(cube: Source, axis: int = 2, doubtful: bool = False) -> None:
    """Refuse an array whose bands were assumed at `axis`, if its shape or values say otherwise.

    If the assumption is `doubtful`, the values must also speak for it.
    """
    shape = [cube.shape[index] for index in permutation("rcb", layout_with_bands_at(axis))]
    rows, columns, bands = cube.shape
    if axis == 2 and rows != columns == bands >= 32:
        raise ask_for_band_axis(cube.name, shape, 0)
    if rows == columns or bands <= PHOTOGRAPH_BANDS or min(rows, columns) < 3:
        return
    found = likenesses(cube, axis)
    for other, likeness in enumerate(found):
        enough = min(shape[:other] + shape[other + 1 :]) >= FEWEST_SLICES
        if enough and likeness > ALIKE and found[axis] < UNLIKE:
            raise ask_for_band_axis(cube.name, shape, other)
    if doubtful and not found[axis] > max(ALIKE, *found[:axis], *found[axis + 1 :]):
        raise ask_for_band_axis(cube.name, shape)

"""Whether two cubes can be compared value by value, and the result in the reference's unit."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsisr.core.cube import Part, Source, shape_text
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import as_floats
from hsisr.core.window import Window

WAVELENGTH_TOLERANCE = 5e-4
"""As a share: about what rounding to whole nanometres changes."""
GRID_TOLERANCE = 0.01
"""In pixels."""


def check_same_shape(result: Sequence[int], name: str, reference: Source) -> None:
    if tuple(result) != reference.shape:
        first, second = shape_text(result), shape_text(reference.shape)
        raise HsisrError(
            f"{name} is {first} but {reference.name} is {second}; compare cubes of the same shape."
        )


def _calibration(source: Source) -> np.ndarray | None:
    """(2, bands): the scales and the offsets to physical values, if the file declares either."""
    metadata, calibration = source.metadata, np.zeros((2, source.shape[2]))
    if not (metadata.scales or metadata.offsets or metadata.divisor):
        return None
    calibration[0] = metadata.scales or 1 / (metadata.divisor or 1)
    calibration[1] = metadata.offsets or 0
    return calibration


class _Converted(Part):
    """A cube times a gain plus an offset for each band, as floats with NaN in the gaps."""

    def __init__(self, whole: Source, gain: np.ndarray, offset: np.ndarray) -> None:
        super().__init__(whole)
        self.gain, self.offset, self.dtype, self.fills = gain, offset, np.dtype(float), ()
        self.metadata = replace(whole.metadata, nodata=None)

    def read(self, window: Window) -> np.ndarray:
        return as_floats(self.whole, window) * self.gain + self.offset


def in_unit_of(reference: Source, result: Source) -> tuple[Source, list[str]]:
    """The result in the reference's stored unit if both declare a scale, and any mismatch."""
    ours, theirs = _calibration(result), _calibration(reference)
    if ours is None or theirs is None:
        known, cube = (theirs, reference) if ours is None else (ours, result)
        if known is None or (known == [[1], [0]]).all():
            return result, []
        return result, [f"Only {cube.name} declares a scale, so stored values were compared."]
    if np.allclose(ours, theirs, rtol=1e-7, atol=0):
        return result, []
    scales = np.where(theirs[0], theirs[0], np.nan)
    return _Converted(result, ours[0] / scales, (ours[1] - theirs[1]) / scales), [
        f"The scales or offsets differ, so {result.name} was converted to the stored unit of "
        f"{reference.name}."
    ]


def _wavelength_mismatch(result: Source, reference: Source) -> str | None:
    ours, theirs = result.metadata, reference.metadata
    lengths = ours.nanometres and theirs.nanometres
    first, second = (m.nanometres if lengths else m.wavelengths for m in (ours, theirs))
    if not (first and second):
        return None
    apart = ~np.isclose(first, second, rtol=WAVELENGTH_TOLERANCE, atol=0.5 if lengths else 0)
    if not apart.any():
        return None
    band = int(apart.argmax())
    return (
        f"The wavelengths differ in {apart.sum()} of {len(apart)} bands: band {band + 1} is at "
        f"{first[band]:g} in {result.name}, and at {second[band]:g} in {reference.name}."
    )


def _grid_mismatch(result: Source, reference: Source) -> str | None:
    ours, theirs = result.metadata.georeference, reference.metadata.georeference
    if not (ours.transform and theirs.transform):
        return None
    if ours.crs and theirs.crs and ours.crs != theirs.crs:
        from rasterio.crs import CRS

        first, second = CRS.from_wkt(ours.crs), CRS.from_wkt(theirs.crs)
        if first != second and first.to_dict() != second.to_dict():
            return f"The map grids differ: {result.name} and {reference.name} have different CRSs."
    rows, columns, _ = reference.shape
    corners = np.array([[1, column, row] for row in (0, rows) for column in (0, columns)])
    apart = np.hypot(*(np.subtract(ours.transform, theirs.transform).reshape(2, 3) @ corners.T))
    pixels = apart.max() / (math.hypot(theirs.transform[1], theirs.transform[4]) or 1)
    if pixels <= GRID_TOLERANCE:
        return None
    return (
        f"The map grids differ: {result.name} lies up to {pixels:.3g} pixels from {reference.name}."
    )


def mismatches(result: Source, reference: Source) -> list[str]:
    """Notes on wavelengths and map grids that both cubes declare, and that differ."""
    found = _wavelength_mismatch(result, reference), _grid_mismatch(result, reference)
    return [note for note in found if note]

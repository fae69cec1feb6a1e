"""The images of xarray and of spectral, as sources. Neither library is imported for this."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.cube import Cube, Part, Source
from hsisr.core.errors import UsageError
from hsisr.core.geolocation import bilinear, centres
from hsisr.core.metadata import DIVISOR, Metadata, with_provenance
from hsisr.core.window import Window
from hsisr.formats import cf
from hsisr.formats.band_axis import check_band_axis
from hsisr.formats.base import AXES, StoredCube, layout_with_bands_at, permutation
from hsisr.formats.envi.header import read_metadata
from hsisr.formats.raw import RawArray

STALE_ATTRIBUTES = ("hsisr_", "transform", "geotransform", "res", "actual_range", "statistics_")


def is_instance(value: Any, library: str, name: str) -> bool:
    """Whether a value is of a library's class. It cannot be if that has not been imported."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], name))


def is_data_array(value: Any) -> bool:
    return is_instance(value, "xarray", "DataArray")


def is_spectral_image(value: Any) -> bool:
    return is_instance(value, "spectral.image", "Image")


def _layout(array: Any, band_axis: int | None) -> str:
    if array.ndim not in (2, 3):
        raise UsageError(
            f"The DataArray has the dimensions {array.dims}; select all but y, x and the bands."
        )
    named = cf.layout(array.dims, array.coords)
    fits = named and (band_axis is None or array.ndim == 2 or named.index("b") == band_axis)
    return named if named and fits else layout_with_bands_at(2 if band_axis is None else band_axis)


class _Planes:
    def __init__(self, array: Any) -> None:
        self.variable = array.variable

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.atleast_3d(self.variable[index[: self.variable.ndim]].values)


def open_data_array(array: Any, band_axis: int | None) -> Source:
    """A DataArray, which is loaded a window at a time if it is lazy."""
    layout = _layout(array, band_axis)
    metadata = cf.describe(array, dict(zip(layout, array.dims, strict=False)), array.coords)
    metadata = replace(metadata, variable=array.name and str(array.name))
    shape = (*array.shape, 1)[:3]
    cube = StoredCube(Path(), layout, shape, array.dtype, metadata, lambda _: _Planes(array))
    cube.name, cube.files = "The DataArray", ()
    if band_axis is None and not cf.layout(array.dims, array.coords):
        check_band_axis(cube)
    return cube


def like_data_array(
    original: Any, result: Cube, band_axis: int | None, window: Window, bands: list[int] | None
) -> Any:
    """The enlargement of a window as a DataArray, with the original's labels on the finer grid."""
    layout, ground = _layout(original, band_axis), result.metadata.georeference
    dims, scale = dict(zip(layout, original.dims, strict=False)), len(result.data) // window.rows
    original = original.isel({dims["b"]: bands}) if bands else original
    spatial, fine = (dims["r"], dims["c"]), centres(window.scaled(scale)) / scale - 0.5
    coords = {}
    for name, coordinate in original.coords.items():
        along, attrs = [dim for dim in spatial if dim in coordinate.dims], dict(coordinate.attrs)
        if not along:
            if "GeoTransform" in attrs and ground.transform:
                attrs["GeoTransform"] = " ".join(map(repr, map(float, ground.transform)))
            coords[name] = (coordinate.dims, coordinate.values, attrs)
        elif coordinate.dtype.kind in "iuf" and coordinate.ndim == len(along):
            coords[name] = (along, _refined(coordinate, spatial, fine), _current(attrs))
    data = result.data.transpose(permutation(AXES, layout))
    attrs = _current(original.attrs) | with_provenance(
        Metadata(provenance=result.metadata.provenance)
    )
    array = type(original)(
        data if original.ndim == 3 else data[..., 0], coords, original.dims, original.name, attrs
    )
    array.encoding = {k: v for k, v in original.encoding.items() if k == "grid_mapping"}
    return array


def _current(attrs: Any) -> dict[Any, Any]:
    stale = (
        k
        for k in attrs
        for s in STALE_ATTRIBUTES
        if s in (str(k).lower(), str(k).lower().partition("_")[0] + "_")
    )
    return {key: attrs[key] for key in attrs.keys() - set(stale)}


def _refined(coordinate: Any, spatial: tuple[Any, Any], index: np.ndarray) -> np.ndarray:
    """A coordinate along y, x or both, at fractional indices (2, rows, columns)."""
    along = [dim for dim in spatial if dim in coordinate.dims]
    values = coordinate.transpose(*along).values.astype(float)
    wraps = cf.is_degrees(coordinate.name, coordinate, "lon") and np.ptp(values) > 180
    if len(along) == 1:
        line = index[0, :, 0] if along[0] == spatial[0] else index[1, 0]
        return bilinear(values[None, None], np.stack([0 * line, line]))[0]
    if not wraps:
        return bilinear(values[None], index)[0]
    return np.angle(bilinear(np.exp(1j * np.radians(values))[None], index)[0], deg=True)


def open_spectral_image(image: Any) -> Source:
    """A file that spectral has opened gives its stored values; a loaded one, those in memory."""
    if hasattr(image, "row_offset"):
        window = Window(image.row_offset, image.col_offset, *image.shape[:2])
        return Part(open_spectral_image(image.parent), window)
    in_memory = isinstance(image, np.ndarray)
    if not (in_memory or hasattr(image, "interleave")):
        raise UsageError("This image of spectral's is computed as it is read; give its load().")
    header = {
        key.lower(): "{" + ", ".join(map(str, value)) + "}"
        if isinstance(value, list)
        else str(value)
        for key, value in image.metadata.items()
    }
    path = Path(getattr(image, "filename", "") or "")
    metadata = read_metadata(header, image.shape[2], path)
    if in_memory:  # spectral has divided the values by the scale factor, the fill among them.
        nodata = metadata.nodata and float(
            np.float32(metadata.nodata) / np.float32(metadata.divisor or 1)
        )
        tags = {key: value for key, value in metadata.tags.items() if key != DIVISOR}
        return Cube(np.asarray(image), replace(metadata, nodata=nodata, tags=tags))
    # spectral's codes for BSQ, BIL and BIP are the places of the band axis.
    layout, dtype = layout_with_bands_at(image.interleave), np.dtype(image.dtype)
    shape = [image.shape[axis] for axis in permutation(AXES, layout)]

    def array(cube: StoredCube) -> RawArray:
        return RawArray(cube.held.enter_context(path.open("rb")), shape, dtype, image.offset)

    return StoredCube(path, layout, shape, dtype, metadata, array)

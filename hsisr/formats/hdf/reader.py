"""Finds the cube in a NetCDF or HDF5 file of no known product."""

import posixpath
from dataclasses import replace
from typing import Any

import numpy as np

from hsisr.core.cube import Part, Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.georeference import Georeference
from hsisr.core.metadata import RECORD, Metadata
from hsisr.core.window import Window
from hsisr.formats import cf
from hsisr.formats.band_axis import check_band_axis
from hsisr.formats.base import ReadOptions, layout_with_bands_at
from hsisr.formats.hdf.file import Array, File, long_axes

RECORDED_SHAPE = "hsisr_shape"
"""The attribute that says of which shape the record is true."""


class NoCube(FormatError):
    """A sound file holds other things."""


class _Upturned(Part):
    """A cube that is stored from south to north, turned north up as GDAL turns it."""

    def __init__(self, whole: Source, ground: Georeference) -> None:
        super().__init__(whole)
        assert ground.transform
        west, width, _, south, _, height = ground.transform
        transform = (west, width, 0.0, south + height * whole.shape[0], 0.0, -height)
        self.metadata = replace(whole.metadata, georeference=replace(ground, transform=transform))

    def read(self, window: Window) -> np.ndarray:
        row = self.shape[0] - window.row - window.rows
        return self.whole.read(replace(window, row=row))[::-1]


def _choose(file: File, options: ReadOptions) -> Array:
    numeric = [array for array in file.arrays.values() if array.dtype.kind in "iufb"]
    cubes, planes = ([a for a in numeric if len(long_axes(a)) == count] for count in (3, 2))

    def listed(arrays: list[Array]) -> str:
        return ", ".join(f"'{a.path}' ({shape_text(a.shape)})" for a in arrays[:20]) or "none"

    if wanted := (options.variable or "").strip("/"):
        found = [array for array in cubes + planes if array.path == wanted] or [
            array for array in cubes + planes if posixpath.basename(array.path) == wanted
        ]
        if not found:
            raise FormatError(
                f"{file.path} has no cube '{wanted}'; the choices for --variable: "
                f"{listed(cubes + planes)}."
            )
    else:
        spectral = [array for array in cubes if any(map(cf.BAND_NAME.fullmatch, array.dims))]
        found = (planes if options.plane else []) or spectral or cubes
    if len(found) > 1:
        raise FormatError(
            f"{file.path} holds more than one cube; choose one with --variable: {listed(found)}."
        )
    if not found:
        raise NoCube(
            f"There is no cube of three axes in {file.path}; save one time or depth by itself, or "
            f"choose an image with --variable: {listed(planes)}."
        )
    return found[0]


def _visible(file: File, array: Array) -> dict[str, Array]:
    """The other arrays that share its dimensions' lengths, by name. Its own group's prevail."""
    sides, group = dict(zip(array.dims, array.shape, strict=True)), posixpath.dirname(array.path)
    sides.pop("", None)  # An unnamed dimension is shared with nothing.
    others = sorted(file.arrays.values(), key=lambda other: posixpath.dirname(other.path) == group)
    return {
        posixpath.basename(other.path): other
        for other in others
        if all(sides.get(dim, n) == n for dim, n in zip(other.dims, other.shape, strict=True))
    }


def _crs_from_parameters(file: File, array: Array) -> str | None:
    """GDAL's reading of a grid mapping that has CF's parameters and no WKT."""
    from hsisr.formats import gdal

    with gdal.open_dataset(file.path, name=f'NETCDF:"{{}}":/{array.path}') as dataset:
        return gdal.read_georeference(dataset).crs


def open_array(file: File, array: Array, band_axis: int | None = None) -> Source:
    """An array as a cube, with all that CF's conventions say of it."""
    axes, others = long_axes(array), _visible(file, array)
    names = [array.dims[axis] for axis in axes]
    named = cf.layout(names, others)
    layout = named or layout_with_bands_at(2 if band_axis is None else band_axis)
    if named and band_axis is not None and len(axes) == 3 and named.index("b") != band_axis:
        layout = layout_with_bands_at(band_axis)
    cube = file.cube(array, layout)
    bands = cube.shape[2]
    if all(names):
        dims: dict[str, Any] = dict(zip(layout, names, strict=False))
        metadata = cf.describe(array, dims, others)
    else:
        vectors = {name: other for name, other in others.items() if other.shape == (bands,)}
        metadata = cf.stored_values(array, bands).completed(cf.spectrum(vectors))
    if metadata.nodata is not None and array.dtype != array.data.dtype:
        metadata = replace(metadata, nodata=metadata.nodata % 2 ** (8 * array.dtype.itemsize))
    ground = metadata.georeference
    if ground.transform and not ground.crs and cf.grid_mapping(array, others):
        ground = replace(ground, crs=_crs_from_parameters(file, array))
    tags = cf.kept_tags(file.attrs) | dict(metadata.tags)
    name = posixpath.basename(array.path)
    cube.metadata = replace(metadata, georeference=ground, tags=tags, variable=name)
    if cf.numbers(array.attrs.get(RECORDED_SHAPE, ())) == cube.shape:
        record = Metadata.from_record(cf.text(array.attrs[RECORD]))
        if ground.geolocation or ground.transform != record.georeference.transform:
            record = replace(record, georeference=ground)
        lists = {"wavelength_units": record.wavelength_units, "band_tags": record.band_tags}
        known = replace(cube.metadata, georeference=record.georeference, tags={}, **lists)  # type: ignore[arg-type]
        cube.metadata = known.completed(record)
        return cube
    if not named and band_axis is None:
        check_band_axis(cube)
    upward = ground.transform and ground.transform[5] > 0 and not any(ground.transform[2::2])
    return _Upturned(cube, ground) if upward else cube


def open_any(file: File, options: ReadOptions) -> Source:
    return open_array(file, _choose(file, options), options.band_axis)

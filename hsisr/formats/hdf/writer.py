"""Writes NetCDF-4 by the CF conventions."""

import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hsisr.core.geolocation import centres
from hsisr.core.georeference import Georeference
from hsisr.core.metadata import RECORD, Metadata, with_provenance
from hsisr.core.window import Window
from hsisr.formats import cf
from hsisr.formats.base import OutputProfile, Sink, box
from hsisr.formats.hdf.chunks import CHUNK, create_cube_dataset, variable_name, write_chunks
from hsisr.formats.hdf.file import File
from hsisr.formats.hdf.reader import RECORDED_SHAPE

OWN_NAMES = ("x", "y", "lon", "lat", "crs", "band", "wavelength", "fwhm", "good_bands")
DEGREES = {
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
}


def _annotate(item: Any, attrs: dict[str, Any]) -> None:
    """Set attributes. Text has a fixed length, which is NetCDF's `char`."""
    for name, value in attrs.items():
        text = isinstance(value, str)
        item.attrs[name] = np.bytes_(value.encode("utf-8", "replace")) if text else value


def _grid_mapping(ground: Georeference) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The attributes of a CRS and of its y and x, as GDAL writes them into a tiny file."""
    from rasterio.shutil import copy

    from hsisr.formats import gdal

    if not ground.crs:
        return {}, [{}, {}]
    with tempfile.TemporaryDirectory() as folder:
        size: dict[str, Any] = {"width": 2, "height": 2, "count": 1, "dtype": "uint8"}
        with gdal.open_dataset(Path(folder, "a.tif"), "w", driver="GTiff", **size) as dataset:
            gdal.write_georeference(dataset, Georeference(ground.crs, (0, 1, 0, 2, 0, -1)))
        copy(Path(folder, "a.tif"), Path(folder, "a.nc"), driver="netCDF")
        with File(Path(folder, "a.nc")) as file:
            mapping = file.find(cf.attribute(file["Band1"], "grid_mapping"))
            found = [mapping, *map(file.find, file["Band1"].dims)]
            attrs, *axes = (
                {k: cf.text(v) if isinstance(v, bytes) else v for k, v in array.attrs.items()}
                if array
                else {}
                for array in found
            )
    return attrs | {"crs_wkt": ground.crs, "spatial_ref": ground.crs}, axes


class NetcdfSink(Sink):
    """One variable of (band, y, x), which is the order that GDAL needs."""

    layout = "brc"

    def __init__(self, path: Path, profile: OutputProfile) -> None:
        metadata, (rows, columns, bands) = profile.metadata, profile.shape
        self.file = h5py.File(path, "w", track_order=True, rdcc_nbytes=0)
        self.geolocation, self.block = metadata.georeference.geolocation, profile.tile_side(CHUNK)
        name = variable_name(metadata.variable, OWN_NAMES)
        self.dataset = create_cube_dataset(self.file, name, profile, self.layout, self.block)
        axes = [self._bands(metadata, bands), *self._ground(metadata.georeference, rows, columns)]
        for dim, axis in zip(self.dataset.dims, axes, strict=True):
            dim.attach_scale(axis)
        self._describe(profile)

    def _vector(self, name: str, values: Any, attrs: dict[str, Any], along: Any = None) -> Any:
        """A variable along a dimension, or else the dimension's own coordinate."""
        dataset = self.file.create_dataset(name, data=values)
        _annotate(dataset, {key: value for key, value in attrs.items() if value is not None})
        if along is None:
            dataset.make_scale(name)
        else:
            dataset.dims[0].attach_scale(along)
        return dataset

    def _bands(self, metadata: Metadata, bands: int) -> Any:
        """The band dimension. CF lets wavelengths be its coordinate only if they are in order."""
        unit = metadata.wavelength_units
        units = {"units": next((k for k, v in cf.UNITS.items() if v == unit), unit)}
        steps = np.diff(metadata.wavelengths or [np.nan] * 2)
        if (steps > 0).all() or (steps < 0).all():
            axis = self._vector("wavelength", metadata.wavelengths, units)
        else:
            axis = self._vector("band", np.arange(1, bands + 1, dtype=np.int32), {})
        flags = metadata.good_bands and np.array(metadata.good_bands, np.int8)
        lists = {"wavelength": metadata.wavelengths, "fwhm": metadata.fwhm, "good_bands": flags}
        self.coordinates = [n for n, v in lists.items() if v is not None and n not in self.file]
        for name in self.coordinates:
            self._vector(name, lists[name], {} if name == "good_bands" else units, axis)
        return axis

    def _ground(self, ground: Georeference, rows: int, columns: int) -> list[Any]:
        """The y and x dimensions. Without a falling y, GDAL would turn the image upside down."""
        transform = (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)
        counting = not (ground.transform or ground.geolocation)
        attrs = [{"units": cf.PIXELS, "axis": name if counting else None} for name in "YX"]
        if ground.transform:
            mapping, described = _grid_mapping(ground)
            mapping["GeoTransform"] = " ".join(map(repr, map(float, ground.transform)))
            _annotate(self.file.create_dataset("crs", data=np.int32(0)), mapping)
            _annotate(self.dataset, {"grid_mapping": "crs"})
            self.coordinates.append("crs")  # xarray then keeps it with the cube.
            if not any(ground.transform[2::2]):
                transform = ground.transform
                attrs = [axis | {"axis": name} for axis, name in zip(described, "YX", strict=True)]
            else:
                self.notes = [
                    *self.notes,
                    "CF has no rotated grids; only GDAL will place this one.",
                ]
        y = transform[3] + transform[5] * (np.arange(rows) + 0.5)
        x = transform[0] + transform[1] * (np.arange(columns) + 0.5)
        axes = [self._vector("y", y, attrs[0]), self._vector("x", x, attrs[1])]
        for name in DEGREES if self.geolocation else ():
            plane = self.file.create_dataset(
                name, (rows, columns), float, chunks=self.dataset.chunks[1:]
            )
            _annotate(plane, DEGREES[name])
            self.coordinates.append(name)
            for dim, axis in zip(plane.dims, axes, strict=True):
                dim.attach_scale(axis)
        return axes

    def _describe(self, profile: OutputProfile) -> None:
        metadata = profile.metadata
        attrs: dict[str, Any] = {RECORD: metadata.to_record(), RECORDED_SHAPE: profile.shape}
        attrs |= {"coordinates": " ".join(self.coordinates)} if self.coordinates else {}
        if metadata.nodata is not None:
            attrs["_FillValue"] = np.array([metadata.nodata]).astype(profile.dtype)
        scales = metadata.scales or ((1 / metadata.divisor,) if metadata.divisor else ())
        packing = {"scale_factor": scales, "add_offset": metadata.offsets or ()}
        units = {tags.get("units") for tags in metadata.band_tags or ()}
        if all(len(set(values)) < 2 for values in packing.values()):
            attrs |= {name: float(values[0]) for name, values in packing.items() if values}
            attrs |= {"units": units.pop()} if len(units) == 1 and None not in units else {}
        else:
            for name in filter(packing.__getitem__, packing):
                self._vector(f"band_{name}", packing[name], {}, self.dataset.dims[0][0])
            self.notes = [
                *self.notes,
                "CF has one scale for all bands, so readers give the stored values; each band's "
                "own are in band_scale_factor and band_add_offset.",
            ]
        _annotate(self.dataset, attrs)
        provenance = with_provenance(Metadata(provenance=metadata.provenance))
        _annotate(self.file, {"Conventions": "CF-1.8", **cf.kept_tags(metadata.tags), **provenance})

    def write(self, window: Window, values: np.ndarray) -> None:
        write_chunks(self.dataset, self.layout, window, values)
        if self.geolocation:
            for name, plane in zip(DEGREES, self.geolocation.places(centres(window)), strict=True):
                self.file[name][box("rc", window)] = plane

    def close(self) -> None:
        self.file.close()

    finish = close

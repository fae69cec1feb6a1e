"""Tells a TIFF of one image from a stack of pages, and reads the stacks: plain, ImageJ and OME."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.formats.base import (
    Box,
    ReadOptions,
    StoredCube,
    ask_for_band_axis,
    layout_with_bands_at,
)
from hsisr.formats.raw import RawArray, scratch_file, spool
from hsisr.formats.tiff.integrity import checked_tiff, ends_within, image_pages

TALLEST_STRIP = 512
"""Compressed strips taller than this are decoded once, not once for every window."""


def open_tiff(path: Path, options: ReadOptions) -> Source:
    with checked_tiff(path) as (tiff, damage):
        pages = image_pages(tiff)
        stacked = len(pages) > 1 or (tiff.imagej_metadata or {}).get("images", 1) > 1
        stack = _open_stack(path, tiff, pages, options) if stacked else None
        if damage.found or not ends_within(tiff):
            raise FormatError(f"{path} is cut short or damaged; copy it again.")
    if stack:
        return stack
    from hsisr.formats.tiff.geotiff import GdalCube

    first = pages[0]
    return GdalCube(path, "GTiff", first.compression != 1 and first.rowsperstrip > TALLEST_STRIP)


def _band_axis(path: Path, shape: tuple[int, ...], bare_array: bool) -> int:
    """Pages are bands, unless the file is an array of unnamed axes that may have its bands last."""
    pages, rows, columns = shape
    if not bare_array or rows == columns:
        return 0
    if pages == rows:
        return 2
    if pages < min(rows, columns):
        return 0
    raise ask_for_band_axis(str(path), shape)


def _stack_metadata(path: Path, tiff: tifffile.TiffFile, bands: int) -> Metadata:
    metadata = Metadata()
    if tiff.is_ome:
        root = ElementTree.fromstring(tiff.ome_metadata or "")
        channels = [channel.attrib for channel in root.iterfind(".//{*}Channel")]
        if len(channels) == bands and all("EmissionWavelength" in c for c in channels):
            metadata = Metadata(
                wavelengths=tuple(float(c["EmissionWavelength"]) for c in channels),
                wavelength_units=channels[0].get("EmissionWavelengthUnit", "nm"),
            )
        if len(channels) == bands and all("Name" in c for c in channels):
            metadata = replace(metadata, band_names=tuple(c["Name"] for c in channels))
    labels = (tiff.imagej_metadata or {}).get("Labels")
    if isinstance(labels, list) and len(labels) == bands:
        metadata = replace(metadata, band_names=tuple(labels))
    if tiff.is_geotiff or "GDAL_NODATA" in tiff.pages.first.tags:
        from hsisr.formats import gdal

        with gdal.open_dataset(path, driver="GTiff") as dataset:
            georeference = gdal.read_georeference(dataset)
            metadata = replace(metadata, georeference=georeference, nodata=dataset.nodata)
    return metadata


def _decoded_pages(path: Path, offsets: list[int]) -> Iterator[tuple[Box, np.ndarray]]:
    """Through GDAL, which has the LZW and JPEG decoders that tifffile lacks by itself."""
    from hsisr.formats import gdal

    for index, offset in enumerate(offsets):
        with gdal.open_dataset(path, prefix=f"GTIFF_DIR:off:{offset}:") as dataset:
            yield np.s_[index : index + 1, :, :], dataset.read()


def _open_stack(
    path: Path, tiff: tifffile.TiffFile, pages: list[Any], options: ReadOptions
) -> Source:
    series, first = tiff.series[0], pages[0]
    several = len(tiff.series) > 1 and series.ndim > 2
    if first.samplesperpixel > 1 or sum(side > 1 for side in series.shape[:-2]) > 1 or several:
        raise FormatError(
            f"{path} holds more than one cube (axes {series.axes}, shape {series.shape}); "
            "save one time, depth or position by itself."
        )
    if any(page.dtype != first.dtype for page in pages):
        raise FormatError(f"The pages of {path} differ in data type; save them all in one type.")
    shape = (max(len(pages), series.size // first.size), *first.shape)
    axis = options.band_axis
    if axis is None:
        axis = 2 if series.axes[:2] == "YX" and series.ndim > 2 else None
    if axis is None:
        axis = _band_axis(path, shape, series.kind == "shaped" and series.axes[0] == "Q")
    start = series.dataoffset if series.size == np.prod(shape) else None
    offsets, dtype = [page.offset for page in pages], first.dtype.newbyteorder(tiff.byteorder)

    def array(cube: StoredCube) -> RawArray:
        if start is not None:
            return RawArray(cube.held.enter_context(path.open("rb")), shape, dtype, start)
        file = cube.held.enter_context(scratch_file())
        return spool(file, shape, cube.dtype, _decoded_pages(path, offsets))

    metadata = _stack_metadata(path, tiff, shape[axis])
    return StoredCube(path, layout_with_bands_at(axis), shape, dtype, metadata, array)

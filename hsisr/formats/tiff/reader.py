"""Tells a TIFF of one image from a stack of pages, and reads the stacks: plain, ImageJ and OME."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.formats.band_axis import ask_for_band_axis, check_band_axis
from hsisr.formats.base import Box, ReadOptions, Sliceable, StoredCube, layout_with_bands_at
from hsisr.formats.raw import RawArray, scratch_file, spool
from hsisr.formats.sidecars import add_sidecars
from hsisr.formats.tiff.integrity import checked_tiff, ends_within, image_pages
from hsisr.formats.tiff.microscopy import is_one_of_several_files, stack_metadata

TALLEST_STRIP = 512
"""Compressed strips taller than this are decoded once, not once for every window."""
PLAIN_COLOURS = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
"""GDAL may convert the others."""


@dataclass(frozen=True)
class _BandsFirst:
    array: RawArray

    def __getitem__(self, index: Box) -> np.ndarray:
        return self.array[*index[1:], index[0]].transpose(2, 0, 1)


def _plain_pixels(path: Path, page: Any) -> Sliceable | None:
    """(bands, rows, columns) of an image whose strips lie uncompressed and in order."""
    if not page.is_final or page.is_tiled or page.photometric not in PLAIN_COLOURS:
        return None
    planes, _, rows, columns, samples = page.shaped
    dtype, start = page.dtype.newbyteorder(page.parent.byteorder), page.dataoffsets[0]
    if dtype.kind not in "iuf" or sum(page.databytecounts) < page.nbytes or not start:
        return None
    if samples > 1:
        return _BandsFirst(RawArray(path, (rows, columns, samples), dtype, start))
    return RawArray(path, (planes, rows, columns), dtype, start)


def open_bare_band(path: Path) -> Source | None:
    """An uncompressed image of one band without its metadata. It keeps no file open."""
    with checked_tiff(path) as (tiff, _):
        page = tiff.pages.first
        if page.ndim > 2 or not ends_within(tiff) or not (pixels := _plain_pixels(path, page)):
            return None
        assert page.dtype
        return StoredCube(path, "brc", (1, *page.shape), page.dtype, Metadata(), lambda _: pixels)


def open_tiff(path: Path, options: ReadOptions) -> Source:
    with checked_tiff(path) as (tiff, damage):
        pages = image_pages(tiff)
        stacked = len(pages) > 1 or (tiff.imagej_metadata or {}).get("images", 1) > 1
        if not (stacked or options.plane) and is_one_of_several_files(tiff):
            raise FormatError(f"{path} is part of a multi-file OME set; give the folder.")
        stack = _open_stack(path, tiff, pages, options) if stacked else None
        if damage.found or not ends_within(tiff):
            raise FormatError(f"{path} is cut short or damaged; copy it again.")
        if stack:
            return stack
        from hsisr.formats.gdal_cube import GdalCube

        first = pages[0]
        one_strip = first.compression != 1 and first.rowsperstrip > TALLEST_STRIP
        cube = GdalCube(path, "GTiff", one_strip, _plain_pixels(path, first))
        if tiff.is_ome or tiff.is_imagej:
            # The description gives the old size and layout, and would be false of any result.
            tags = {k: v for k, v in cube.metadata.tags.items() if k != "TIFFTAG_IMAGEDESCRIPTION"}
            described = stack_metadata(tiff, cube.shape[2])
            cube.metadata = replace(cube.metadata, tags=tags).completed(described)
    return cube


def _band_axis(path: Path, shape: tuple[int, ...]) -> int:
    """The likely band axis of an array that was saved without names for its axes."""
    pages, rows, columns = shape
    if rows != columns and pages == rows:
        return 2
    if rows == columns or pages < min(rows, columns):
        return 0
    raise ask_for_band_axis(str(path), shape)


def _georeferenced(path: Path, tiff: tifffile.TiffFile) -> Metadata:
    """What the GeoTIFF tags of a stack's first page say."""
    if not (tiff.is_geotiff or "GDAL_NODATA" in tiff.pages.first.tags):
        return Metadata()
    from hsisr.formats import gdal

    with gdal.open_dataset(path, driver="GTiff") as dataset:
        return Metadata(georeference=gdal.read_georeference(dataset), nodata=dataset.nodata)


def _decoded_pages(path: Path, offsets: list[int]) -> Iterator[tuple[Box, np.ndarray]]:
    """Each page's pixels, from GDAL, which has the LZW and JPEG decoders that tifffile lacks."""
    from hsisr.formats import gdal

    for index, offset in enumerate(offsets):
        with gdal.open_dataset(path, name=f"GTIFF_DIR:off:{offset}:{{}}") as dataset:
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
    assumed = axis is None and series.kind == "shaped" and series.axes == "QYX"
    if axis is None:
        axis = _band_axis(path, shape) if assumed else 0
    start = series.dataoffset if series.size == np.prod(shape) else None
    offsets, dtype = [page.offset for page in pages], first.dtype.newbyteorder(tiff.byteorder)

    def array(cube: StoredCube) -> RawArray:
        if start is not None:
            return RawArray(cube.held.enter_context(path.open("rb")), shape, dtype, start)
        file = cube.held.enter_context(scratch_file())
        return spool(file, shape, cube.dtype, _decoded_pages(path, offsets))

    metadata = stack_metadata(tiff, shape[axis]).completed(_georeferenced(path, tiff))
    cube = StoredCube(path, layout_with_bands_at(axis), shape, dtype, metadata, array)
    if assumed:
        check_band_axis(cube, axis, doubtful=2 * shape[0] > min(shape[1:]))
    add_sidecars(cube, path, "GTiff")
    if axis:  # Its pages are no images, so it is no stack to a viewer.
        cube.metadata = replace(cube.metadata, stack=None)
    return cube

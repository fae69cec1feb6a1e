"""Photographs, NumPy arrays, and folders of one image per band."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import PHOTOGRAPH_BANDS, Cube, Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.formats.base import Box, ReadOptions, StoredCube, layout_with_bands_at
from hsisr.formats.mat.reader import array_band_axis
from hsisr.formats.raw import RawArray, scratch_file, spool

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".webp")
BAND_SUFFIXES = (*IMAGE_SUFFIXES, ".tif", ".tiff")
MOST_PREVIEWS = 2
"""A folder of bands may also hold this many colour pictures, as CAVE's do."""
PNG_DEPTH_BYTE = 24

Opener = Callable[[Path], Source]


def open_image(path: Path) -> Source:
    from PIL import Image

    with Image.open(path) as image:
        colour = len(image.getbands()) > 1 or image.mode in ("P", "1")
        if colour and image.format == "PNG" and path.read_bytes()[PNG_DEPTH_BYTE] == 16:
            from hsisr.formats.tiff.geotiff import GdalCube

            return GdalCube(path, "PNG", one_strip=True)  # Pillow would keep only 8 bits.
        values = np.atleast_3d(np.asarray(image.convert("RGB") if colour else image))
    if colour and (values == values[..., :1]).all():
        values = values[..., :1]
    cube = Cube(values, name=str(path))
    cube.files = (path,)
    return cube


def open_npy(path: Path, options: ReadOptions) -> Source:
    mapped = np.load(path, mmap_mode="r")
    if mapped.ndim not in (2, 3):
        raise FormatError(f"{path} has {mapped.ndim} axes; save a rows x columns x bands array.")
    shape, dtype, offset = (*mapped.shape, 1)[:3], mapped.dtype, mapped.offset
    axis = array_band_axis(str(path), shape) if options.band_axis is None else options.band_axis
    layout = layout_with_bands_at(axis)
    if np.isfortran(mapped):
        layout, shape = layout[::-1], shape[::-1]

    def array(cube: StoredCube) -> RawArray:
        return RawArray(cube.held.enter_context(path.open("rb")), shape, dtype, offset)

    return StoredCube(path, layout, shape, dtype, Metadata(), array)


def natural_order(path: Path) -> list[str | float]:
    """Band 2 before band 10, and 450.5 nm before 450.75 nm."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", path.stem.lower())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def visible(folder: Path) -> list[Path]:
    return sorted((p for p in folder.iterdir() if not p.name.startswith(".")), key=natural_order)


def band_files(folder: Path, opener: Opener) -> list[Path]:
    """The folder's one-band images in order, or none if it is not a folder of bands."""
    bands: list[Path] = []
    previews, sizes = 0, set()
    for path in visible(folder):
        if path.suffix.lower() in BAND_SUFFIXES:
            with opener(path) as image:
                shape = image.shape
            if shape[2] == 1:
                bands.append(path)
                sizes.add(shape)
            elif shape[2] > PHOTOGRAPH_BANDS or (previews := previews + 1) > MOST_PREVIEWS:
                return []
    return bands if len(bands) > max(previews, 1) and len(sizes) == 1 else []


def open_folder(folder: Path, opener: Opener) -> Source:
    entries = visible(folder)
    if len(entries) == 1 and entries[0].is_dir():
        return open_folder(entries[0], opener)
    files = band_files(folder, opener)
    if not files:
        raise FormatError(
            f"{folder} is not a folder of one image per band, all of one size; name its files."
        )
    with opener(files[0]) as first:
        shape, dtype = (len(files), *first.shape[:2]), first.dtype

    def bands() -> Iterator[tuple[Box, np.ndarray]]:
        for index, path in enumerate(files):
            with opener(path) as image:
                grid = image.metadata.georeference.transform
                if (image.dtype, grid) != (dtype, georeference.transform):
                    raise FormatError(
                        f"{path} differs from {files[0].name} in data type or map grid; "
                        "keep only the bands of one cube in the folder."
                    )
                yield np.s_[index : index + 1, :, :], image.read(image.bounds)[None, ..., 0]

    def array(cube: StoredCube) -> RawArray:
        return spool(cube.held.enter_context(scratch_file()), shape, dtype, bands())

    georeference, names = first.metadata.georeference, tuple(path.stem for path in files)
    metadata = Metadata(band_names=names, georeference=georeference, nodata=first.metadata.nodata)
    named = [re.search(r"([0-9]+\.?[0-9]*)[ _]?nm", name, re.IGNORECASE) for name in names]
    if all(named):
        wavelengths = tuple(float(match[1]) for match in named if match)
        metadata = replace(metadata, wavelengths=wavelengths, wavelength_units="Nanometers")
    cube = StoredCube(folder, "brc", shape, dtype, metadata, array)
    cube.files = tuple(files)
    return cube

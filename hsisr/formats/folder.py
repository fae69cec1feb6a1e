"""A folder of one image for each band."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.cube import PHOTOGRAPH_BANDS, Source
from hsisr.core.encoding import Encoding
from hsisr.core.errors import FormatError
from hsisr.core.gaps import read_with_gaps
from hsisr.core.metadata import Metadata
from hsisr.formats.base import Box, StoredCube
from hsisr.formats.images import IMAGE_SUFFIXES
from hsisr.formats.raw import RawArray, scratch_file, spool

BAND_SUFFIXES = (*IMAGE_SUFFIXES, ".tif", ".tiff", ".jp2")
MOST_PREVIEWS = 2
"""A folder of bands may also hold this many colour pictures, as CAVE's do."""
NEUTRAL = {"scales": 1.0, "offsets": 0.0, "good_bands": True, "band_tags": {}}
"""What a band gets whose file lacks something that another's has."""

Opener = Callable[[Path], Source]


def natural_order(path: Path) -> list[str | float]:
    """A sort key that puts band 2 before band 10, and 450.5 nm before 450.75 nm."""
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


def _joined(parts: list[Metadata], names: tuple[str, ...]) -> Metadata:
    """The metadata of a cube, from that of each of its bands."""
    first = parts[0]
    shared = {k: v for k, v in first.tags.items() if all(p.tags.get(k) == v for p in parts)}
    lists: dict[str, Any] = {
        name: tuple((getattr(part, name) or [neutral])[0] for part in parts)
        for name, neutral in NEUTRAL.items()
        if any(getattr(part, name) for part in parts)
    }
    if len({part.wavelength_units for part in parts}) == 1:
        for name in ("wavelengths", "fwhm"):
            if all(getattr(part, name) for part in parts):
                lists[name] = tuple(getattr(part, name)[0] for part in parts)
    metadata = Metadata(band_names=names, georeference=first.georeference, tags=shared, **lists)
    if "wavelengths" in lists:
        return replace(metadata, wavelength_units=first.wavelength_units)
    if all(centres := [part.nanometres for part in parts]):
        wavelengths = tuple(centre[0] for centre in centres if centre)
        return replace(metadata, wavelengths=wavelengths, wavelength_units="Nanometers")
    return metadata


def open_folder(folder: Path, opener: Opener) -> Source:
    entries, real = visible(folder), Path(os.path.realpath(folder))
    if len(entries) == 1 and entries[0].is_dir() and not real.is_relative_to(entries[0].resolve()):
        return open_folder(entries[0], opener)
    files = band_files(folder, opener)
    if not files:
        raise FormatError(
            f"{folder} is not a folder of one image per band, all of one size; name its files."
        )
    images, markers = [], []
    for path in files:
        with opener(path) as image:
            images.append(image)
            markers.append(Encoding.for_output(image, image.dtype).nodata)
        grids = (cube.metadata.georeference.transform for cube in (image, images[0]))
        if image.dtype != images[0].dtype or len(set(grids)) > 1:
            raise FormatError(
                f"{path} differs from {files[0].name} in data type or map grid; "
                "keep only the bands of one cube in the folder."
            )
    shape, dtype = (len(files), *images[0].shape[:2]), images[0].dtype
    nodata = next((marker for marker in markers if marker is not None), None)

    def bands() -> Iterator[tuple[Box, np.ndarray]]:
        for index, path in enumerate(files):
            with opener(path) as image:
                values, gaps = read_with_gaps(image, image.bounds)
            if gaps is not None and nodata is not None:  # Each file may mark them differently.
                values = np.where(gaps, np.array(nodata).astype(dtype), values)
            yield np.s_[index : index + 1, :, :], values[None, ..., 0]

    def array(cube: StoredCube) -> RawArray:
        return spool(cube.held.enter_context(scratch_file()), shape, dtype, bands())

    metadata = _joined([image.metadata for image in images], tuple(path.stem for path in files))
    cube = StoredCube(folder, "brc", shape, dtype, replace(metadata, nodata=nodata), array)
    cube.files = tuple(file for image in images for file in image.files)
    return cube

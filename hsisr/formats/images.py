"""Photographs and NumPy arrays."""

from pathlib import Path

import numpy as np

from hsisr.core.cube import Cube, Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import PROVENANCE_PREFIX, Metadata
from hsisr.formats.adjustment import Masked
from hsisr.formats.band_axis import check_band_axis
from hsisr.formats.base import ReadOptions, StoredCube, layout_with_bands_at
from hsisr.formats.raw import RawArray
from hsisr.formats.sidecars import add_sidecars

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".webp")
PNG_DEPTH_BYTE = 24
MADE_BY = f"{PROVENANCE_PREFIX}version"
"""The key of the text that marks a picture as hsisr's own."""


def open_image(path: Path) -> Source:
    """A photograph, whose transparent pixels are gaps. If it is grey, it has one band."""
    from PIL import Image

    with Image.open(path) as image:
        colour = len(image.getbands()) > 1 or image.mode in ("P", "1")
        if colour and image.format == "PNG" and path.read_bytes()[PNG_DEPTH_BYTE] == 16:
            from hsisr.formats.gdal_cube import GdalCube

            return GdalCube(path, "PNG", one_strip=True)  # Pillow would keep only 8 bits.
        values = np.atleast_3d(np.asarray(image.convert("RGBA") if colour else image))
        provenance = {"version": image.info[MADE_BY]} if MADE_BY in image.info else {}
    values, alpha = values[..., :3], values[..., 3:]
    if colour and (values == values[..., :1]).all():
        values = values[..., :1]
    cube = Cube(values, Metadata(provenance=provenance), name=str(path))
    cube.files = (path,)
    add_sidecars(cube, path)
    return cube if alpha.all() else Masked(cube, Cube(alpha), keep=True)


def open_npy(path: Path, options: ReadOptions) -> Source:
    mapped = np.load(path, mmap_mode="r")
    if mapped.ndim not in (2, 3):
        raise FormatError(f"{path} has {mapped.ndim} axes; save a rows x columns x bands array.")
    shape, dtype, offset = (*mapped.shape, 1)[:3], mapped.dtype, mapped.offset
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype
    assumed = options.band_axis is None or mapped.ndim == 2
    layout = layout_with_bands_at(2 if assumed else options.band_axis or 0)
    if mapped.flags.fnc:
        layout, shape = layout[::-1], shape[::-1]

    def array(cube: StoredCube) -> RawArray:
        return RawArray(cube.held.enter_context(path.open("rb")), shape, dtype, offset)

    cube = StoredCube(path, layout, shape, dtype, Metadata(), array)
    if assumed:
        check_band_axis(cube)
    return cube

"""EMIT: a swath, with the map grid on which NASA shows it, and masks in a second file."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hsisr.core.cube import Part, Source
from hsisr.core.errors import FormatError
from hsisr.formats.cf import text
from hsisr.formats.hdf.file import File
from hsisr.formats.hdf.reader import open_array
from hsisr.formats.products.base import optional_part, part, product, swath
from hsisr.formats.stack import Flags

CUBES = {"reflectance": "L2A", "radiance": "L1B", "mask": "L2A mask"}
COMPANION = re.compile(r"EMIT_L\w\w_(MASK|OBS|RFLUNCERT)_.*\.nc", re.I)
CLOUDS = ("cloud flag", "cirrus flag")
PIXEL = 60


def _from_mask_file(path: Path, decode: Callable[[File], Source]) -> Source:
    file = File(path)
    try:
        mask = decode(file)
    except BaseException:
        file.close()
        raise
    mask.held.enter_context(file)
    return mask


def _clouds(file: File) -> Source:
    names = [text(name).lower() for name in file["sensor_band_parameters/mask_bands"][...]]
    if not (layers := [index for index, name in enumerate(names) if name in CLOUDS]):
        raise FormatError(f"{file.path} has no cloud flag; give a mask file of your own.")
    return Flags(Part(file.cube(file["mask"]), bands=layers), lambda flags: (flags > 0).any(2))


def open_emit(file: File) -> Source | None:
    array = file.find(*CUBES)
    if not array or array.dims[:2] != ("downtrack", "crosstrack"):
        return None
    cube, table = open_array(file, array), file.find("location/glt_x")
    grid = (tuple(map(float, file.attrs["geotransform"])), table.shape) if table else ()
    ground = swath(file.find("location/lon"), file.find("location/lat"), PIXEL, *grid)
    names = [re.sub("_L(2A_RFL|1B_RAD)_", "_L2A_MASK_", file.path.name, count=1)]
    if names != [file.path.name]:

        def interpolated(masks: File) -> Source:
            """The values that NASA filled in for bad detector elements, a bit for each band."""
            bands, packed = cube.shape[2], masks.find("band_mask")
            if not packed:
                return Flags(masks.cube(masks["mask"]), lambda flags: np.zeros(flags.shape[:2]))
            return Flags(masks.cube(packed), lambda bits: np.unpackbits(bits, 2, bands), bands)

        cube.companions = {
            "clouds": lambda: _from_mask_file(part(file.path, names, "its masks"), _clouds)
        }
        if found := optional_part(file.path, names):
            cube.companions["defects"] = lambda: _from_mask_file(found, interpolated)
    centres = cube.metadata.wavelengths
    return product(cube, f"EMIT {CUBES[array.path]}", georeference=ground, wavelengths=centres)

"""PACE OCI: swaths of level 1B and 2. Level 3 is plain CF."""

import numpy as np

from hsisr.core.cube import Source
from hsisr.formats.cf import numbers, stored_values, text
from hsisr.formats.hdf.file import Array, File
from hsisr.formats.hdf.reader import open_array
from hsisr.formats.products.base import product, swath
from hsisr.formats.stack import Flags, Stacked

DETECTORS = ("blue", "red", "SWIR")
CLOUDS = ("CLDICE", "CLOUD")


def _clouds(file: File, flags: Array) -> Source:
    bits = zip(text(flags.attrs["flag_meanings"]).split(), flags.attrs["flag_masks"], strict=True)
    cloudy = np.bitwise_or.reduce([0, *(int(bit) for name, bit in bits if name in CLOUDS)])
    return Flags(file.cube(flags), lambda values: (values & cloudy) != 0)


def _level_1(file: File) -> Source:
    arrays = [file[f"observation_data/rhot_{name}"] for name in DETECTORS]
    centres = [file[f"sensor_band_parameters/{name}_wavelength"][...] for name in DETECTORS]
    packing = stored_values(arrays[0], sum(array.shape[0] for array in arrays))
    cube = Stacked(str(file.path), [file.cube(array, "brc") for array in arrays], packing)
    ground = swath(*(file.find(f"geolocation_data/{n}") for n in ("longitude", "latitude")))
    wavelengths = [centre for part in centres for centre in numbers(part)]
    return product(cube, "PACE OCI L1B", wavelengths=wavelengths, georeference=ground)


def open_pace(file: File) -> Source | None:
    if file.find(*(f"observation_data/rhot_{name}" for name in DETECTORS)):
        return _level_1(file)
    if not (array := file.find("geophysical_data/Rrs", "geophysical_data/rhos")):
        return None
    cube = open_array(file, array, band_axis=2)
    cube.companions = {"clouds": lambda: _clouds(file, file["geophysical_data/l2_flags"])}
    ground = swath(*(file.find(f"navigation_data/{n}") for n in ("longitude", "latitude")))
    centres = numbers(file["sensor_band_parameters/wavelength_3d"][...])
    return product(cube, "PACE OCI L2", wavelengths=centres, georeference=ground)

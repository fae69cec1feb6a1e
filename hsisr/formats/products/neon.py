"""NEON's airborne reflectance, as flight lines or tiles."""

import posixpath
import re

import numpy as np

from hsisr.core.cube import Source
from hsisr.formats.cf import numbers, text
from hsisr.formats.hdf.file import File
from hsisr.formats.products.base import mapped, product
from hsisr.formats.stack import Flags

CLOUD_CLASS = re.compile(r"(?<!not )(?<!no )\b(cloud|cirrus)(?!.*shadow)", re.I)


def open_neon(file: File) -> Source | None:
    array = file.find(
        *(path for path in file.arrays if path.endswith("Reflectance/Reflectance_Data"))
    )
    if not array:
        return None
    group = posixpath.dirname(array.path)
    spectral, system = (f"{group}/Metadata/{n}" for n in ("Spectral_Data", "Coordinate_System"))
    centres, widths = (
        np.array(numbers(file[f"{spectral}/Wavelength"][...])),
        file.find(f"{spectral}/FWHM"),
    )
    windows = [v for k, v in file.group_attrs(group).items() if k.startswith("Band_Window_")]
    bad = np.any([(centres >= min(ends)) & (centres <= max(ends)) for ends in windows], 0)
    info = text(file[f"{system}/Map_Info"][...]).split(",")
    west, north, width, height = map(float, info[3:7])
    cube = file.cube(array)
    classes = file.find(f"{group}/Metadata/Ancillary_Imagery/Haze_Cloud_Water_Map")
    if classes and "Class_Names" in classes.attrs:
        names = ",".join(map(text, np.ravel(classes.attrs["Class_Names"]))).split(",")
        cloudy = [index for index, name in enumerate(names) if CLOUD_CLASS.search(name)]
        cube.companions = {
            "clouds": lambda: Flags(file.cube(classes), lambda c: np.isin(c, cloudy))
        }
    return product(
        cube, "NEON reflectance", wavelengths=centres.tolist(), variable="Reflectance_Data",
        fwhm=widths and numbers(widths[...]), good_bands=(~bad).tolist() if windows else None,
        scales=[1 / numbers(array.attrs["Scale_Factor"])[0]] * cube.shape[2],
        nodata=numbers(array.attrs["Data_Ignore_Value"])[0],
        georeference=mapped(file[f"{system}/EPSG Code"][...], (west, width, 0, north, 0, -height)),
    )  # fmt: skip

"""PRISMA: two detectors' cubes with falling wavelengths, and a pan band six times as fine."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from hsisr.core.cube import Part, Source
from hsisr.core.georeference import Georeference
from hsisr.core.metadata import Metadata
from hsisr.formats.cf import numbers, text
from hsisr.formats.hdf.file import File
from hsisr.formats.products.base import RADIANCE, check_level, mapped, product, swath
from hsisr.formats.stack import Flags, Stacked, ZeroFilled

PIXEL, PAN_RATIO = 30, 6
DETECTORS = ("Vnir", "Swir")


def _calibration(file: File, level: str, detector: str) -> tuple[float, float]:
    """The scale and the offset."""
    if level == "L1":
        factor, offset = (
            numbers(file.attrs[f"{k}_{detector}"])[0] for k in ("ScaleFactor", "Offset")
        )
        return 1 / factor, 0 - offset
    low, high = (numbers(file.attrs[f"L2Scale{detector}{end}"])[0] for end in ("Min", "Max"))
    return (high - low) / 65535, low


def _ground(file: File, level: str, fields: str) -> Georeference:
    if level == "L2D":
        # The corner attributes give the middle of the first pixel. As text, float32 would round.
        east, north = (
            float(np.ravel(file.attrs[f"Product_ULcorner_{axis}"])[0])
            for axis in ("easting", "northing")
        )
        transform = (east - PIXEL / 2, PIXEL, 0, north + PIXEL / 2, 0, -PIXEL)
        return mapped(file.attrs["Epsg_Code"], transform)
    longitude, latitude = (
        file.find(f"{fields}/{name}", f"{fields}/{name}_VNIR") for name in ("Longitude", "Latitude")
    )
    return swath(longitude, latitude, PIXEL)


def _pan(file: File, level: str, ground: Georeference) -> Source:
    pan = file.cube(file[f"HDFEOS/SWATHS/PRS_{level}_PCO/Data Fields/Cube"])
    pan.name, (scale, offset) = f"The pan band of {file.path}", _calibration(file, level, "Pan")
    # A swath's pan band covers just the ground of its cube.
    fine = ground.regridded(PAN_RATIO) if ground.transform else Georeference()
    return product(
        pan, f"PRISMA {level} pan", scales=[scale], offsets=[offset], nodata=0, georeference=fine
    )


def open_prisma(file: File) -> Source | None:
    levels = re.findall(r"HDFEOS/SWATHS/PRS_([^_/]+)_", " ".join(file.arrays))
    if not (levels or text(file.attrs.get("Product_ID", "")).startswith("PRS_")):
        return None
    level = levels[0] if levels else text(file.attrs["Product_ID"]).split("_")[1]
    check_level(file.path, "PRISMA", level, ("L1", "L2B", "L2C", "L2D"))
    root, slots = f"HDFEOS/SWATHS/PRS_{level}_HCO", {}
    lists: dict[str, list[float]] = {"wavelengths": [], "fwhm": [], "scales": [], "offsets": []}
    for name in DETECTORS:
        centres, widths = (
            np.array(numbers(file.attrs[f"List_{k}_{name}"])) for k in ("Cw", "Fwhm")
        )
        used = np.flatnonzero((centres > 0) & (file.attrs[f"List_Cw_{name}_Flags"] > 0))[::-1]
        slots[name.upper()] = used.tolist()
        columns = np.broadcast_arrays(centres[used], widths[used], *_calibration(file, level, name))
        for values, column in zip(lists.values(), columns, strict=True):
            values += column.tolist()

    def stacked(field: str) -> Source:
        arrays = {name: file[f"{root}/Data Fields/{name}_{field}"] for name in slots}
        parts = [Part(file.cube(arrays[name], "rbc"), bands=slots[name]) for name in slots]
        return Stacked(str(file.path), parts, Metadata())

    ground = _ground(file, level, f"{root}/Geolocation Fields")
    units = RADIANCE if level in ("L1", "L2B") else ""
    cube = stacked("Cube")
    cube = ZeroFilled(
        product(cube, f"PRISMA {level}", units, nodata=0, georeference=ground, **lists)
    )
    companions: dict[str, Callable[[], Source]] = {"pan": partial(_pan, file, level, ground)}
    errors = f"PIXEL_{'SAT' if level == 'L1' else 'L2'}_ERR_MATRIX"
    if all(file.find(f"{root}/Data Fields/{name}_{errors}") for name in slots):
        companions["defects"] = partial(stacked, errors)
    if clouds := file.find(f"{root}/Data Fields/Cloud_Mask"):
        companions["clouds"] = lambda: Flags(file.cube(clouds), lambda values: values == 1)
    cube.companions = companions
    return cube

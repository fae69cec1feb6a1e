"""Planet's Tanager: an ortho product on a grid, or a basic one on a swath."""

import re

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.georeference import Georeference
from hsisr.core.metadata import Metadata
from hsisr.formats.cf import numbers, text
from hsisr.formats.hdf.file import File
from hsisr.formats.products.base import RADIANCE, mapped, product, swath
from hsisr.formats.stack import Flags, Stacked

ROOTS = {"HDFEOS/GRIDS/HYP": "ortho", "HDFEOS/SWATHS/HYP": "basic"}
CUBES = {"surface_reflectance": "", "toa_radiance": RADIANCE}
MASKS = {"defects": ["nodata_pixels"], "clouds": ["beta_cloud_mask", "beta_cirrus_mask"]}


def _grid(file: File, root: str, rows: int, columns: int) -> Georeference:
    description = text(file["HDFEOS INFORMATION/StructMetadata.0"][...])
    corners = re.search(
        r"UpperLeftPointMtrs=\((.*?)\).*?LowerRightMtrs=\((.*?)\)", description, re.S
    )
    if not corners:
        raise FormatError(f"{file.path} does not give its grid's corners; download it again.")
    west, north, east, south = map(float, ",".join(corners.groups()).split(","))
    transform = (west, (east - west) / columns, 0, north, 0, (south - north) / rows)
    return mapped(file.group_attrs(root)["epsg_code"], transform)


def open_tanager(file: File) -> Source | None:
    array = file.find(*(f"{root}/Data Fields/{name}" for root in ROOTS for name in CUBES))
    if not array:
        return None
    (root, name), cube = array.path.split("/Data Fields/"), file.cube(array, "brc")
    if ROOTS[root] == "ortho":
        ground = _grid(file, root, *cube.shape[:2])
    else:
        ground = swath(*(file[f"{root}/Geolocation Fields/{n}"] for n in ("Longitude", "Latitude")))

    def mask(kind: str) -> Source:
        planes = [file.cube(file[f"{root}/Data Fields/{name}"]) for name in MASKS[kind]]
        return Flags(Stacked(cube.name, planes, Metadata()), lambda flags: (flags == 1).any(2))

    cube.companions = {"clouds": lambda: mask("clouds")}
    if file.find(f"{root}/Data Fields/nodata_pixels"):
        cube.companions["defects"] = lambda: mask("defects")
    good = array.attrs.get("good_wavelengths")
    return product(
        cube, f"Tanager {ROOTS[root]} {name.replace('_', ' ')}", CUBES[name], nodata=-9999,
        wavelengths=numbers(array.attrs["wavelengths"]), fwhm=numbers(array.attrs["fwhm"]),
        good_bands=None if good is None else map(bool, good), georeference=ground, variable=name,
    )  # fmt: skip

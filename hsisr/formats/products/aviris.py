"""AVIRIS-3, AVIRIS-5 and AVIRIS-NG as NetCDF: CF, but with the cube in a group."""

from hsisr.core.cube import Source
from hsisr.formats.hdf.file import File
from hsisr.formats.hdf.reader import open_array
from hsisr.formats.products.base import product, swath

CUBES = {"reflectance/reflectance": "reflectance", "radiance/radiance": "radiance"}


def open_aviris(file: File) -> Source | None:
    if not (array := file.find(*CUBES)):
        return None
    cube = open_array(file, array, band_axis=None if all(array.dims) else 0)
    ground = cube.metadata.georeference
    if file.find("geolocation_lookup_table/sample"):  # The transform is then that table's.
        ground = swath(*(file.find(n, f"location/{n}", f"geolocation/{n}") for n in ("lon", "lat")))
    centres = cube.metadata.wavelengths
    return product(cube, f"AVIRIS {CUBES[array.path]}", georeference=ground, wavelengths=centres)

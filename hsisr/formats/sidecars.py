"""The small files beside an image that readers apply to it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.geolocation import Geolocation
from hsisr.core.georeference import WGS84, Georeference
from hsisr.core.metadata import Metadata
from hsisr.formats.base import reading
from hsisr.formats.envi.pairing import beside

CACHES = (".aux.xml", ".ovr", ".msk")
"""What GDAL adds to an image's whole name, and derives from its pixels."""
GEOLOCATION = ".geolocation.tif"
"""What hsisr adds to a swath's whole name, for the file of its longitudes and latitudes."""


def geolocation_tags(file: Path) -> dict[str, str]:
    """GDAL's GEOLOCATION domain, for an image beside that file."""
    tags = {"SRS": WGS84, "GEOREFERENCING_CONVENTION": "PIXEL_CENTER"}
    for axis, band in (("X", "1"), ("Y", "2")):
        tags |= {f"{axis}_DATASET": file.name, f"{axis}_BAND": band}
        tags[f"{axis}_DATASET_RELATIVE_TO_SOURCE"] = "YES"
    return tags | {"PIXEL_OFFSET": "0", "LINE_OFFSET": "0", "PIXEL_STEP": "1", "LINE_STEP": "1"}


def aux_xml(tags: Mapping[str, str]) -> bytes:
    """The .aux.xml file that gives GDAL those tags, for a format that has no place for them."""
    root = ElementTree.Element("PAMDataset")
    domain = ElementTree.SubElement(root, "Metadata", domain="GEOLOCATION")
    for key, value in tags.items():
        ElementTree.SubElement(domain, "MDI", key=key).text = value
    return ElementTree.tostring(root, "utf-8")


def add_geolocation(cube: Source) -> None:
    """Give a swath the longitudes and latitudes that hsisr wrote beside it."""
    files = (file.with_name(file.name + GEOLOCATION) for file in cube.files[:2])
    if cube.metadata.georeference or not (file := next(filter(Path.is_file, files), None)):
        return
    from hsisr.formats import gdal

    def load() -> np.ndarray:
        with reading(file), gdal.environment(), gdal.open_dataset(file, driver="GTiff") as dataset:
            return dataset.read()

    with gdal.open_dataset(file, driver="GTiff") as dataset:
        if (*dataset.shape, dataset.count) != (*cube.shape[:2], 2):
            raise FormatError(f"{file} is not of the size of {cube.name}; remove it.")
    cube.metadata = replace(cube.metadata, georeference=Georeference(geolocation=Geolocation(load)))
    cube.files += (file,)


def map_files(image: Path) -> list[Path]:
    """The world files and RPC files that GDAL would apply to an image of this name."""
    kind = image.suffix.lower()[1:]
    suffixes = [f".{kind[:1]}{kind[-1:]}w", f".{kind}w", ".wld", ".tab", ".rpb", "_rpc.txt"]
    return beside(image, [image.stem], suffixes)


def add_sidecars(cube: Source, image: Path, driver: str | None = None) -> None:
    """Complete the metadata of a cube that GDAL does not read, from what GDAL keeps beside it."""
    found = beside(image, [image.name], CACHES[:1]) + ([] if driver == "ENVI" else map_files(image))
    if found:
        from hsisr.formats import gdal
        from hsisr.formats.gdal_tags import read_metadata

        with gdal.open_dataset(image, driver=driver) as dataset:
            known = read_metadata(dataset)
            if dataset.count != cube.shape[2]:
                known = Metadata(georeference=known.georeference, nodata=known.nodata)
        # Its other tags repeat the header's, under other names.
        cube.metadata = cube.metadata.completed(replace(known, tags={}))
        cube.files += tuple(found)

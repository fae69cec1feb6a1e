"""The small files beside an image that readers apply to it."""

from dataclasses import replace
from pathlib import Path

from hsisr.core.cube import Source
from hsisr.core.metadata import Metadata
from hsisr.formats.envi.pairing import beside

CACHES = (".aux.xml", ".ovr", ".msk")
"""What GDAL adds to an image's whole name, and derives from its pixels."""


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

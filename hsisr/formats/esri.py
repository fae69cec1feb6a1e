"""ArcGIS's raw rasters, whose header has ENVI's extension and another syntax."""

import math
import re
from dataclasses import replace
from pathlib import Path

from hsisr.core.cube import Source
from hsisr.formats.envi.cube import too_short
from hsisr.formats.gdal_cube import GdalCube


def open_esri(header: Path, data: Path) -> Source:
    cube = GdalCube(data, "EHdr")
    size, found = math.prod(cube.shape) * cube.dtype.itemsize, data.stat().st_size
    if found < size:  # GDAL would make up zeros for the rest.
        raise too_short(data, found, size)
    listed = re.search(rb"(?s)WAVELENGTHS\s(.*)WAVELENGTHS_END", header.read_bytes())
    if listed and len(centres := tuple(map(float, listed[1].split()))) == cube.shape[2]:
        cube.metadata = replace(cube.metadata, wavelengths=centres)
    return cube

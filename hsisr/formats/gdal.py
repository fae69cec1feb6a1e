"""Opens files with rasterio, and reads their pixels and their georeferencing."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.windows import Window as GdalWindow

from hsisr.core.errors import FormatError
from hsisr.core.georeference import ControlPoint, Georeference
from hsisr.core.window import Window
from hsisr.formats.base import Box, ignoring

CACHE_BYTES = 2**26
"""GDAL's default is a twentieth of the machine's memory, and it fills it."""
GEO_POINTS = "GEO_POINTS"
"""The metadata domain for control points beside a transform, since GeoTIFF holds only one."""
REMOTE_DRIVERS = (
    "DAAS", "EEDA", "EEDAI", "GTI", "HTTP", "KMLSUPEROVERLAY", "MRF", "NGW", "OGCAPI", "PLMOSAIC",
    "PostGISRaster", "STACIT", "STACTA", "WCS", "WMS", "WMTS",
)  # fmt: skip
"""Those whose files may only say which server has the pixels."""
DEEPEST_VRT = 16


def environment() -> rasterio.Env:
    return rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES)


@cache
def _local_drivers() -> list[str]:
    with rasterio.Env() as env:
        return [name for name in env.drivers() if name not in REMOTE_DRIVERS]


def _check_local(vrt: Path, depth: int = 0) -> None:
    """Refuse a VRT unless all that it names, at any depth, are images on this machine."""
    for element in ElementTree.parse(vrt).iter():
        name = (element.text or "").strip()
        if (
            not re.search("(filename|dataset|path)$", element.tag + element.get("key", ""), re.I)
            or not name
        ):
            continue
        if re.search(r"://|^<|/vsi(?!zip|tar|gzip)|^(\\\\|//)", name) or depth > DEEPEST_VRT:
            raise FormatError(
                f"{vrt} reads {name[:80]}, and hsisr does not reach the network; download that "
                "file, and build the VRT from the copy."
            )
        for file in filter(Path.is_file, {Path(name), vrt.parent / name}):
            if _is_vrt(file):
                _check_local(file, depth + 1)
            elif _start(file).lstrip().startswith((b"<", b"{")):  # It may describe a server.
                open_dataset(file).close()


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def _is_vrt(path: Path) -> bool:
    return b"<VRTDataset" in _start(path)


def open_dataset(path: Path, mode: str = "r", name: str = "{}", **profile: Any) -> Any:
    """Open a local file, or a part that `name` spells with it.

    The path is made absolute, or GDAL could take it for a URL.
    """
    location = name.replace("{}", str(path.absolute()), 1)
    with ignoring(NotGeoreferencedWarning):
        if mode != "r" or profile.get("driver"):
            with rasterio.Env(GTIFF_DIRECT_IO=mode == "r"):  # Plain tiles then bypass the cache.
                return rasterio.open(location, mode, **profile)
        if _is_vrt(path):
            _check_local(path)
        with rasterio.Env():
            return DatasetReader(location, driver=_local_drivers())


class Pixels:
    """A dataset as an array of (bands, rows, columns)."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.interleaved = dataset.interleaving is not None and dataset.interleaving.name != "band"

    def __getitem__(self, index: Box) -> np.ndarray:
        dataset, window = self.dataset, GdalWindow.from_slices(*index[1:])
        values = np.empty((dataset.count, window.height, window.width), dataset.dtypes[0])
        if self.interleaved:  # In the file's own order, nothing is transposed.
            values = values.reshape(*values.shape[1:], -1).transpose(2, 0, 1)
        with environment():
            return dataset.read(window=window, out=values)

    def strips(self) -> Iterator[tuple[Box, np.ndarray]]:
        """All pixels in the order of the file, so that each compressed strip is decoded once."""
        dataset = self.dataset
        groups = [list(dataset.indexes)] if self.interleaved else [[b] for b in dataset.indexes]
        for bands in groups:
            for strip in Window(0, 0, dataset.height, dataset.width).tiles(32, dataset.width):
                with environment():
                    values = dataset.read(bands, window=GdalWindow.from_slices(*strip.slices))
                yield (slice(bands[0] - 1, bands[-1]), *strip.slices), values


def read_georeference(dataset: Any) -> Georeference:
    """A dataset's georeferencing. GDAL has moved PixelIsPoint coordinates to the corner."""
    points, points_crs = dataset.gcps
    transform = None if dataset.transform.is_identity else dataset.transform.to_gdal()
    crs, rpcs = dataset.crs or points_crs, dataset.tags(ns="RPC")
    listed = [(p.row, p.col, p.x, p.y, p.z) for p in points]
    if transform:
        listed = json.loads(dataset.tags(ns=GEO_POINTS).get("points", "[]"))
    # An RPC text file puts a unit after these numbers.
    rpcs |= {k: v.split()[0] for k, v in rpcs.items() if k.endswith(("_OFF", "_SCALE"))}
    return Georeference(
        crs=crs.to_wkt() if crs else None,
        transform=transform,
        gcps=tuple(ControlPoint(*point) for point in listed),
        rpcs=rpcs or None,
    )


def write_georeference(dataset: Any, georeference: Georeference) -> None:
    crs = CRS.from_wkt(georeference.crs) if georeference.crs else CRS()
    if georeference.gcps and georeference.transform:
        dataset.update_tags(ns=GEO_POINTS, points=json.dumps(georeference.gcps))
    if georeference.gcps and not georeference.transform:
        dataset.gcps = ([GroundControlPoint(*point) for point in georeference.gcps], crs)
    elif crs:
        dataset.crs = crs
    if georeference.transform:
        with ignoring(NotGeoreferencedWarning):
            dataset.transform = Affine.from_gdal(*georeference.transform)
    if georeference.rpcs:
        dataset.update_tags(ns="RPC", **georeference.rpcs)

"""Georeferencing and pixels through rasterio."""

import warnings
from pathlib import Path
from typing import Any

import rasterio
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import Affine

from hsisr.core.georeference import ControlPoint, Georeference

CACHE_BYTES = 2**26
"""GDAL's default is a twentieth of the machine's memory, and it fills it."""


def environment() -> rasterio.Env:
    return rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES)


def open_dataset(path: Path, mode: str = "r", prefix: str = "", **profile: Any) -> Any:
    """The path is made absolute, so that GDAL cannot take it for a URL or an archive."""
    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return rasterio.open(prefix + str(path.absolute()), mode, **profile)


def read_georeference(dataset: Any) -> Georeference:
    """GDAL has already moved PixelIsPoint coordinates to the pixel's corner."""
    points, points_crs = dataset.gcps
    transform = None if dataset.transform.is_identity else dataset.transform.to_gdal()
    crs = dataset.crs or points_crs
    return Georeference(
        crs=crs.to_wkt() if crs else None,
        transform=transform,
        gcps=() if transform else tuple(ControlPoint(p.row, p.col, p.x, p.y, p.z) for p in points),
        rpcs=dataset.tags(ns="RPC") or None,
    )


def write_georeference(dataset: Any, georeference: Georeference) -> None:
    crs = CRS.from_wkt(georeference.crs) if georeference.crs else CRS()
    if georeference.gcps:
        dataset.gcps = ([GroundControlPoint(*point) for point in georeference.gcps], crs)
    elif crs:
        dataset.crs = crs
    if georeference.transform:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset.transform = Affine.from_gdal(*georeference.transform)
    if georeference.rpcs:
        dataset.update_tags(ns="RPC", **georeference.rpcs)

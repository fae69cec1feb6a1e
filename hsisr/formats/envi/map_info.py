"""ENVI's georeferencing keys. GDAL knows the projections, and is asked through a tiny file."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hsisr.core.errors import FormatError
from hsisr.core.georeference import WGS84, ControlPoint, Georeference
from hsisr.core.metadata import list_items

GRID_KEYS = ("map info", "projection info", "coordinate system string")
MAP_KEYS = (*GRID_KEYS, "geo points", "rpc info")
RPC_SCALARS = [
    f"{name}_{kind}"
    for kind in ("OFF", "SCALE")
    for name in ("LINE", "SAMP", "LAT", "LONG", "HEIGHT")
]
RPC_POLYNOMIALS = ["LINE_NUM_COEFF", "LINE_DEN_COEFF", "SAMP_NUM_COEFF", "SAMP_DEN_COEFF"]
RPC_TERMS = 20
RPC_NUMBERS = len(RPC_SCALARS) + RPC_TERMS * len(RPC_POLYNOMIALS)
ONE_PIXEL = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 1\ninterleave = bsq\n"


def _numbers(header: Mapping[str, str], key: str) -> list[float]:
    return [float(item) for item in list_items(header.get(key, "")) or []]


def _as_gdal_reads(grid: Mapping[str, str]) -> dict[str, str]:
    """The map keys, with the options in `map info` spelt in the one way that GDAL heeds."""
    grid = dict(grid)
    if items := list_items(grid.get("map info", "")):
        pairs = (item.split("=", 1) for item in items if "=" in item)
        options = {key.strip().lower(): value.strip() for key, value in pairs}
        surveyed = re.search("Foot_US|US survey foot", grid.get("coordinate system string", ""))
        if surveyed and options.get("units", "").lower() == "feet":
            options["units"] = "US Feet"  # GDAL would put the international foot in its place.
        float(options.get("rotation", 0))  # GDAL takes what is no number for zero.
        items = [item for item in items if "=" not in item] + [*map("=".join, options.items())]
        grid["map info"] = "{" + ", ".join(items) + "}"
    return grid


def read_georeference(header: Mapping[str, str]) -> Georeference:
    grid = _as_gdal_reads({key: header[key] for key in GRID_KEYS if key in header})
    mapped = _ask_gdal(grid) if "map info" in grid else Georeference()
    # Geo points are x, y, latitude, longitude, and count pixels from one.
    points = np.reshape(_numbers(header, "geo points"), (-1, 4)).tolist()
    gcps = tuple(ControlPoint(y - 1, x - 1, lon, lat) for x, y, lat, lon in points)
    crs = WGS84 if gcps and not mapped.transform else mapped.crs
    return Georeference(crs, mapped.transform, gcps, _read_rpcs(header), grid)


def _read_rpcs(header: Mapping[str, str]) -> Mapping[str, str] | None:
    numbers = _numbers(header, "rpc info")
    if not numbers:
        return None
    if len(numbers) < RPC_NUMBERS:
        raise ValueError(f"'rpc info' has {len(numbers)} of its {RPC_NUMBERS} numbers")
    rpcs = dict(zip(RPC_SCALARS, map(repr, numbers), strict=False))
    terms = np.reshape(numbers[len(RPC_SCALARS) : RPC_NUMBERS], (-1, RPC_TERMS)).tolist()
    for name, row in zip(RPC_POLYNOMIALS, terms, strict=True):
        rpcs[name] = " ".join(map(repr, row))
    # A subset keeps the whole image's polynomials, and adds its own first row and column.
    row, column, *_ = (*numbers[RPC_NUMBERS:], 0, 0)
    return Georeference(rpcs=rpcs).regridded(1, int(row), int(column)).rpcs


def _ask_gdal(grid: Mapping[str, str]) -> Georeference:
    from hsisr.formats import gdal

    numbers = [float(item) for item in (list_items(grid["map info"]) or [])[1:7]]
    if len(numbers) < 6 or not np.isfinite(numbers).all():
        raise ValueError("'map info' lacks its tie point or pixel size")
    with tempfile.TemporaryDirectory() as folder:
        lines = "".join(f"{key} = {value}\n" for key, value in grid.items())
        Path(folder, "pixel.hdr").write_text(ONE_PIXEL + lines, "utf-8")
        Path(folder, "pixel.img").write_bytes(bytes(2))
        with gdal.open_dataset(Path(folder, "pixel.img"), driver="ENVI") as dataset:
            return gdal.read_georeference(dataset)


def _grid_keys(georeference: Georeference) -> Mapping[str, str]:
    from hsisr.formats import gdal

    with tempfile.TemporaryDirectory() as folder:
        with gdal.open_dataset(
            Path(folder, "pixel.img"), "w", driver="ENVI", width=2, height=1, count=1, dtype="uint8"
        ) as dataset:
            gdal.write_georeference(dataset, Georeference(georeference.crs, georeference.transform))
        text = Path(folder, "pixel.hdr").read_text("utf-8")
    keys = dict(re.findall(rf"^({'|'.join(GRID_KEYS)}) = (.*)$", text, re.MULTILINE))
    keys = _as_gdal_reads(keys)
    wanted = np.array(georeference.transform)
    written = _ask_gdal(keys).transform if "map info" in keys else None
    tolerance = 1e-8 * np.abs(wanted[[1, 2, 4, 5]]).max()
    if written is None or not np.allclose(written, wanted, rtol=1e-12, atol=tolerance):
        raise FormatError(
            "ENVI cannot hold this cube's map grid, which is sheared, mirrored, or rotated with "
            "oblong pixels; write a .tif instead."
        )
    return keys


def _geo_points(georeference: Georeference) -> list[float]:
    from rasterio.crs import CRS
    from rasterio.warp import transform

    wkt = WGS84 if georeference.transform else georeference.crs
    crs = CRS.from_wkt(wkt) if wkt else CRS()
    if not (crs.is_geographic or crs.is_projected):
        raise FormatError(
            "ENVI cannot hold control points in a local CRS, or in none; write a .tif instead."
        )
    rows, columns, xs, ys, _ = zip(*georeference.gcps, strict=True)
    longitudes, latitudes = transform(crs, "EPSG:4326", xs, ys)
    points = zip(columns, rows, latitudes, longitudes, strict=True)
    return [number for x, y, lat, lon in points for number in (x + 1, y + 1, lat, lon)]


def georeference_keys(georeference: Georeference) -> tuple[dict[str, str], list[str]]:
    """The header's map keys, and notes on what had to change."""
    keys, notes = dict(georeference.envi), []
    lists: dict[str, list[object]] = {}
    if georeference.transform and not keys:
        keys.update(_grid_keys(georeference))
    if georeference.gcps:
        lists["geo points"] = [*_geo_points(georeference)]
        if georeference.crs != WGS84 and not georeference.transform:
            notes.append("ENVI holds control points as latitude and longitude, without heights.")
    if rpcs := georeference.rpcs:
        terms = [term for name in RPC_POLYNOMIALS for term in rpcs[name].split()]
        lists["rpc info"] = [*(rpcs[name] for name in RPC_SCALARS), *terms, 0, 0, 1]
    for key, values in lists.items():
        rows = (", ".join(map(str, values[i : i + 4])) for i in range(0, len(values), 4))
        keys[key] = "{\n " + ",\n ".join(rows) + "}"
    return keys, notes

"""Areas and pixel sizes in map terms, as windows and scales."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.geolocation import EARTH_RADIUS, centres
from hsisr.core.georeference import WGS84
from hsisr.core.window import Window
from hsisr.formats.placement import PLAIN, Grid, outline
from hsisr.sensor.resample import SCALES

TOLERANCE = 0.02
METRES_PER_DEGREE = math.radians(EARTH_RADIUS)
EDGE = 1e-6
"""In pixels: a box that ends on an edge takes no pixel beyond it for rounding."""

Bbox = Sequence[float]
"""West, south, east and north."""


def _pixel_sides(source: Source, on_map_grid: bool) -> list[float]:
    """In metres. A grid in degrees is measured from north to south."""
    ground = source.metadata.georeference
    if swath := ground.geolocation:
        grid = swath.map_grid if on_map_grid else None
        return [abs(grid[5]) * METRES_PER_DEGREE if grid else swath.pixel_size]
    if ground.transform and ground.crs:
        from rasterio.crs import CRS

        crs, (_, xc, xr, _, yc, yr) = CRS.from_wkt(ground.crs), ground.transform
        if crs.is_geographic:
            return [math.hypot(xr, yr) * METRES_PER_DEGREE]
        return [math.hypot(*step) * crs.units_factor[1] for step in ((xc, yc), (xr, yr))]
    raise HsisrError(f"{source.name} does not say how large its pixels are; give --scale instead.")


def scale_for(source: Source, resolution: float, on_map_grid: bool) -> int:
    """The whole scale that gives pixels of about that many metres."""
    if not 0 < resolution < math.inf:
        raise UsageError(f"A resolution of {resolution:g} makes no sense; give it in metres.")
    sides = np.array(_pixel_sides(source, on_map_grid))
    nearest = sorted(SCALES, key=lambda scale: np.abs(sides / scale / resolution - 1).max())
    if np.abs(sides / nearest[0] / resolution - 1).max() <= TOLERANCE:
        return nearest[0]
    size = " x ".join(dict.fromkeys(f"{side:.4g}" for side in sides))
    choices = " or ".join(f"{sides[0] / scale:.4g} m (x{scale})" for scale in sorted(nearest[:2]))
    raise UsageError(
        f"No whole scale takes the {size} m pixels of {source.name} to {resolution:g} m; "
        f"the nearest are {choices}."
    )


def around(points: np.ndarray, margin: float, bounds: Window) -> Window:
    """The pixels within the bounds that hold the (2, count) points, with a margin."""
    points = np.clip(points[:, np.isfinite(points).all(0)], -1e9, 1e9)
    if not points.size:
        return Window(0, 0, 0, 0)
    first, last = np.floor(points.min(1) - margin), np.ceil(points.max(1) + margin)
    return Window(*map(int, first), *map(int, last - first)).clipped(bounds)


def bbox_outline(bbox: Bbox, wraps: bool) -> np.ndarray:
    """(2, count): x and y along a box's edges. If it `wraps`, east may lie beyond 180 degrees."""
    if len(bbox) == 4 and np.isfinite(bbox).all():
        west, south, east, north = bbox
        east += 360 * (wraps and west > 0 > east)
        if west < east and south < north:
            return outline(west, south, east - west, north - south)
    raise UsageError("A bbox is west, south, east and north, in that order; correct it.")


def pixel_at(source: Source, x: float, y: float) -> Window | None:
    """The pixel that holds a place in the cube's CRS or else in degrees, if one does."""
    ground, place = source.metadata.georeference, np.array([[x], [y]], float)
    if swath := ground.geolocation:
        found = [swath.pixels(place)]
    elif ground.transform:
        grid = Grid(ground.transform, ground.crs)
        found = [Grid(PLAIN, ground.crs).pixels_in(grid, place[::-1])]
        if ground.crs and abs(x) <= 360 and abs(y) <= 90:
            with suppress(Exception):  # rasterio's errors for this have no public common class.
                found.append(Grid(PLAIN, WGS84).pixels_in(grid, place[::-1]))
    else:
        raise HsisrError(f"{source.name} has no map grid or geolocation; give --at as ROW,COL.")
    pixels = (around(np.floor(index) + 0.5, 0, source.bounds) for index in found)
    return next((pixel for pixel in pixels if pixel.area), None)


def window_for(source: Source, bbox: Bbox) -> Window:
    """The pixels that a box touches. It is in the cube's CRS, or for a swath in degrees."""
    ground, bounds = source.metadata.georeference, source.bounds
    edge, corners = bbox_outline(bbox, bool(ground.geolocation)), outline(0, 0, *source.shape[:2])
    if swath := ground.geolocation:
        pixels, (west, south) = centres(bounds), edge.min(1)
        (x, y), (width, height) = swath.places(pixels), np.ptp(edge, axis=1)
        inside = ((x - west) % 360 <= width) & (y >= south) & (y <= south + height)
        rim = swath.pixels(edge)
        rim = rim[:, ((rim.T >= 0) & (source.shape[:2] >= rim.T)).all(1)]
        window, extent = around(np.c_[pixels[:, inside], rim], 0, bounds), swath.places(corners)
    elif ground.transform:
        grid, plane = Grid(ground.transform), Grid(PLAIN)
        window = around(plane.pixels_in(grid, edge[::-1]), -EDGE, bounds)
        extent = grid.pixels_in(plane, corners)[::-1]
    else:
        raise HsisrError(f"{source.name} has no map grid or geolocation; give --window instead.")
    if not window.area:
        spans = ",".join(f"{n:.9g}" for n in (*np.nanmin(extent, 1), *np.nanmax(extent, 1)))
        raise UsageError(
            f"The bbox lies outside {source.name}, which covers {spans}; give W,S,E,N in "
            f"{'degrees' if swath else 'its own CRS'}."
        )
    return window

"""A swath on its provider's map grid, and the file that keeps a swath's geolocation."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.geolocation import Geolocation, bilinear, centres
from hsisr.core.georeference import WGS84, Georeference
from hsisr.core.window import Window
from hsisr.formats.area import EDGE, Bbox, around, bbox_outline
from hsisr.formats.base import OutputProfile
from hsisr.formats.placement import PLAIN, Grid, outline

SIDE = 64
"""The swath is read in pieces for so many columns of the map, since it lies aslant."""


@dataclass(frozen=True)
class MapArea:
    """A part of the grid on which a provider maps a swath, counted in coarse cells."""

    grid: Grid
    window: Window

    @classmethod
    def of(cls, swath: Geolocation, window: Window, bbox: Bbox | None) -> "MapArea":
        """The cells that a window of the swath reaches, within the box if there is one."""
        assert swath.map_grid
        west, width, _, north, _, height = swath.map_grid
        grid, plane = Grid((west, width, 0, north, 0, height)), Grid(PLAIN)

        def cells(places: np.ndarray, bounds: Window) -> Window:
            longitudes = west + (places[0] - west + 180) % 360 - 180
            return around(plane.pixels_in(grid, np.stack([places[1], longitudes])), -EDGE, bounds)

        area = Window(0, 0, *swath.map_shape)
        if window != swath.bounds:
            rim = outline(window.row, window.column, window.rows, window.columns)
            area = cells(swath.places(rim), area)
        return cls(grid, cells(bbox_outline(bbox, True), area) if bbox else area)

    def profile(self, swath: OutputProfile) -> OutputProfile:
        """That of an enlarged swath, once it is on the map."""
        scale = swath.grain
        ground = Georeference(WGS84, self.grid.regridded(scale, self.window).transform)
        shape = (self.window.rows * scale, self.window.columns * scale, swath.shape[2])
        return replace(swath, shape=shape, metadata=replace(swath.metadata, georeference=ground))


class Mapped(Source):
    """A swath in which each cell of a map has the nearest pixel, so that no spectra are mixed."""

    def __init__(self, swath: Source, profile: OutputProfile) -> None:
        self.swath, self.name, self.scale = swath, swath.name, profile.grain
        self.shape, self.dtype, self.metadata = profile.shape, profile.dtype, profile.metadata

    def _pixels(self, window: Window) -> np.ndarray:
        """(2, rows, columns): where the cells lie in the swath, between their coarse corners."""
        swath, transform = (
            self.swath.metadata.georeference.geolocation,
            self.metadata.georeference.transform,
        )
        assert swath and transform
        cells = centres(window) / self.scale
        corners = around(cells.reshape(2, -1)[:, [0, -1]], 0, self.bounds)
        corners = replace(corners, rows=corners.rows + 1, columns=corners.columns + 1)
        rows, columns = (centres(corners) - 0.5) * self.scale
        places = np.stack(
            [transform[0] + transform[1] * columns, transform[3] + transform[5] * rows]
        )
        return bilinear(swath.pixels(places), (cells.T - (corners.row, corners.column)).T)

    def read(self, window: Window) -> np.ndarray:
        values = np.full(
            (window.rows, window.columns, self.shape[2]), self.metadata.nodata, self.dtype
        )
        pixels = np.floor(self._pixels(window))
        inside = ((pixels.T >= 0) & (self.swath.shape[:2] > pixels.T)).all(2).T
        for tile in window.within(window).tiles(SIDE, SIDE):
            here = inside[tile.slices]
            if (index := pixels[:, *tile.slices][:, here]).size:
                part = around(index + 0.5, 0, self.swath.bounds)
                rows, columns = (index.T - (part.row, part.column)).T.astype(np.intp)
                values[tile.slices][here] = self.swath.read(part)[rows, columns]
        return values


def write_geolocation(path: Path, swath: Geolocation, bounds: Window) -> None:
    """A GeoTIFF of each pixel's longitude and latitude."""
    from rasterio.windows import Window as GdalWindow

    from hsisr.formats import gdal

    size: dict[str, Any] = {
        "width": bounds.columns,
        "height": bounds.rows,
        "count": 2,
        "dtype": "float64",
    }
    with (
        gdal.environment(),
        gdal.open_dataset(path, "w", driver="GTiff", nodata=np.nan, **size) as file,
    ):
        file.descriptions = "longitude", "latitude"
        for part in bounds.runs(2**18):
            file.write(swath.places(centres(part)), window=GdalWindow.from_slices(*part.slices))

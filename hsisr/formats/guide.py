"""A guide's bands, from any files and grids, on the fine grid of a cube."""

import glob
import math
import threading
import weakref
from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from pathlib import Path

import numpy as np

from hsisr.core.cube import Cube, Part, Source
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.gaps import as_floats, filled_from_nearest
from hsisr.core.geolocation import centres
from hsisr.core.metadata import Metadata
from hsisr.core.window import Window
from hsisr.formats.adjustment import Masked, parse_bands
from hsisr.formats.area import around
from hsisr.formats.placement import Swath, outline, place
from hsisr.formats.reader import CUBE_SUFFIXES, find_cubes

MOST_BANDS = 32
BLOCK = 256
CACHED_VALUES = 2**23
SPLINE_REACH = 8
PIXEL_SIGMA = 12**-0.5
"""The standard deviation of a square pixel, in its own sides."""
ANY_CRS = "EPSG:3857"
"""rasterio wants one, even to go from a grid to another in the same plane."""


class _Regridded:
    """One file on the fine grid. It is warped in fixed blocks, so that all windows agree."""

    def __init__(self, source: Source, cube: Source, scale: int) -> None:
        self.source, self.placement = source, place(cube, source)
        own, coarse = self.placement.guide, self.placement.cube
        self.fine, self.shrinking = (
            coarse.regridded(scale, cube.bounds),
            self.placement.ratio / scale,
        )
        if isinstance(coarse, Swath):  # Its geolocation says nothing of the ground beyond it.
            pixels = centres(cube.bounds).reshape(2, -1)
            places = coarse.pixels_in(own, pixels).T
            inside = ((places >= 0) & (places <= source.shape[:2])).all(1)
            self.overlap = around(pixels[:, inside], 0, cube.bounds)
        else:
            edge = own.pixels_in(coarse, outline(0, 0, *source.shape[:2]))
            self.overlap = around(edge, -0.5, cube.bounds)
        points = outline(0, 0, cube.shape[0] * scale, cube.shape[1] * scale)
        offsets = self.fine.pixels_in(own, points) - points
        whole = offsets[:, :1].round()
        self.offset = (
            whole[:, 0].astype(int).tolist() if np.allclose(offsets, whole, 0, 1e-3) else None
        )
        self.side = int(np.clip(4 * BLOCK / self.shrinking, 16, BLOCK))
        warped = partial(_Regridded._warped, weakref.proxy(self))  # A cycle would keep the cache.
        self._block = lru_cache(CACHED_VALUES // self.side**2 // source.shape[2])(warped)

    def fill(self, values: np.ndarray, window: Window) -> None:
        """Put the window's pixels into `values`, as far as the file has them."""
        if self.offset:
            wanted = window.shifted(*self.offset)
            if (part := wanted.clipped(self.source.bounds)).area:
                values[part.within(wanted).slices] = as_floats(self.source, part)
            return
        side = self.side
        for row in range(window.row // side * side, window.row + window.rows, side):
            for column in range(window.column // side * side, window.column + window.columns, side):
                block = Window(row, column, side, side)
                part = block.clipped(window)
                values[part.within(window).slices] = self._block(block)[part.within(block).slices]

    def _sampled(self, swath: Swath, block: Window) -> np.ndarray:
        """A block of a swath, by splines at the place of each of its pixels."""
        from scipy import ndimage

        places = swath.pixels_in(self.placement.guide, centres(block).reshape(2, -1))
        needed = around(places, SPLINE_REACH * max(self.shrinking, 1), self.source.bounds)
        sampled = np.full((self.source.shape[2], block.area), np.nan, np.float32)
        index = np.nan_to_num(places.T - (needed.row, needed.column), nan=-9).T - 0.5
        sigma = PIXEL_SIGMA * math.sqrt(max(self.shrinking**2 - 1, 0))
        for band, plane in enumerate(as_floats(self.source, needed).T if needed.area else ()):
            gaps = np.isnan(plane.T)
            smooth = ndimage.gaussian_filter(filled_from_nearest(plane.T, gaps), sigma)
            values = ndimage.map_coordinates(smooth, index, mode="reflect")
            missing = ndimage.map_coordinates(gaps, index, order=0, mode="grid-constant", cval=1)
            sampled[band] = np.where(missing, np.nan, values)
        return sampled.T.reshape(block.rows, block.columns, -1)

    def _warped(self, block: Window) -> np.ndarray:
        from rasterio.enums import Resampling
        from rasterio.transform import Affine
        from rasterio.warp import reproject

        if isinstance(self.fine, Swath):
            return self._sampled(self.fine, block)
        own, source = self.placement.guide, self.source
        edge = self.fine.pixels_in(own, outline(block.row, block.column, block.rows, block.columns))
        needed = around(edge, 4 * max(self.shrinking, 1), source.bounds)
        warped = np.full((source.shape[2], block.rows, block.columns), np.nan, np.float32)
        if needed.area:
            values = np.ascontiguousarray(as_floats(source, needed).transpose(2, 0, 1), np.float32)
            start, end = (
                Affine.from_gdal(*grid.regridded(1, part).transform)
                for grid, part in ((own, needed), (self.fine, block))
            )
            # GDAL would guess the stretch anew for each block.
            stretch = min(round(1 / self.shrinking, 3), 1)
            # Before 3.10, GDAL's Lanczos moves an image that it shrinks by up to half a pixel.
            kernel = Resampling.lanczos if stretch == 1 else Resampling.cubic
            reproject(
                values, warped, start, src_crs=own.crs or ANY_CRS, dst_transform=end,
                dst_crs=self.fine.crs or ANY_CRS, resampling=kernel,
                src_nodata=np.nan if np.isnan(values).any() else None, init_dest_nodata=False,
                XSCALE=stretch, YSCALE=stretch,
            )  # fmt: skip
        return warped.transpose(1, 2, 0)


class Guide(Source):
    """Its windows may pass the cube's edges. They are float32, with NaN where there is no guide."""

    def __init__(self, cube: Source, parts: Sequence[Source], scale: int) -> None:
        self.parts, self.name = parts, " with ".join(part.name for part in parts)
        self.files = tuple(file for part in parts for file in part.files)
        self.shape = (cube.shape[0] * scale, cube.shape[1] * scale, sum(p.shape[2] for p in parts))
        self.dtype, self.metadata, self.fills = np.dtype(np.float32), Metadata(), ()
        self._layers, self._lock = (
            [_Regridded(part, cube, scale) for part in parts],
            threading.Lock(),
        )
        self.notes = [*dict.fromkeys(x.placement.note for x in self._layers if x.placement.note)]
        self.overlap = reduce(Window.clipped, (layer.overlap for layer in self._layers))
        """The cube's pixels that lie within the extent of every part."""
        if not self.overlap.area:
            raise HsisrError(
                f"{self.name} does not overlap {cube.name}; check both files' georeferencing."
            )

    def read(self, window: Window) -> np.ndarray:
        values, first = np.full((window.rows, window.columns, self.shape[2]), np.nan, np.float32), 0
        with self._lock:
            for layer in self._layers:
                layer.fill(values[..., first : (first := first + layer.source.shape[2])], window)
        return values


def chosen(files: Sequence[Source], bands: str | None, masks: Sequence[Source]) -> list[Source]:
    """The files with their masks, and of their bands, counted on from file to file, the wanted."""
    total = sum(file.shape[2] for file in files)
    joined = Cube(np.empty((1, 1, total)), name="The guide")
    if all(known := [file.metadata.nanometres or () for file in files]):
        joined.metadata = Metadata(wavelengths=sum(known, ()), wavelength_units="nm")
    wanted, parts, first = range(total) if bands is None else parse_bands(bands, joined), [], 0
    for mask in masks:
        if all(mask.shape[:2] != file.shape[:2] for file in files):
            raise UsageError(f"The mask {mask.name} is not of a guide's size; give one that is.")
    for file in files:
        own = [band - first for band in wanted if 0 <= band - first < file.shape[2]]
        own, first = [b for b in own if b not in file.metadata.label_bands], first + file.shape[2]
        part = file
        for mask in masks:
            part = Masked(part, mask) if mask.shape[:2] == file.shape[:2] else part
        parts += [part if len(own) == file.shape[2] else Part(part, bands=own)] if own else []
    if not 0 < (count := sum(part.shape[2] for part in parts)) <= MOST_BANDS:
        raise UsageError(
            f"The guide has {count} usable bands; choose 1 to {MOST_BANDS} with --guide-bands."
        )
    return parts


def finest_ratio(cube: Source, parts: Sequence[Source]) -> float:
    return max(place(cube, part).ratio for part in parts)


def guides_for(cube: Path, guides: Sequence[Path], alone: bool) -> list[Path]:
    """The guides of one input. A folder gives the file of the input's stem, or is one guide."""
    found = []
    for guide in guides:
        matches = [
            *find_cubes(
                *(
                    p
                    for p in guide.glob(f"{glob.escape(cube.stem)}*")
                    if p.stem == cube.stem and p.suffix.lower() in ("", *CUBE_SUFFIXES)
                )
            )
        ]
        if guide.is_dir() and (len(matches) > 1 or not (matches or alone)):
            raise HsisrError(
                f"{guide} has {len(matches)} guides called {cube.stem}; put one there."
            )
        found += matches or [guide]
    return found

"""The longitude and latitude of each pixel of a swath."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from hsisr.core.window import Window

EARTH_RADIUS = 6_371_000
TREE_POINTS = 2**14
NEWTON_STEPS = 10
SLOPE_SPAN = 2
"""Slopes are taken over this many pixels on each side, since terrain makes single steps uneven."""


def on_sphere(places: np.ndarray) -> np.ndarray:
    """Longitudes and latitudes (2, ...) as unit vectors (3, ...), which have no seam or pole."""
    longitude, latitude = np.radians(places, dtype=float)
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def bilinear(planes: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Planes (C, rows, columns) at fractional indices (2, ...). They go on past their edges."""
    last = np.reshape(planes.shape[1:], (2, *[1] * (index.ndim - 1))) - 1
    first = np.floor(np.nan_to_num(index)).clip(0, (last - 1).clip(0)).astype(np.intp)
    (top, left), (bottom, right), (down, across) = first, np.minimum(first + 1, last), index - first
    upper, lower = (
        planes[:, row, left] * (1 - across) + planes[:, row, right] * across
        for row in (top, bottom)
    )
    return upper * (1 - down) + lower * down


def centres(window: Window) -> np.ndarray:
    """(2, rows, columns): the middle of each pixel, counted from the image's corner."""
    return np.mgrid[window.slices] + 0.5


class _Points:
    """The product's own arrays, read when they are first needed."""

    def __init__(self, load: Callable[[], np.ndarray]) -> None:
        self.load = load

    @cached_property
    def places(self) -> np.ndarray:
        return self.load()

    @cached_property
    def vectors(self) -> np.ndarray:
        places = self.places
        valid = (np.abs(places[0]) <= 360) & (np.abs(places[1]) <= 90) & places.any(0)
        return on_sphere(np.where(valid, places, np.nan))

    @cached_property
    def tree(self) -> tuple[Any, np.ndarray]:
        """A search tree of evenly spread points, and their indices."""
        from scipy.spatial import KDTree

        step = max(int((self.vectors[0].size / TREE_POINTS) ** 0.5), 1)
        index = step * np.array(np.nonzero(np.isfinite(self.vectors[0, ::step, ::step])))
        return KDTree(self.vectors[:, *index].T), index

    def __getstate__(self) -> dict[str, Any]:
        return {"places": self.places}


class Geolocation:
    """Pixels count from the image's corner, and places are longitudes and latitudes in WGS 84."""

    def __init__(
        self,
        load: Callable[[], np.ndarray],
        pixel_size: float | None = None,
        map_grid: tuple[float, ...] | None = None,
        map_shape: tuple[int, ...] = (),
    ) -> None:
        """`load` gives (2, rows, columns), the place of each pixel's middle."""
        self._points, self._corner, self._step = _Points(load), np.zeros(2), 1.0
        self._pixel_size, self._map_grid, self.map_shape = pixel_size, map_grid, map_shape

    def loaded(self) -> "Geolocation":
        """Itself, no longer in need of its file."""
        _ = self._points.places
        return self

    def regridded(self, scale: float, row: int, column: int) -> "Geolocation":
        """That of a grid that starts at the given pixel and is `scale` times as fine."""
        other = object.__new__(Geolocation)
        corner = self._corner + self._step * np.array([row, column])
        vars(other).update(vars(self), _corner=corner, _step=self._step / scale)
        other.map_shape = tuple(math.ceil(side * scale) for side in self.map_shape)
        return other

    @property
    def bounds(self) -> Window:
        """The whole swath, of which this grid may have only a part."""
        sides = np.array(self._points.vectors.shape[1:])
        return Window(*map(round, np.r_[-self._corner, sides] / self._step))

    @property
    def map_grid(self) -> tuple[float, ...] | None:
        """The transform of the grid on which the provider maps the swath, as fine as this is."""
        if self._map_grid is None:
            return None
        west, width, _, north, _, height = self._map_grid
        return west, width * self._step, 0.0, north, 0.0, height * self._step

    @property
    def pixel_size(self) -> float:
        """In metres: the sensor's nominal one, or else the usual distance between neighbours."""
        if self._pixel_size:
            return self._pixel_size * self._step
        vectors = self._points.vectors
        sides = [np.nanmedian(np.linalg.norm(np.diff(vectors, axis=n), axis=0)) for n in (1, 2)]
        return float(np.sqrt(np.prod(sides))) * EARTH_RADIUS * self._step

    def places(self, pixels: np.ndarray) -> np.ndarray:
        """The places (2, ...) of rows and columns (2, ...), with NaN where they are unknown."""
        x, y, z = bilinear(self._points.vectors, (pixels.T * self._step + self._corner - 0.5).T)
        return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])

    def pixels(self, places: np.ndarray) -> np.ndarray:
        """The inverse of `places`, by Newton's method. Far from the swath it gives NaN."""
        wanted, vectors = on_sphere(places).reshape(3, -1), self._points.vectors
        tree, known = self._points.tree
        if not known.size:
            return np.full(places.shape, np.nan)
        index = known[:, tree.query(np.nan_to_num(wanted.T))[1]].astype(float)
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS):
                down, across = (
                    (bilinear(vectors, index + span) - bilinear(vectors, index - span)) / 2
                    for span in SLOPE_SPAN * np.eye(2)[..., None]
                )
                error, normal = wanted - bilinear(vectors, index), np.cross(down, across, axis=0)
                areas = np.cross(error, across, axis=0), np.cross(down, error, axis=0)
                step = SLOPE_SPAN * (np.array(areas) * normal).sum(1) / np.square(normal).sum(0)
                index += step
                if not (np.abs(step) > 1e-3).any():
                    break
            found = (np.abs(step).max(0) < 0.5) & (np.linalg.norm(error, axis=0) < 1)
        pixels = (np.where(found, index, np.nan).T + 0.5 - self._corner) / self._step
        return pixels.T.reshape(places.shape)

"""Where one image lies in another: by their georeferencing, or else as the same ground."""

import math
from dataclasses import dataclass

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import HsisrError
from hsisr.core.geolocation import Geolocation
from hsisr.core.georeference import WGS84, Georeference, Transform
from hsisr.core.window import Window

MOST_STRETCH = 1.15
"""Two pictures of about the same ground differ less than this in their proportions."""
PLAIN: Transform = (0, 1, 0, 0, 0, 1)


@dataclass(frozen=True)
class Grid:
    transform: Transform
    crs: str | None = None

    def regridded(self, scale: int, window: Window) -> "Grid":
        """The grid that starts at the window's corner and is `scale` times as fine."""
        moved = Georeference(transform=self.transform).regridded(scale, window.row, window.column)
        return Grid(moved.transform or PLAIN, self.crs)

    def pixels_in(self, other: "Grid", pixels: np.ndarray) -> np.ndarray:
        """(2, count) rows and columns of this grid, counted from its corner, as the other's."""
        own, theirs = (np.reshape(grid.transform, (2, 3)) for grid in (self, other))
        places = own[:, :1] + own[:, 1:] @ pixels[::-1]
        if self.crs != other.crs:
            from rasterio.warp import transform

            places = np.array(transform(self.crs, other.crs, *places))
        return np.linalg.solve(theirs[:, 1:], places - theirs[:, :1])[::-1]


@dataclass(frozen=True)
class Swath:
    """What a grid is to a mapped image: it says where the pixels lie."""

    geolocation: Geolocation

    def regridded(self, scale: int, window: Window) -> "Swath":
        return Swath(self.geolocation.regridded(scale, window.row, window.column))

    def pixels_in(self, other: Grid, pixels: np.ndarray) -> np.ndarray:
        places = self.geolocation.places(pixels)[::-1]
        known = np.isfinite(places).all(0)
        places[:, known] = Grid(PLAIN, WGS84).pixels_in(other, places[:, known])
        return places


def outline(row: float, column: float, rows: float, columns: float) -> np.ndarray:
    """(2, count): points along the edges of a rectangle."""
    steps, ends = np.linspace(0, 1, 17), np.repeat([0, 1], 17)
    down, across = np.r_[steps, steps, ends], np.r_[ends, steps, steps]
    return np.array([row + rows * down, column + columns * across])


@dataclass(frozen=True)
class Placement:
    cube: Grid | Swath
    guide: Grid
    ratio: float
    """How many of the guide's pixels lie along one of the cube's."""
    note: str | None


def _same_ground(cube: Source, guide: Source) -> Placement:
    sides = np.array([cube.shape[:2], guide.shape[:2]])
    ratios = sides[1] / sides[0]
    if ratios.max() > MOST_STRETCH * ratios.min():
        raise HsisrError(
            "{} is {} x {} pixels and {} is {} x {}, ".format(
                guide.name, *sides[1], cube.name, *sides[0]
            )
            + "so they cannot cover the same ground; crop or turn the guide, or georeference both."
        )
    ratio = math.sqrt(ratios.prod())
    # A few pixels more or less are a crop, which registration finds without any resampling.
    cropped = np.abs(sides[1] - round(ratio) * sides[0]).max() <= round(ratio)
    ratio = round(ratio) if cropped else ratio
    top, left = (0, 0) if cropped else (sides[0] - sides[1] / ratio) / 2
    lone = [s.name for s in (cube, guide) if s.metadata.georeference.transform]
    note = (
        f"Only {lone[0]} has a map grid, so both were taken to show the same ground."
        if lone
        else None
    )
    return Placement(Grid(PLAIN), Grid((left, 1 / ratio, 0, top, 0, 1 / ratio)), ratio, note)


def place(cube: Source, guide: Source) -> Placement:
    ours, theirs = cube.metadata.georeference, guide.metadata.georeference
    grids: tuple[Grid | Swath, Grid]
    note = None
    if ours.transform and theirs.transform:
        grids = (
            Grid(ours.transform, ours.crs or theirs.crs),
            Grid(theirs.transform, theirs.crs or ours.crs),
        )
        if bool(ours.crs) != bool(theirs.crs):
            lacking, having = (guide, cube) if ours.crs else (cube, guide)
            note = f"{lacking.name} has no CRS, so that of {having.name} was taken."
    elif ours.geolocation and theirs.transform and theirs.crs:
        grids = Swath(ours.geolocation), Grid(theirs.transform, theirs.crs)
    else:
        return _same_ground(cube, guide)
    middle = np.array(cube.shape[:2])[:, None] / 2 + [[0, 1, 0], [0, 0, 1]]
    try:
        steps = grids[0].pixels_in(grids[1], middle)
        ratio = math.sqrt(abs(np.linalg.det(steps[:, 1:] - steps[:, :1])))
    except Exception:  # rasterio's errors for this have no public common class.
        ratio = math.nan
    if not 0 < ratio < math.inf:
        raise HsisrError(
            f"{cube.name} has no place in the CRS of {guide.name}; check both files' CRS."
        )
    return Placement(grids[0], grids[1], ratio, note)

"""Adjacent tiles on one map grid, read as one scene."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.gaps import read_with_gaps
from hsisr.core.window import Window
from hsisr.formats.area import Bbox, window_for
from hsisr.formats.placement import Grid, outline
from hsisr.formats.reader import main_file

TOLERANCE = 0.01
"""In pixels."""
LEAST_COVER = 0.01
OPEN_TILES = 16


def _likeness(tile: Source) -> dict[str, object]:
    metadata = tile.metadata
    return {
        "band count": tile.shape[2],
        "data type": tile.dtype,
        "wavelengths": tuple(np.round(metadata.nanometres or metadata.wavelengths or (), 1)),
        "scale or offset": (metadata.scales, metadata.offsets, metadata.divisor),
    }


@dataclass(frozen=True)
class Tiles:
    """Where each of some files lies in the scene that they make up."""

    windows: dict[Path, Window]
    files: tuple[Path, ...]
    opener: Callable[[Path], Source]
    paths: dict[Path, Path]
    """Each tile's path as it was given, by its real main file."""

    @classmethod
    def arranged(cls, paths: Sequence[Path], opener: Callable[[Path], Source]) -> "Tiles":
        named, windows, files = {main_file(path): path for path in paths}, {}, list[Path]()
        first: tuple[Path, Grid, dict[str, object]] | None = None
        for path in named.values():
            with opener(path) as tile:
                ground, likeness, (rows, columns, _) = (
                    tile.metadata.georeference,
                    _likeness(tile),
                    tile.shape,
                )
                files += tile.files
            if not ground.transform:
                raise HsisrError(f"{path} has no map grid to place it by; leave out --mosaic.")
            name, grid, wanted = first = first or (
                path,
                Grid(ground.transform, ground.crs),
                likeness,
            )
            edge = outline(0, 0, rows, columns)
            offsets = (
                Grid(
                    ground.transform, ground.crs if grid.crs and ground.crs else grid.crs
                ).pixels_in(grid, edge)
                - edge
            )
            differing = [key for key, value in likeness.items() if value != wanted[key]]
            if not np.abs(offsets - offsets[:, :1].round()).max() <= TOLERANCE:
                differing.append("map grid")
            if differing:
                raise HsisrError(
                    f"{path} differs from {name} in its {differing[0]}, so they are no tiles of "
                    "one scene; leave out --mosaic."
                )
            row, column = map(round, offsets[:, 0])
            windows[path] = Window(row, column, rows, columns)
        whole = reduce(Window.joined, windows.values())
        if sum(window.area for window in windows.values()) < LEAST_COVER * whole.area:
            raise HsisrError("The tiles lie far apart; give --mosaic those of one scene at a time.")
        return cls({p: w.within(whole) for p, w in windows.items()}, tuple(files), opener, named)

    def touching(self, bbox: Bbox) -> list[Path]:
        """The tiles that have pixels in a box. One that lies outside the scene is refused."""
        with Mosaic(self, next(iter(self.windows))) as scene:
            scene.name = "the tiles' scene"
            area = window_for(scene, bbox)
        if found := [path for path, place in self.windows.items() if place.clipped(area).area]:
            return found
        raise UsageError("The bbox lies between the tiles; give those that cover it.")


class Mosaic(Source):
    """The whole scene, as one of its tiles sees it: that tile's values and metadata prevail."""

    def __init__(self, tiles: Tiles, path: Path) -> None:
        self.tiles, self._open = tiles, dict[Path, Source]()
        self.path = tiles.paths[main_file(path)]
        own, self.window = self._tile(self.path), tiles.windows[self.path]
        whole = reduce(Window.joined, tiles.windows.values())
        self.name, self.dtype, self.notes, self.files = own.name, own.dtype, own.notes, tiles.files
        self.shape, self.masked, self.fills = (whole.rows, whole.columns, own.shape[2]), True, ()
        self.metadata = own.metadata.regridded(1, -self.window.row, -self.window.column)
        self.nodata_is_valid = True  # Each tile has told its own gaps.
        self._last: tuple[Window, np.ndarray] | None = None

    def _tile(self, path: Path) -> Source:
        self._open[path] = self._open.pop(path) if path in self._open else self.tiles.opener(path)
        if len(self._open) > OPEN_TILES:
            self._open.pop(next(iter(self._open))).close()
        return self._open[path]

    def read(self, window: Window) -> np.ndarray:
        shape = (window.rows, window.columns, self.shape[2])
        values, missing = np.zeros(shape, self.dtype), np.ones(shape, bool)
        for path, place in sorted(
            self.tiles.windows.items(), key=lambda item: item[0] == self.path
        ):
            if (part := place.clipped(window)).area:
                stored, gaps = read_with_gaps(self._tile(path), part.within(place))
                here = part.within(window).slices
                taken = True if gaps is None or path == self.path else ~gaps
                np.copyto(values[here], stored, where=taken)
                np.copyto(missing[here], False if gaps is None else gaps, where=taken)
        self._last = window, missing
        return values

    def excluded(self, window: Window) -> np.ndarray:
        if not self._last or self._last[0] != window:
            self.read(window)
        assert self._last
        return self._last[1]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

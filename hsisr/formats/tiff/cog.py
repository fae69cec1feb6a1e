"""Writes Cloud Optimized GeoTIFF: all tags first, then the overviews' tiles, then the image's.

GDAL can only copy one from a finished file, which for a cube takes many times as long as
sharpening it. So GDAL encodes the tags, and the tiles are put in their places here.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from hsisr.core.window import Window
from hsisr.formats.base import OutputProfile, Sink
from hsisr.formats.raw import scratch_file
from hsisr.formats.tiff.directories import Directories
from hsisr.formats.tiff.geotiff import BLOCK, create_dataset, mend_nodata

PROMISES = (
    b"LAYOUT=IFDS_BEFORE_DATA\nBLOCK_ORDER=ROW_MAJOR\nBLOCK_LEADER=SIZE_AS_UINT4\n"
    b"BLOCK_TRAILER=LAST_4_BYTES_REPEATED\nKNOWN_INCOMPATIBLE_EDITION=NO\n "
)
PREAMBLE = b"GDAL_STRUCTURAL_METADATA_SIZE=%06d bytes\n%b" % (len(PROMISES), PROMISES)
"""GDAL knows a COG by this text after the TIFF header."""
FRAME = 4
"""The bytes of a tile's leader, and of its trailer."""


@dataclass(frozen=True)
class _Level:
    """The image or one of its overviews."""

    bounds: Window
    side: int
    starts: np.ndarray
    """(bands, down, across): where each uncompressed tile's leader lies."""

    def cells(self, window: Window) -> Iterator[tuple[Window, np.ndarray]]:
        """The part of the level in each tile that a window touches, and where each band's lies."""
        rows, columns = (
            range(s.start // self.side, -(-s.stop // self.side)) for s in window.slices
        )
        for row, column in itertools.product(rows, columns):
            cell = Window(row, column, 1, 1).scaled(self.side).clipped(self.bounds)
            yield cell, self.starts[:, row, column]


def _halved(plane: np.ndarray, nodata: float | None, labels: bool) -> np.ndarray:
    """The mean of each four pixels. Of labels, and beside a gap, it is the first of them."""
    first = plane[::2, ::2]
    if labels:
        return first
    if plane.shape[0] % 2 or plane.shape[1] % 2:
        plane = np.pad(plane, [(0, side % 2) for side in plane.shape], "edge")
    with np.errstate(all="ignore"):
        pairs = np.add(plane[::2], plane[1::2], dtype=np.result_type(plane.dtype, np.float32))
        mean = (pairs[:, ::2] + pairs[:, 1::2]) / 4
        unfit = ~np.isfinite(mean) if plane.dtype.kind == "f" else np.False_
        mean = (mean if plane.dtype.kind == "f" else mean.round()).astype(plane.dtype)
    if nodata is not None and plane.min() <= nodata:
        gaps = (plane[::2] == nodata) | (plane[1::2] == nodata)
        unfit = unfit | gaps[:, ::2] | gaps[:, 1::2] | (mean == nodata)
    return np.where(unfit, first, mean) if unfit.any() else mean


def _deflated(tile: np.ndarray) -> bytes:
    """Deflate after TIFF's predictor, which for floats differences their bytes, highest first."""
    from isal import isal_zlib

    if tile.dtype.kind == "f":
        planes = tile.view(np.uint8).reshape(*tile.shape, -1).transpose(0, 2, 1)
        tile = planes[:, ::-1].reshape(len(tile), -1)
    steps = tile.copy()
    steps[:, 1:] -= tile[:, :-1]
    return isal_zlib.compress(steps.data, 1)


def _write_framed(file: IO[bytes], content: bytes | memoryview) -> None:
    file.writelines([len(content).to_bytes(FRAME, "little"), content, content[-FRAME:]])


class CogSink(Sink):
    """Each band has its own tiles. Those to be compressed wait in a nameless file."""

    layout = "brc"

    def __init__(self, path: Path, profile: OutputProfile) -> None:
        self.path, self.profile = path, profile
        self.block = side = profile.tile_side(BLOCK, 16, fitted=False)
        sizes = [np.array(profile.shape[:2])]
        while sizes[-1].max() > side:
            sizes.append(-(-sizes[-1] // 2))
        grids = [(profile.shape[2], *-(-size // side)) for size in sizes]
        self._tile_bytes = side**2 * profile.dtype.itemsize
        self._counts = [int(np.prod(grid)) for grid in grids]
        length = sum(self._counts) * (self._tile_bytes + 2 * FRAME)
        create_dataset(path, profile, side, length, sparse_ok=True).close()
        mend_nodata(path, profile)
        self._directories = Directories(path, PREAMBLE, [size.tolist() for size in sizes])
        self._start = len(self._directories.packed([np.zeros((2, n)) for n in self._counts]))
        self._levels = [
            _Level(Window(0, 0, *size.tolist()), side, tiles[0].reshape(grid) - FRAME)
            for size, grid, tiles in zip(sizes, grids, self._places(self._tile_bytes), strict=True)
        ]
        if profile.compress:
            self._file: Any = scratch_file(path.parent)
        else:
            self._file = path.open("w+b")

    def _places(self, lengths: int | list[int]) -> list[np.ndarray]:
        """Each level's (offsets, lengths) of tiles, from their lengths in the order of the file."""
        each = np.broadcast_to(lengths, sum(self._counts))
        offsets = self._start + np.cumsum(each + 2 * FRAME) - each - FRAME
        return np.split(np.stack([offsets, each]), np.cumsum(self._counts[:0:-1]), 1)[::-1]

    def _get(self, start: int) -> np.ndarray:
        side = self._levels[0].side
        tile = np.zeros((side, side), self.profile.dtype)
        self._file.seek(start + FRAME)
        self._file.readinto(tile.data)
        return tile

    def _put(self, start: int, cell: Window, part: Window, plane: np.ndarray) -> None:
        if plane.nbytes < self._tile_bytes:
            tile = self._get(start)
            tile[part.within(cell).slices], plane = plane, tile
        self._file.seek(start)
        _write_framed(self._file, np.ascontiguousarray(plane).data.cast("B"))

    def write(self, window: Window, values: np.ndarray) -> None:
        for cell, starts in self._levels[0].cells(window):
            part = cell.clipped(window)
            planes = values[part.within(window).slices].transpose(2, 0, 1)
            for start, plane in zip(starts.tolist(), planes, strict=True):
                self._put(start, cell, part, plane)

    def _reduce(self, finer: _Level, level: _Level) -> None:
        nodata, labels = self.profile.metadata.nodata, self.profile.metadata.label_bands
        for cell, starts in level.cells(level.bounds):
            source = cell.scaled(2).clipped(finer.bounds)
            parts = [(part.within(source), own) for part, own in finer.cells(source)]
            plane = np.empty((source.rows, source.columns), self.profile.dtype)
            for band, start in enumerate(starts.tolist()):
                for part, own in parts:
                    plane[part.slices] = self._get(own[band])[: part.rows, : part.columns]
                self._put(start, cell, cell, _halved(plane, nodata, band in labels))

    def finish(self) -> None:
        for finer, level in itertools.pairwise(self._levels):
            self._reduce(finer, level)
        self._file.flush()
        with self.path.open("r+b") as file:
            file.seek(self._start)
            lengths = []
            for level in reversed(self._levels) if self.profile.compress else ():
                for start in level.starts.flat:
                    _write_framed(file, content := _deflated(self._get(start)))
                    lengths.append(len(content))
            file.seek(0)
            file.write(self._directories.packed(self._places(lengths or self._tile_bytes)))
            if lengths:
                file.truncate(self._start + sum(lengths) + 2 * FRAME * len(lengths))
        self.close()

    def close(self) -> None:
        self._file.close()

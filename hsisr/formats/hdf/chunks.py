"""Reads and writes the chunks of an HDF5 cube directly, several times as fast as by slicing."""

import math
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from hsisr.core.window import Window
from hsisr.formats.base import AXES, Box, OutputProfile, box, permutation

CHUNK = 256
SLAB_VALUES = 2**23
DEFLATE, SHUFFLE = 1, 2
FEWEST_VALUES = 2**13
"""In smaller chunks, Python's own work outweighs the faster decoder."""


def _deflated(chunk: np.ndarray) -> bytes:
    """HDF5's shuffle filter, which groups the values' bytes by significance, and its deflate.

    ISA-L is several times as fast as the zlib that HDF5 would use.
    """
    from isal import isal_zlib

    shuffled = np.stack([*chunk.view(np.uint8).reshape(-1, chunk.itemsize).T])
    return isal_zlib.compress(shuffled.data, 1)


class Deflated:
    """A dataset of three axes whose only filters are deflate and perhaps shuffle."""

    def __init__(self, dataset: Any) -> None:
        self.dataset, self.chunks, self.shuffled = dataset, dataset.chunks, dataset.shuffle

    @staticmethod
    def suits(dataset: Any) -> bool:
        settings = dataset.id.get_create_plist()
        filters = [settings.get_filter(n)[0] for n in range(settings.get_nfilters())]
        plain = filters in ([DEFLATE], [SHUFFLE, DEFLATE]) and dataset.ndim == 3
        return plain and math.prod(dataset.chunks) >= FEWEST_VALUES

    def _chunk(self, corner: tuple[int, ...]) -> np.ndarray | None:
        """None for one that was never written, or that passed a filter by."""
        from isal import isal_zlib

        try:
            skipped, content = self.dataset.id.read_direct_chunk(corner)
        except RuntimeError:
            return None
        if skipped:
            return None
        dtype = self.dataset.dtype
        size = math.prod(self.chunks) * dtype.itemsize
        raw = np.frombuffer(isal_zlib.decompressobj().decompress(content, size + 1), np.uint8)
        raw = np.stack([*raw.reshape(dtype.itemsize, -1)], 1) if self.shuffled else raw
        return raw.view(dtype).reshape(self.chunks)

    def __getitem__(self, index: Box) -> np.ndarray:
        spans = [range(size)[part] for size, part in zip(self.dataset.shape, index, strict=True)]
        values = np.empty([*map(len, spans)], self.dataset.dtype)
        for part in self.dataset.iter_chunks(tuple(slice(s.start, s.stop) for s in spans)):
            corner = tuple(p.start - p.start % n for p, n in zip(part, self.chunks, strict=True))
            chunk = self._chunk(corner)
            found = self.dataset[part] if chunk is None else chunk[_from(corner, part)]
            values[_from([span.start for span in spans], part)] = found
        return values


def _from(corner: Sequence[int], index: Box) -> Box:
    return tuple(slice(s.start - n, s.stop - n) for s, n in zip(index, corner, strict=True))


def slabs(shape: Sequence[int], chunks: Sequence[int]) -> Iterator[Box]:
    """Boxes of whole chunks that cover an array, each as long as its last axis."""
    depth, width, _ = chunks
    width *= max(SLAB_VALUES // (depth * width * shape[2]), 1)
    for first in range(0, shape[0], depth):
        for second in range(0, shape[1], width):
            yield np.s_[first : first + depth, second : second + width, :]


def variable_name(wanted: str | None, taken: Container[str]) -> str:
    """The cube's own name if it is free, and legal in MATLAB and NetCDF; or else `cube`."""
    legal = re.fullmatch(r"[A-Za-z]\w{0,62}", wanted or "", re.ASCII)
    return legal[0] if legal and wanted not in taken else "cube"


def create_cube_dataset(
    file: Any, name: str, profile: OutputProfile, layout: str, side: int
) -> Any:
    """A dataset for `write_chunks`, in a layout that has the bands first."""
    shape = tuple(profile.shape[axis] for axis in permutation(AXES, layout))
    return file.create_dataset(
        name,
        shape,
        profile.dtype,
        chunks=(1, *(min(size, side) for size in shape[1:])),
        compression=1 if profile.compress else None,
        shuffle=profile.compress,
    )


def write_chunks(dataset: Any, layout: str, window: Window, values: np.ndarray) -> None:
    """Store (rows, columns, bands) in a dataset whose chunks have one band, on its first axis."""
    order, compressed = permutation(layout, AXES), bool(dataset.compression)
    (rows, columns, _), sides = (
        [sizes[i] for i in order] for sizes in (dataset.chunks, dataset.shape)
    )
    for tile in window.tiles(rows, columns):
        planes = values[tile.within(window).slices].transpose(permutation(AXES, layout))
        cell = Window(tile.row // rows * rows, tile.column // columns * columns, rows, columns)
        index = box(layout, tile)
        if tile != cell.clipped(Window(0, 0, *sides[:2])):
            dataset[index] = planes
            continue
        chunk = np.zeros(dataset.chunks[1:], dataset.dtype)
        for band, plane in enumerate(planes):
            chunk[: plane.shape[0], : plane.shape[1]] = plane
            content = _deflated(chunk) if compressed else chunk
            dataset.id.write_direct_chunk((band, index[1].start, index[2].start), content)

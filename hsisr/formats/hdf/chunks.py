"""Writes the chunks of an HDF5 cube directly, which is several times as fast as slicing."""

from typing import Any

import numpy as np

from hsisr.core.window import Window
from hsisr.formats.base import AXES, box, permutation

CHUNK = 256


def _deflated(chunk: np.ndarray) -> bytes:
    """HDF5's shuffle filter, which groups the values' bytes by significance, and its deflate.

    ISA-L is several times as fast as the zlib that HDF5 would use.
    """
    from isal import isal_zlib

    shuffled = np.stack([*chunk.view(np.uint8).reshape(-1, chunk.itemsize).T])
    return isal_zlib.compress(shuffled.data, 1)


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

"""How a scene is cut to fit the memory: strips to read, tiles for the network, blocks to write."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from hsisr.core.errors import HsisrError
from hsisr.core.window import Window

STRIP_BYTES = 400 * 2**20
STRIP_ROWS = (64, 160)
CPU_BLOCK_BYTES, GPU_BLOCK_BYTES = 24 * 2**20, 2**27
CPU_TILE_VALUES, GPU_TILE_VALUES = 50 * 10**6, 2 * 10**9
"""What the network may hold at a time, for each worker."""
CPU_CHUNK_VALUES, GPU_CHUNK_VALUES = 2**19, 2**26
"""Fine values made at a time. On a CPU they should stay in the cache until they are stored."""
SMALLEST_SIDE = 8
MOST_SHRINKING = 4**6


@dataclass(frozen=True)
class Plan:
    device: torch.device
    shrinking: int = 1
    """Every size is divided by this. It grows each time that the memory runs out."""

    def shrunk(self) -> "Plan":
        if self.shrinking >= MOST_SHRINKING:
            remedy = "" if self.device.type == "cpu" else ", or use --device cpu"
            raise HsisrError(
                f"There is too little free memory on {self.device}; free some{remedy}."
            )
        return Plan(self.device, 4 * self.shrinking)

    @property
    def chunk_values(self) -> int:
        return (
            CPU_CHUNK_VALUES if self.device.type == "cpu" else GPU_CHUNK_VALUES
        ) // self.shrinking

    def strips(self, window: Window, pixel_bytes: int, halo: int, step: int) -> Iterator[Window]:
        """Strips as wide as memory allows, since most files are made of rows.

        Their sides are multiples of `step`, so that no tile of a file is written twice.
        """
        pixels, border = STRIP_BYTES // pixel_bytes // self.shrinking, 2 * halo
        fewest, most = (max(n // math.isqrt(self.shrinking), SMALLEST_SIDE) for n in STRIP_ROWS)

        def side(size: int, longest: int) -> int:
            count = -(-size // max(longest // step * step, step))
            return -(-size // (count * step)) * step

        fitting = pixels // (window.columns + border) - border
        rows = side(window.rows, int(np.clip(fitting, fewest, most)))
        return window.tiles(
            rows, side(window.columns, max(pixels // (rows + border) - border, fewest))
        )

    def tiles(
        self, window: Window, footprint: int, halo: int, side: int | None, workers: int
    ) -> Iterator[Window]:
        """Nearly square tiles of at most that side, or else that fit the memory with their halo.

        Every worker gets one, unless that would leave them smaller than their halos.
        """
        if side is None:
            values = CPU_TILE_VALUES if self.device.type == "cpu" else GPU_TILE_VALUES
            side = max(math.isqrt(values // footprint) - 2 * halo, 2 * halo)
        side = min(side, max(window.rows, window.columns))
        side = min(side, max(side // math.isqrt(self.shrinking), SMALLEST_SIDE))
        down, across = -(-window.rows // side), -(-window.columns // side)
        while down * across < workers:
            rows, columns = window.rows // down, window.columns // across
            if max(rows, columns) < 4 * halo:
                break
            down, across = (down + 1, across) if rows >= columns else (down, across + 1)
        return window.grid(down, across)

    def blocks(
        self, window: Window, pixel_bytes: int, step: int | None, workers: int
    ) -> Iterator[Window]:
        """Whole rows of a strip, or for a tiled file whole squares of side `step`."""
        size = GPU_BLOCK_BYTES if self.device.type == "cuda" else CPU_BLOCK_BYTES
        pixels = min(size // pixel_bytes // self.shrinking, -(-window.area // workers))
        if step is None:
            return window.tiles(max(pixels // window.columns, 1), window.columns)
        return window.tiles(step, max(pixels // step**2, 1) * step)

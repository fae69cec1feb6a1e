"""How a scene is cut to fit the memory: strips to read, tiles for the network, blocks to write."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from hsisr.core.errors import HsisrError
from hsisr.core.window import Window

STRIP_BYTES = 352 * 2**20
"""With torch's CUDA build, which takes 580 MiB itself, two workers then stay under 1.5 GiB."""
STRIP_ROWS = (64, 240)
CUT_COLUMNS = 128
"""Reading and writing a file's rows in one more piece takes as long as so many columns of halo."""
CPU_BLOCK_BYTES, GPU_BLOCK_BYTES = 24 * 2**20, 2**27
CPU_TILE_BYTES, GPU_TILE_BYTES = 2**26, 2**32
"""What the network may hold at a time, for each worker."""
CPU_TILE_SPREAD = 2 * CPU_TILE_BYTES
"""Over how much of the heap that may spread, before the holes are given back."""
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
        """The strips that fit the memory and waste least, on halos and on cutting rows apart.

        Their sides are multiples of `step`, so that no tile of a file is written twice.
        """
        pixels, border = STRIP_BYTES // pixel_bytes // self.shrinking, 2 * halo
        fewest, most = (max(n // math.isqrt(self.shrinking), SMALLEST_SIDE) for n in STRIP_ROWS)

        def side(size: int, longest: int) -> int:
            count = -(-size // max(longest // step * step, step))
            return -(-size // (count * step)) * step

        def shape(height: int) -> tuple[int, int]:
            rows = side(window.rows, height)
            return rows, side(window.columns, max(pixels // (rows + border) - border, fewest))

        def cost(sides: tuple[int, int]) -> int:
            down, across = (window.rows - 1) // sides[0], (window.columns - 1) // sides[1]
            area = (window.rows + border * down) * (window.columns + border * across)
            return area + CUT_COLUMNS * window.rows * across

        return window.tiles(*min(map(shape, range(most, fewest - 1, -1)), key=cost))

    def pieces(self, window: Window, bands: int) -> Iterator[Window]:
        """Tiles whose bands, as floats, fit a CPU's last cache."""
        return window.even_tiles(max(math.isqrt(4 * self.chunk_values // bands), SMALLEST_SIDE))

    def tiles(
        self, window: Window, footprint: int, halo: int, side: int | None, workers: int
    ) -> Iterator[Window]:
        """Tiles of at most that side, or else the fewest that fit the memory with their halo.

        `footprint` is in bytes a pixel. The workers get equally many, unless that would leave them
        smaller than their halos.
        """
        pixels = (CPU_TILE_BYTES if self.device.type == "cpu" else GPU_TILE_BYTES) // footprint

        def count(size: int, fitting: int) -> int:
            longest = min(side or max(fitting - 2 * halo, 2 * halo), size)
            shrunk = max(longest // math.isqrt(self.shrinking), SMALLEST_SIDE)
            return -(-size // min(longest, shrunk))

        down = count(window.rows, math.isqrt(pixels))
        across = count(window.columns, pixels // (window.rows // down + 2 * halo))
        while down * across % workers and down * across < 3 * workers:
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

"""TIFF files of one image with many samples, georeferenced or not."""

import errno
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.windows import Window as GdalWindow

from hsisr.core.window import Window
from hsisr.formats import gdal
from hsisr.formats.base import Box, OutputProfile, Sink, Sliceable, StoredCube, reading
from hsisr.formats.raw import scratch_file, spool
from hsisr.formats.tiff.integrity import has_every_tile
from hsisr.formats.tiff.tags import read_metadata, write_metadata

BLOCK = 256
CLASSIC_BYTES = 3.9 * 2**30
"""A classic TIFF ends at 4 GiB, tags and padded edge tiles included."""


class _Pixels:
    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __getitem__(self, index: Box) -> np.ndarray:
        with gdal.environment():
            return self.dataset.read(window=GdalWindow.from_slices(*index[1:]))

    def strips(self) -> Iterator[tuple[Box, np.ndarray]]:
        """In the order of the file, so that each compressed strip is decoded once."""
        dataset = self.dataset
        planar = dataset.interleaving is None or dataset.interleaving.name == "band"
        groups = [[band] for band in dataset.indexes] if planar else [list(dataset.indexes)]
        for bands in groups:
            for strip in Window(0, 0, dataset.height, dataset.width).tiles(32, dataset.width):
                with gdal.environment():
                    values = dataset.read(bands, window=GdalWindow.from_slices(*strip.slices))
                yield (slice(bands[0] - 1, bands[-1]), *strip.slices), values


class GdalCube(StoredCube):
    def __init__(self, path: Path, driver: str, one_strip: bool = False) -> None:
        dataset = self.dataset = gdal.open_dataset(path, driver=driver)
        shape = (dataset.count, dataset.height, dataset.width)
        dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))

        def array(cube: StoredCube) -> Sliceable:
            pixels = _Pixels(dataset)
            if not one_strip:
                return pixels
            return spool(cube.held.enter_context(scratch_file()), shape, dtype, pixels.strips())

        super().__init__(path, "brc", shape, dtype, read_metadata(dataset), array)
        self.held.enter_context(dataset)
        height, width = dataset.block_shapes[0]
        self.block = height if height == width <= BLOCK else None
        # A fourth band that GDAL calls alpha is data; only a separate mask excludes pixels.
        self.masked = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]

    def excluded(self, window: Window) -> np.ndarray | None:
        if not self.masked:
            return None
        with reading(self.name):
            return self.dataset.read_masks(1, window=GdalWindow.from_slices(*window.slices)) == 0


class GeoTiffSink(Sink):
    """Tiled, with each band apart, so that a viewer reads only the three that it shows."""

    layout = "brc"

    def __init__(self, path: Path, profile: OutputProfile) -> None:
        (rows, columns, bands), dtype = profile.shape, profile.dtype
        side = profile.tile_side(min(BLOCK, min(rows, columns) + 15), 16)
        padded = (rows + side) * (columns + side) * bands * dtype.itemsize
        options: dict[str, Any] = {}
        if profile.compress:
            predictor = 3 if dtype.kind == "f" else 2
            options = {"compress": "deflate", "zlevel": 1, "predictor": predictor,
                       "num_threads": "all_cpus"}  # fmt: skip
        self.path, self.block = path, side
        self.dataset = gdal.open_dataset(
            path, "w", driver="GTiff", width=columns, height=rows, count=bands, dtype=dtype.name,
            nodata=profile.metadata.nodata, tiled=True, blockxsize=side, blockysize=side,
            interleave="band", photometric="minisblack",
            bigtiff="yes" if padded > CLASSIC_BYTES else "no", **options,
        )  # fmt: skip
        write_metadata(self.dataset, profile.metadata)

    def write(self, window: Window, values: np.ndarray) -> None:
        with gdal.environment():
            self.dataset.write(self.stored(values), window=GdalWindow.from_slices(*window.slices))

    def finish(self) -> None:
        self.close()
        # GDAL writes the last tiles on closing, and rasterio does not report a failure there.
        if not has_every_tile(self.path):
            raise OSError(errno.EIO, "some tiles were not written")

    def close(self) -> None:
        with gdal.environment():
            self.dataset.close()

"""Writes GeoTIFF: one image with many samples, georeferenced or not."""

import errno
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from rasterio.windows import Window as GdalWindow

from hsisr.core.window import Window
from hsisr.formats import gdal
from hsisr.formats.base import OutputProfile, Sink
from hsisr.formats.gdal_tags import write_metadata
from hsisr.formats.tiff.integrity import CLASSIC_BYTES, has_every_tile

BLOCK = 256


def create_dataset(
    path: Path, profile: OutputProfile, side: int, length: int, **options: Any
) -> Any:
    """A new GeoTIFF with all its metadata, for tiles of that side and `length` bytes in all.

    Each band has its own tiles, so that a viewer reads only the three that it shows.
    """
    (rows, columns, bands), dtype = profile.shape, profile.dtype
    if profile.compress:
        predictor = 3 if dtype.kind == "f" else 2
        options |= {"compress": "deflate", "zlevel": 1, "predictor": predictor,
                    "num_threads": "all_cpus"}  # fmt: skip
    dataset = gdal.open_dataset(
        path, "w", driver="GTiff", width=columns, height=rows, count=bands, dtype=dtype.name,
        nodata=profile.metadata.nodata, tiled=True, blockxsize=side, blockysize=side,
        interleave="band", photometric="minisblack",
        bigtiff="yes" if length > CLASSIC_BYTES else "no", **options,
    )  # fmt: skip
    write_metadata(dataset, profile.metadata)
    if profile.geolocation_tags:
        dataset.update_tags(ns="GEOLOCATION", **profile.geolocation_tags)
    return dataset


def mend_nodata(path: Path, profile: OutputProfile) -> None:
    """rasterio writes a large integer with an exponent, at which GDAL's parser then stops."""
    nodata = profile.metadata.nodata
    if nodata is not None and profile.dtype.name in ("int64", "uint64"):
        with tifffile.TiffFile(path, mode="r+") as tiff:
            tiff.pages.first.tags["GDAL_NODATA"].overwrite(str(int(nodata)))


class GeoTiffSink(Sink):
    layout = "brc"

    def __init__(self, path: Path, profile: OutputProfile) -> None:
        rows, columns, bands = profile.shape
        side = profile.tile_side(min(BLOCK, min(rows, columns) + 15), 16)
        padded = (rows + side) * (columns + side) * bands * profile.dtype.itemsize
        self.path, self.block, self.profile = path, side, profile
        self.dataset = create_dataset(path, profile, side, padded)

    def write(self, window: Window, values: np.ndarray) -> None:
        with gdal.environment():
            self.dataset.write(self.stored(values), window=GdalWindow.from_slices(*window.slices))

    def finish(self) -> None:
        self.close()
        # GDAL writes the last tiles on closing, and rasterio does not report a failure there.
        if not has_every_tile(self.path):
            raise OSError(errno.EIO, "some tiles were not written")
        mend_nodata(self.path, self.profile)

    def close(self) -> None:
        with gdal.environment():
            self.dataset.close()

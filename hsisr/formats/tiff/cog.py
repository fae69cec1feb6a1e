"""Writes Cloud Optimized GeoTIFF, which GDAL can only copy from a finished file."""

from dataclasses import replace
from pathlib import Path

import rasterio
from rasterio.shutil import copy

from hsisr.formats.base import OutputProfile
from hsisr.formats.tiff.geotiff import BLOCK, GeoTiffSink

DEFLATE = {"compress": "deflate", "level": "1", "predictor": "yes"}
CACHE_BYTES = 2**29
"""A tile holds every band, and a few of them must fit."""


class CogSink(GeoTiffSink):
    def __init__(self, path: Path, profile: OutputProfile) -> None:
        self.target, self.compress = path, profile.compress
        super().__init__(path.with_suffix(".plain"), replace(profile, compress=False))

    def finish(self) -> None:
        self.dataset.close()
        self.check()
        labels = self.profile.metadata.label_bands
        packing = DEFLATE if self.compress else {"compress": "none"}
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, GDAL_PAM_ENABLED=False):
            copy(
                self.path.absolute(), self.target.absolute(), driver="COG", blocksize=BLOCK,
                bigtiff="if_safer", num_threads="all_cpus", copy_src_mdd="yes",
                resampling="nearest" if labels else "average", **packing,
            )  # fmt: skip

    def close(self) -> None:
        try:
            super().close()
        finally:
            self.path.unlink(missing_ok=True)

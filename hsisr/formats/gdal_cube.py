"""A cube that GDAL reads: GeoTIFF, JPEG 2000, VRT, PNG of 16 bits and the rest."""

from pathlib import Path

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.env import ensure_env
from rasterio.windows import Window as GdalWindow

from hsisr.core.errors import FormatError
from hsisr.core.window import Window
from hsisr.formats import gdal
from hsisr.formats.base import Sliceable, StoredCube, reading
from hsisr.formats.gdal_tags import read_metadata
from hsisr.formats.raw import scratch_file, spool

LARGEST_BLOCK = 256


class GdalCube(StoredCube):
    @ensure_env  # Outside an environment, GDAL prints its warnings.
    def __init__(
        self,
        path: Path,
        driver: str | None,
        one_strip: bool = False,
        plain: Sliceable | None = None,
    ) -> None:
        """`one_strip` is for a file that can only be decoded from its start.

        `plain` has the pixels, where they can be had without GDAL.
        """
        dataset = self.dataset = gdal.open_dataset(path, driver=driver)
        if not dataset.count:
            raise FormatError(
                f"{path} is a container of several arrays; export the cube as GeoTIFF."
            )
        shape = (dataset.count, dataset.height, dataset.width)
        dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))

        def array(cube: StoredCube) -> Sliceable:
            pixels = gdal.Pixels(dataset)
            if not one_strip:
                return plain or pixels
            return spool(cube.held.enter_context(scratch_file()), shape, dtype, pixels.strips())

        super().__init__(path, "brc", shape, dtype, read_metadata(dataset), array)
        # Entering it would open an environment, and those must be closed in the reverse order.
        self.held.callback(dataset.close)
        height, width = dataset.block_shapes[0]
        self.block = height if height == width <= LARGEST_BLOCK else None
        self.files = tuple(dict.fromkeys([path, *map(Path, dataset.files)]))
        # Alpha and no-data are heeded for all formats alike. No flag means a band's own mask.
        flags = dataset.mask_flag_enums
        self._masks = [1] if flags[0] == [MaskFlags.per_dataset] else list(dataset.indexes)
        self.masked = flags[0] == [MaskFlags.per_dataset] or not all(flags)

    def excluded(self, window: Window) -> np.ndarray | None:
        if not self.masked:
            return None
        with reading(self.name), gdal.environment():
            valid = self.dataset.read_masks(
                self._masks, window=GdalWindow.from_slices(*window.slices)
            )
        return (valid == 0).transpose(1, 2, 0)

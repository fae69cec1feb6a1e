"""Hyperion L1T: one GeoTIFF for each band, listed in an MTL file that has no wavelengths."""

import re
from pathlib import Path

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.formats.products.base import RADIANCE, Opener, check_level, part, product
from hsisr.formats.stack import Stacked, ZeroFilled

METADATA = re.compile(r"(EO1H.*)_MTL(_L1\w+)?\.TXT", re.I)
VNIR_BANDS, SWIR_BANDS = 70, 172
CALIBRATED = (*range(8, 58), *range(77, 225))
# From USGS's table of Hyperion's coverage. The centres are evenly spaced to within 0.1 nm.
CENTRES = np.r_[np.linspace(355.59, 1057.68, VNIR_BANDS), np.linspace(851.92, 2577.08, SWIR_BANDS)]
WIDTHS = {
    1: 11.39, 15: 11.39, 19: 11.11, 25: 10.56, 31: 10.29, 37: 10.6, 43: 10.88, 47: 11.26,
    70: 11.28, 71: 11.05, 92: 11.03, 113: 10.71, 122: 10.72, 137: 11.15, 149: 11.5, 158: 11.56,
    167: 11.37, 179: 10.99, 191: 10.87, 209: 10.47, 215: 10.41,
}  # fmt: skip
"""The FWHM in nm by band number, between which it is linear to within 0.1 nm."""


def open_hyperion(path: Path, opener: Opener) -> Source:
    keys = dict(re.findall(r'(\w+) *= *"?([^"\r\n]*)', path.read_text("utf-8", "replace")))
    check_level(path, "Hyperion", keys.get("PRODUCT_TYPE", ""), ("L1T", "L1GST"))
    numbers = np.arange(1, len(CENTRES) + 1)
    if lacking := [n for n in numbers if f"BAND{n}_FILE_NAME" not in keys]:
        raise FormatError(f"{path} does not list band {lacking[0]}; download the product again.")
    from hsisr.formats.tiff.reader import open_bare_band

    first, *others = (part(path, [keys[f"BAND{n}_FILE_NAME"]], f"band {n}") for n in numbers)
    bands = [opener(first), *(open_bare_band(file) or opener(file) for file in others)]
    cube = Stacked(str(path), bands, Metadata(georeference=bands[0].metadata.georeference))
    cube.files += (path,)
    vnir, swir = (float(keys[f"SCALING_FACTOR_{name}"]) for name in ("VNIR", "SWIR"))
    product(
        cube, f"Hyperion {keys['PRODUCT_TYPE']}", RADIANCE, nodata=0,
        wavelengths=CENTRES.round(2).tolist(),
        fwhm=np.interp(numbers, [*WIDTHS], [*WIDTHS.values()]).round(2).tolist(),
        scales=[1 / vnir] * VNIR_BANDS + [1 / swir] * SWIR_BANDS,
        good_bands=np.isin(numbers, CALIBRATED).tolist(),
    )  # fmt: skip
    return ZeroFilled(cube)

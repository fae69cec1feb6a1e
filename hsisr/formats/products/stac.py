"""A STAC item beside its image, as DLR and Wyvern deliver them. No link in it is followed."""

import json
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from hsisr.core.cube import PHOTOGRAPH_BANDS, Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import LONGEST_IN_MICROMETRES
from hsisr.formats.base import reading
from hsisr.formats.products.base import Opener, part, product

BAND_KEYS = {
    "wavelengths": ("center_wavelength", "eo:center_wavelength"),
    "fwhm": ("full_width_half_max", "eo:full_width_half_max"),
    "scales": ("enmap:gain_of_band", "scale", "raster:scale"),
    "offsets": ("enmap:offset_of_band", "offset", "raster:offset"),
}


def _bands(asset: dict[str, Any]) -> list[dict[str, Any]]:
    lists = [asset[key] for key in ("eo:bands", "raster:bands", "bands") if key in asset]
    return [
        {k: v for entry in band for k, v in entry.items()} for band in zip(*lists, strict=False)
    ]


def _item(path: Path) -> tuple[Any, dict[str, Any]]:
    """A file's content, and its asset with the most bands."""
    item = json.loads(path.read_bytes())
    assets = item.get("assets", {}).values() if isinstance(item, dict) else ()
    return item, max(assets, key=lambda asset: len(_bands(asset)), default={})


def describes_cube(path: Path) -> bool:
    """Whether a file is a STAC item of one image with many bands."""
    with suppress(FormatError), reading(path):
        return path.suffix.lower() == ".json" and len(_bands(_item(path)[1])) > PHOTOGRAPH_BANDS
    return False


def open_stac(path: Path, opener: Opener) -> Source:
    item, asset = _item(path)
    if not (bands := _bands(asset)):
        raise FormatError(f"{path} is no STAC item that lists bands; give the image itself.")
    name = posixpath.basename(unquote(urlsplit(asset["href"]).path))
    cube = opener(part(path, [name], "its image"))
    cube.files += (path,)
    fields = {
        field: [float(band[key]) for band in bands]
        for field, keys in BAND_KEYS.items()
        for key in keys
        if all(key in band for band in bands)
    }
    # STAC prescribes micrometres, and DLR writes nanometres.
    if not any(centre >= LONGEST_IN_MICROMETRES for centre in fields.get("wavelengths", ())):
        for field in {"wavelengths", "fwhm"} & set(fields):
            fields[field] = [round(1e3 * value, 6) for value in fields[field]]
    return product(cube, str(item.get("collection", "STAC item")), "", **fields)

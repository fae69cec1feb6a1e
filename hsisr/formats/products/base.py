"""What the readers of all products share."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.geolocation import Geolocation
from hsisr.core.georeference import Georeference, Transform
from hsisr.core.metadata import PER_BAND, PRODUCT
from hsisr.formats.cf import text
from hsisr.formats.hdf.file import Array

Opener = Callable[[Path], Source]
"""Opens an image as a plain file."""
NANOMETRES = "Nanometers"
RADIANCE = "W/m2/sr/um"


def product(cube: Source, name: str, units: str = "", **fields: Any) -> Source:
    """The cube, named as a product and with those fields of its metadata set."""
    bands = cube.shape[2]
    for key in set(PER_BAND) & {key for key, values in fields.items() if values is not None}:
        values = fields[key] = tuple(fields[key])
        if len(values) != bands:
            cube.close()
            raise FormatError(
                f"{cube.name} has {bands} bands, but its metadata give {len(values)} "
                f"{key.replace('_', ' ')}; download the product again."
            )
    if fields.get("wavelengths"):
        fields["wavelength_units"] = NANOMETRES
    if units:
        own: Any = fields.get("band_tags") or ({},) * bands
        fields["band_tags"] = tuple({**tags, "units": units} for tags in own)
    tags = {**cube.metadata.tags, PRODUCT: name}
    cube.metadata = replace(cube.metadata, tags=tags, **fields)
    return cube


def check_level(path: Path, sensor: str, level: str, known: Sequence[str]) -> None:
    if level not in known:
        raise FormatError(
            f"{path} is of {sensor} level '{level}', which hsisr does not know; "
            f"order the scene as {' or '.join(known)}."
        )


def part(beside: Path, names: Sequence[str], what: str) -> Path:
    """The first file of those names, in any case, that lies beside another."""
    if found := optional_part(beside, names):
        return found
    raise FormatError(
        f"{beside} comes without {what} ({names[0]}); put the whole product in one folder."
    )


def optional_part(beside: Path, names: Sequence[str]) -> Path | None:
    present = {name.lower(): name for name in os.listdir(beside.parent)}  # noqa: PTH208
    found = (present[name.lower()] for name in names if name.lower() in present)
    return next(map(beside.with_name, found), None)


def mapped(epsg: Any, transform: Transform) -> Georeference:
    from rasterio.crs import CRS

    return Georeference(CRS.from_epsg(int(float(text(epsg)))).to_wkt(), transform)


def swath(longitude: Array | None, latitude: Array | None, *known: Any) -> Georeference:
    """That of a product's arrays. `known` are the further arguments of `Geolocation`."""
    if not (longitude and latitude):
        return Georeference()
    places = np.stack([longitude[...], latitude[...]])
    return Georeference(geolocation=Geolocation(lambda: places, *known))

"""A cube's metadata as GDAL's tags, with the names that GDAL gives to ENVI's keys."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp

from hsisr.core.errors import FormatError
from hsisr.core.metadata import (
    BAND_KIND,
    DIVISOR,
    Metadata,
    list_items,
    split_provenance,
    with_provenance,
)
from hsisr.formats import gdal
from hsisr.formats.envi import header
from hsisr.formats.envi.map_info import MAP_KEYS

OWN_BAND_TAGS = ("wavelength", "wavelength_units", "fwhm", "bbl")
STALE = ("statistics_", "area_or_point", "tifftag_xres", "tifftag_yres", "tifftag_resolution",
         "tifftag_minsample", "tifftag_maxsample", "tifftag_software")  # fmt: skip
"""Tags that stop being true when the pixels change."""
CLASS_COLOURS = "class lookup"
"""ENVI's key for a palette: red, green and blue of each class in turn."""


def _numbers(texts: Iterable[str | None]) -> tuple[float, ...] | None:
    """One number a band, or None unless every band has one."""
    try:
        return tuple(float(text or "") for text in texts)
    except ValueError:
        return None


def _current(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not key.lower().startswith(STALE)}


def _spectrum(dataset: Any, bands: list[dict[str, str]]) -> dict[str, Any]:
    """Wavelengths from the band tags, or else from GDAL's imagery domain."""
    units = bands[0].get("wavelength_units") or dataset.tags().get("wavelength_units")
    centres, widths = (_numbers(tags.get(key) for tags in bands) for key in ("wavelength", "fwhm"))
    if not centres:
        imagery = [dataset.tags(band, ns="IMAGERY") for band in dataset.indexes]
        if centres := _numbers(tags.get("CENTRAL_WAVELENGTH_UM") for tags in imagery):
            units, widths = "Micrometers", _numbers(tags.get("FWHM_UM") for tags in imagery)
    return {"wavelengths": centres, "wavelength_units": units, "fwhm": widths}


def _header_keys(dataset: Any) -> Metadata:
    """What the keys of an ENVI header say, where a program has copied them into the tags."""
    tags = {**dataset.tags(), **dataset.tags(ns="ENVI")}
    keys = {name.lower().replace("_", " "): value for name, value in tags.items()}
    valid = {}
    for key in set(keys) & set(header.OWN_KEYS) - set(MAP_KEYS) | set(keys) & {DIVISOR}:
        with suppress(FormatError):  # The copy outlives a change of the bands.
            header.read_metadata({key: keys[key]}, dataset.count, Path())
            valid[key] = keys[key]
    return header.read_metadata(valid, dataset.count, Path())


def _is_alpha(dataset: Any, band: int) -> bool:
    """GDAL tags the last of any four bytes as alpha, so there the values must look like it too."""
    if dataset.colorinterp[band - 1] != ColorInterp.alpha or dataset.count != 4:
        return bool(dataset.colorinterp[band - 1] == ColorInterp.alpha)
    values = dataset.read(band, out_shape=(min(dataset.height, 32), min(dataset.width, 256)))
    return bool(np.isin(values, (0, 255, 65535)).mean() > 0.9)


def read_metadata(dataset: Any) -> Metadata:
    all_tags = [_current(dataset.tags(band)) for band in dataset.indexes]
    lowered = [{key.lower(): value for key, value in tags.items()} for tags in all_tags]
    others = [
        {k: v for k, v in tags.items() if k.lower() not in OWN_BAND_TAGS} for tags in all_tags
    ]
    for tags, unit in zip(others, dataset.units, strict=True):
        if unit:
            tags["units"] = unit
    good = _numbers(tags.get("bbl") for tags in lowered)
    tags, provenance = split_provenance(_current(dataset.tags()))
    for band, colour in enumerate(dataset.colorinterp):
        if colour == ColorInterp.alpha and _is_alpha(dataset, band + 1):
            others[band][BAND_KIND] = "alpha"
        elif colour == ColorInterp.palette:
            palette = np.array([rgba[:3] for rgba in dataset.colormap(band + 1).values()])
            if np.ptp(palette, axis=1).any():  # A palette of greys only says how to show values.
                others[band][BAND_KIND] = "thematic"
                tags[CLASS_COLOURS] = "{" + ", ".join(map(str, palette[:256].flat)) + "}"
    names = tuple(name or "" for name in dataset.descriptions)
    metadata = Metadata(
        **_spectrum(dataset, lowered),
        band_names=names if any(names) else None,
        good_bands=tuple(flag != 0 for flag in good) if good else None,
        scales=dataset.scales if any(scale != 1 for scale in dataset.scales) else None,
        offsets=dataset.offsets if any(dataset.offsets) else None,
        nodata=dataset.nodata,
        georeference=gdal.read_georeference(dataset),
        tags=tags,
        band_tags=tuple(others) if any(others) else None,
        provenance=provenance,
    )
    return metadata.completed(_header_keys(dataset))


def _update(dataset: Any, band: int, tags: Mapping[str, object]) -> None:
    # GDAL ends a name at '=' or ':', and rasterio keeps 'ns' and 'bidx' for its own arguments.
    names = (re.sub(r"[=:]|(?<=^ns)$|(?<=^bidx)$", "_", key) for key in tags)
    dataset.update_tags(band, **dict(zip(names, tags.values(), strict=True)))


def _write_imagery(dataset: Any, metadata: Metadata) -> None:
    """Write the wavelengths in the domain where GDAL and QGIS look for them."""
    centres, own = metadata.nanometres or (), metadata.wavelengths or ()
    for band, centre in enumerate(centres):
        tags = {"CENTRAL_WAVELENGTH_UM": f"{centre / 1e3:.12g}"}
        if metadata.fwhm and own[band]:
            tags["FWHM_UM"] = f"{metadata.fwhm[band] * centre / own[band] / 1e3:.12g}"
        dataset.update_tags(band + 1, ns="IMAGERY", **tags)


def write_metadata(dataset: Any, metadata: Metadata) -> None:
    tags, scales = with_provenance(metadata), metadata.scales
    if metadata.divisor and not scales and not metadata.offsets:
        # GDAL's readers do not know ENVI's divisor, but they apply a scale.
        scales = (1 / metadata.divisor,) * dataset.count
        tags[header.STORED_DIVISOR] = tags.pop(DIVISOR)
    colours = _numbers(list_items(tags.get(CLASS_COLOURS, "")) or ())
    if colours and metadata.label_bands and dataset.dtypes in (("uint8",), ("uint16",)):
        triples = zip(*[map(int, colours)] * 3, strict=False)
        dataset.write_colormap(1, dict(enumerate(triples)))
    _update(dataset, 0, tags)
    if scales:
        dataset.scales = scales
    if metadata.offsets:
        dataset.offsets = metadata.offsets
    if metadata.band_names:
        dataset.descriptions = metadata.band_names
    flags = metadata.good_bands and [int(good) for good in metadata.good_bands]
    units = metadata.wavelength_units and [metadata.wavelength_units] * dataset.count
    lists = zip(OWN_BAND_TAGS, (metadata.wavelengths, units, metadata.fwhm, flags), strict=True)
    own = {key: values for key, values in lists if values}
    for index in range(dataset.count):
        others = dict(metadata.band_tags[index]) if metadata.band_tags else {}
        if unit := others.pop("units", None):
            dataset.set_band_unit(index + 1, unit)
        _update(dataset, index + 1, others | {key: values[index] for key, values in own.items()})
    if alphas := [band for band, kind in metadata.band_kinds.items() if kind == "alpha"]:
        colours_of = enumerate(dataset.colorinterp)
        dataset.colorinterp = [ColorInterp.alpha if b in alphas else c for b, c in colours_of]
    _write_imagery(dataset, metadata)
    gdal.write_georeference(dataset, metadata.georeference)

"""A cube's metadata as GDAL's tags, with the names that GDAL gives to ENVI's keys."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from hsisr.core.metadata import Metadata, split_provenance, with_provenance
from hsisr.formats import gdal

OWN_BAND_TAGS = ("wavelength", "wavelength_units", "fwhm", "bbl")
STALE = ("statistics_", "area_or_point", "tifftag_xres", "tifftag_yres", "tifftag_resolution",
         "tifftag_minsample", "tifftag_maxsample", "tifftag_software")  # fmt: skip
"""Tags that stop being true when the pixels change."""
NAMED_WAVELENGTH = re.compile(r"(\d+\.?\d*)\s*(nm|nanometers|micrometers)\b", re.IGNORECASE)


def _numbers(texts: Iterable[str | None]) -> tuple[float, ...] | None:
    """One number a band, or None unless every band has one."""
    try:
        return tuple(float(text or "") for text in texts)
    except ValueError:
        return None


def _current(tags: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not key.lower().startswith(STALE)}


def _spectrum(dataset: Any, bands: list[dict[str, str]]) -> dict[str, Any]:
    """Wavelengths from the band tags, else GDAL's imagery domain, else the band descriptions."""
    units = bands[0].get("wavelength_units") or dataset.tags().get("wavelength_units")
    centres, widths = (_numbers(tags.get(key) for tags in bands) for key in ("wavelength", "fwhm"))
    if not centres:
        imagery = [dataset.tags(band, ns="IMAGERY") for band in dataset.indexes]
        if centres := _numbers(tags.get("CENTRAL_WAVELENGTH_UM") for tags in imagery):
            units, widths = "Micrometers", _numbers(tags.get("FWHM_UM") for tags in imagery)
    if not centres:
        found = [NAMED_WAVELENGTH.search(name or "") for name in dataset.descriptions]
        if (centres := _numbers(match and match[1] for match in found)) and found[0]:
            units = found[0][2]
    return {"wavelengths": centres, "wavelength_units": units, "fwhm": widths}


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
    names = tuple(name or "" for name in dataset.descriptions)
    return Metadata(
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


def _update(dataset: Any, band: int, tags: Mapping[str, object]) -> None:
    # GDAL ends a name at '=' or ':', and rasterio keeps 'ns' and 'bidx' for its own arguments.
    names = (re.sub(r"[=:]|(?<=^ns)$|(?<=^bidx)$", "_", key) for key in tags)
    dataset.update_tags(band, **dict(zip(names, tags.values(), strict=True)))


def write_metadata(dataset: Any, metadata: Metadata) -> None:
    tags, scales = with_provenance(metadata), metadata.scales
    factor = _numbers([tags.get("reflectance scale factor")])
    if factor and factor[0] and not scales and not metadata.offsets:
        # GDAL's readers do not know ENVI's divisor, but they apply a scale.
        scales = (1 / factor[0],) * dataset.count
        del tags["reflectance scale factor"]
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
    gdal.write_georeference(dataset, metadata.georeference)

"""The text of an ENVI header, and its meaning apart from the map keys."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from hsisr.core.errors import FormatError
from hsisr.core.metadata import (
    BAND_KIND,
    DIVISOR,
    Metadata,
    list_items,
    split_provenance,
    with_provenance,
)
from hsisr.formats.envi.map_info import MAP_KEYS, read_georeference

MAX_HEADER_BYTES = 2**24
STRUCTURE_KEYS = (
    "samples", "lines", "bands", "header offset", "file type", "data type", "interleave",
    "byte order", "file compression", "data file", "major frame offsets", "minor frame offsets",
    "read procedures",
)  # fmt: skip
NUMBER_LISTS = {
    "wavelength": "wavelengths",
    "fwhm": "fwhm",
    "data gain values": "scales",
    "data offset values": "offsets",
}
OWN_KEYS = (
    *STRUCTURE_KEYS, *MAP_KEYS, *NUMBER_LISTS,
    "wavelength units", "band names", "bbl", "data ignore value",
)  # fmt: skip
MICROMETRES = ("µm", "μm", r"\xb5m")
ESRI = "ESRI header"
"""The `file type` that stands for the keys of an ArcGIS header, which GDAL reads."""
STORED_DIVISOR = f"envi {DIVISOR}"
"""The tag by which a GeoTIFF remembers that its scale was that divisor."""


def is_esri(path: Path) -> bool:
    return bool(re.search(rb"(?im)^\s*NROWS\s+\d", path.read_bytes()))


def parse_header(path: Path) -> dict[str, str]:
    """A header's keys, in lower case, and its values, each on one line with any braces."""
    if path.stat().st_size > MAX_HEADER_BYTES:
        raise FormatError(f"{path} is too large to be an ENVI header; give the .hdr file.")
    lines = iter(path.read_text("utf-8-sig", "backslashreplace").strip().splitlines())
    if not next(lines, "").upper().startswith("ENVI"):
        if is_esri(path):
            return {"file type": ESRI}
        raise FormatError(
            f"{path} does not begin with the word ENVI; save the header as plain UTF-8 text."
        )
    header: dict[str, str] = {}
    for line in lines:
        key, equals, value = line.partition("=")
        key, parts = " ".join(key.lower().split()), [value.strip()]
        if not equals or key.startswith(";"):
            continue
        while parts[0].startswith("{") and "}" not in parts[-1]:
            following = next(lines, None)
            if following is None:
                raise FormatError(f"'{key}' in {path} lacks its closing brace; restore the header.")
            if not following.lstrip().startswith(";"):
                parts.append(following.strip())
        value = " ".join(parts)
        if value.startswith("{"):
            value = "{" + value[1 : value.rindex("}")].strip() + "}"
        if header.setdefault(key, value) != value and key in OWN_KEYS:
            raise FormatError(f"{path} gives two values for '{key}'; remove the wrong one.")
    return {key: value for key, value in header.items() if value not in ("", "{}")}


def integer(header: Mapping[str, str], key: str, path: Path, default: int | None = None) -> int:
    if key not in header and default is None:
        raise FormatError(f"{path} has no '{key}'; add it to the header.")
    text = header.get(key, str(default)).partition(";")[0].strip()
    if not re.fullmatch(r"\+?[0-9]{1,19}", text):
        raise FormatError(f"'{key}' in {path} is '{text[:40]}'; make it a whole number.")
    return int(text)


def read_metadata(header: Mapping[str, str], bands: int, path: Path) -> Metadata:
    def items(key: str) -> list[str]:
        return list_items(header[key]) or [header[key]]

    def numbers(key: str, count: int) -> tuple[float, ...] | None:
        if key not in header:
            return None
        try:
            values = tuple(float(word) for item in items(key) for word in item.split())
        except ValueError as error:
            raise FormatError(f"'{key}' in {path} must hold only numbers ({error}).") from error
        if len(values) != count:
            raise FormatError(
                f"'{key}' in {path} has {len(values)} values where {count} are needed; "
                "correct or remove it."
            )
        return values

    tags, provenance = split_provenance({k: v for k, v in header.items() if k not in OWN_KEYS})
    if "description" in tags:
        tags["description"] = tags["description"].removeprefix("{").removesuffix("}")
    names = tuple(items("band names")) if "band names" in header else None
    if names and len(names) != bands:
        # Commas within the names cannot be told from those between them.
        tags["original band names"], names = header["band names"], None
    for key in ("x start", "y start"):
        numbers(key, 1)
    kinds = list_items(tags.pop(f"band {BAND_KIND}", "")) or []
    if "classification" in header.get("file type", "").lower():
        kinds = ["thematic"] * bands
    band_tags = tuple({} if kind == "-" else {BAND_KIND: kind} for kind in kinds)
    units = header.get("wavelength units")
    good, nodata = numbers("bbl", bands), numbers("data ignore value", 1)
    return Metadata(
        wavelengths=numbers("wavelength", bands),
        wavelength_units="Micrometers" if units in MICROMETRES else units,
        fwhm=numbers("fwhm", bands),
        band_names=names,
        good_bands=tuple(flag != 0 for flag in good) if good else None,
        scales=numbers("data gain values", bands),
        offsets=numbers("data offset values", bands),
        nodata=nodata[0] if nodata else None,
        georeference=read_georeference(header),
        tags=tags,
        band_tags=band_tags if len(band_tags) == bands else None,
        provenance=provenance,
    )


def _text(value: object) -> str:
    """A value as one line without braces, so that it can neither end itself nor start another."""
    return " ".join(str(value).translate(str.maketrans("{}", "()")).split())


def braced(values: Iterable[object]) -> str:
    """A list, wrapped because GDAL drops a header line of more than 10,000 characters."""
    items = [_text(value).replace(",", ";").lstrip(";") or "-" for value in values]
    return "{" + ",\n ".join(", ".join(items[i : i + 6]) for i in range(0, len(items), 6)) + "}"


def metadata_keys(metadata: Metadata) -> dict[str, str]:
    """The header's keys for all but the layout and the map."""
    keys, tags = {}, dict(metadata.tags)
    if divisor := tags.pop(STORED_DIVISOR, None):
        restored = replace(metadata, tags={**tags, DIVISOR: divisor}, scales=None)
        same = restored.divisor and set(metadata.scales or ()) == {1 / restored.divisor}
        metadata = restored if same else replace(metadata, tags=tags)
    for name, value in with_provenance(metadata).items():
        key, items = _text(name).replace("=", " ").lower().lstrip("; "), list_items(value)
        if key == "description":
            keys[key] = "{" + _text(value) + "}"
        elif key and key not in OWN_KEYS:
            keys[key] = _text(value) if items is None else braced(items)
    band_tags = metadata.band_tags or ()
    for name in sorted({name for tags in band_tags for name in tags}):
        key = "band " + _text(name).replace("=", " ").lower()
        if key not in OWN_KEYS:
            keys[key] = braced(tags.get(name, "") for tags in band_tags)
    if metadata.nodata is not None:
        keys["data ignore value"] = f"{metadata.nodata:.17g}"
    if metadata.wavelength_units:
        keys["wavelength units"] = _text(metadata.wavelength_units)
    for key, field in {**NUMBER_LISTS, "band names": "band_names"}.items():
        if values := getattr(metadata, field):
            keys[key] = braced(values)
    if metadata.good_bands:
        keys["bbl"] = braced(map(int, metadata.good_bands))
    return keys


def format_header(keys: Mapping[str, object]) -> str:
    return "ENVI\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())

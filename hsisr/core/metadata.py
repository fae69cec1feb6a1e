"""What a file says about a cube, in a form that all formats share."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from hsisr.core.errors import FormatError
from hsisr.core.georeference import ControlPoint, Georeference

PROVENANCE_PREFIX = "hsisr_"
RECORD = "hsisr_metadata"
"""The name under which a file holds `Metadata.to_record`."""
RECORD_VERSION = 1

PER_BAND = ("wavelengths", "fwhm", "band_names", "good_bands", "scales", "offsets", "band_tags")

NANOMETRES_PER_UNIT = {
    "nm": 1.0, "nano": 1.0, "um": 1e3, "µm": 1e3, "μm": 1e3, "micro": 1e3, "angstrom": 0.1,
}  # fmt: skip
LONGEST_IN_MICROMETRES = 100
"""Without a unit, wavelengths below this can only be micrometres."""
DIVISOR = "reflectance scale factor"
"""ENVI's tag for the number by which stored values are divided."""
BAND_KIND = "layer_type"
"""The band tag that marks a band as `alpha` or, as in GDAL, as `thematic`."""
PRODUCT = "product"
"""The tag that names the provider's product."""
DETECTOR = "unregistered_detector"
"""The band tag whose values set apart the bands that are not registered to one another."""
LABEL_NAME = re.compile(
    r"(.*[ _-])?(alpha|(cloud)?mask|class(es|ification)?|qa(_[a-z0-9]+)?|scl|flags?)([ _]band)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Metadata:
    wavelengths: tuple[float, ...] | None = None
    wavelength_units: str | None = None
    fwhm: tuple[float, ...] | None = None
    band_names: tuple[str, ...] | None = None
    good_bands: tuple[bool, ...] | None = None
    """ENVI's bad-band list: False marks a bad band."""
    scales: tuple[float, ...] | None = None
    """The physical value is `stored * scale + offset`. hsisr works on stored values."""
    offsets: tuple[float, ...] | None = None
    nodata: float | None = None
    georeference: Georeference = field(default_factory=Georeference)
    tags: Mapping[str, str] = field(default_factory=dict)
    """The vendor's other keys. A list stands in braces, as in ENVI."""
    band_tags: tuple[Mapping[str, str], ...] | None = None
    provenance: Mapping[str, str] = field(default_factory=dict)
    """What hsisr did to make this cube."""
    interleave: str | None = None
    """The layout of an ENVI file, which its result keeps."""
    variable: str | None = None
    """The name of the cube in a MAT file, which its result keeps."""
    stack: str | None = None
    """`imagej` or `ome` for a TIFF of one page a band, which its result is too."""

    def completed(self, other: "Metadata") -> "Metadata":
        """With what it lacks taken from another description of the same cube."""
        lacking = [f.name for f in fields(self) if getattr(self, f.name) is None]
        changes = {name: getattr(other, name) for name in lacking}
        if other.wavelengths:  # The unit goes with the numbers.
            changes["wavelength_units"] = (self if self.wavelengths else other).wavelength_units
        if self.wavelengths and self.wavelengths != other.wavelengths:
            changes.pop("fwhm", None)
        ground = self.georeference
        return replace(
            self,
            **changes,
            georeference=ground if ground or not other.georeference else other.georeference,
            tags={**other.tags, **self.tags},
            provenance=self.provenance or other.provenance,
        )

    @property
    def band_kinds(self) -> dict[int, str]:
        """The bands that hold labels and no measurement: `alpha`, or `thematic` for the others."""
        kinds = {
            band: "alpha" if name.lower() == "alpha" else "thematic"
            for band, name in enumerate(self.band_names or ())
            if LABEL_NAME.fullmatch(name)
        }
        for band, tags in enumerate(self.band_tags or ()):
            for key, value in tags.items():
                if key.lower() == BAND_KIND and value in ("alpha", "thematic"):
                    kinds[band] = value
        return kinds

    @property
    def label_bands(self) -> list[int]:
        return sorted(self.band_kinds)

    def detectors(self, bands: int) -> list[list[int]]:
        """The bands of each detector. Mostly, all are of one."""
        names = [tags.get(DETECTOR) for tags in self.band_tags or ({},) * bands]
        return [[b for b in range(bands) if names[b] == name] for name in dict.fromkeys(names)]

    @property
    def divisor(self) -> float | None:
        """ENVI's reflectance scale factor."""
        try:
            return float(self.tags.get(DIVISOR, "")) or None
        except ValueError:
            return None

    def of_bands(self, bands: Sequence[int], count: int) -> "Metadata":
        """The metadata of some of a cube's `count` bands."""
        changes: dict[str, Any] = {
            name: tuple(values[band] for band in bands)
            for name in PER_BAND
            if (values := getattr(self, name)) is not None
        }
        tags = {}
        for key, value in self.tags.items():
            items = list_items(value)
            if items is not None and len(items) == count:
                value = "{" + ", ".join(items[band] for band in bands) + "}"
            if key != "default bands":
                tags[key] = value
        return replace(self, tags=tags, **changes)

    def regridded(self, scale: float = 1, row: int = 0, column: int = 0) -> "Metadata":
        """The metadata of a grid that starts at the given pixel and is `scale` times as fine."""
        tags = dict(self.tags)
        for key, start in (("x start", column), ("y start", row)):
            if key in tags:
                tags[key] = f"{(float(tags[key]) - 1 + start) * scale + 1:.12g}"
        if size := list_items(tags.get("pixel size", "")):
            sides = [f"{float(side) / scale:.12g}" for side in size[:2]]
            tags["pixel size"] = "{" + ", ".join([*sides, *size[2:]]) + "}"
        georeference = self.georeference.regridded(scale, row, column)
        return replace(self, georeference=georeference, tags=tags)

    def to_record(self) -> str:
        """As JSON, for a format that has no place for most of it."""
        ground = replace(self.georeference, geolocation=None)
        record = asdict(replace(self, variable=None, stack=None, georeference=ground))
        del record["georeference"]["geolocation"]
        present = {name: value for name, value in record.items() if value not in (None, {})}
        return json.dumps({"format_version": RECORD_VERSION, **present})

    @classmethod
    def from_record(cls, text: str) -> "Metadata":
        def frozen(fields: Mapping[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}

        record = json.loads(text)
        if record.pop("format_version") > RECORD_VERSION:
            raise FormatError("This file was written by a later hsisr; upgrade to read it.")
        ground = frozen(record["georeference"])
        ground["gcps"] = tuple(ControlPoint(*point) for point in ground["gcps"])
        return replace(cls(**frozen(record)), georeference=Georeference(**ground))

    @property
    def nanometres(self) -> tuple[float, ...] | None:
        """The wavelengths in nm, or None if there are none or they are in no unit of length."""
        if not self.wavelengths:
            return None
        unit = (self.wavelength_units or "unknown").lower()
        factor = next((f for name, f in NANOMETRES_PER_UNIT.items() if unit.startswith(name)), None)
        if unit == "unknown":
            factor = 1e3 if max(self.wavelengths) < LONGEST_IN_MICROMETRES else 1.0
        return None if factor is None else tuple(w * factor for w in self.wavelengths)


def with_provenance(metadata: Metadata) -> dict[str, str]:
    """The tags and the provenance as one table, for a format that has only one."""
    provenance = {PROVENANCE_PREFIX + key: value for key, value in metadata.provenance.items()}
    return {**metadata.tags, **provenance}


def split_provenance(table: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    tags = {key: value for key, value in table.items() if not key.startswith(PROVENANCE_PREFIX)}
    return tags, {k.removeprefix(PROVENANCE_PREFIX): v for k, v in table.items() if k not in tags}


def list_items(value: str) -> list[str] | None:
    """The items of `{a, b}`, or None if the value is not a list."""
    if not (value.startswith("{") and value.endswith("}")):
        return None
    return [item for part in value[1:-1].split(",") if (item := part.strip())]

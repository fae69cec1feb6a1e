"""What a file says about a cube, in a form that all formats share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from hsisr.core.georeference import ControlPoint, Georeference

PROVENANCE_PREFIX = "hsisr_"

PER_BAND = ("wavelengths", "fwhm", "band_names", "good_bands", "scales", "offsets", "band_tags")

NANOMETRES_PER_UNIT = {"nm": 1.0, "nano": 1.0, "um": 1e3, "µm": 1e3, "μm": 1e3, "micro": 1e3}
LONGEST_IN_MICROMETRES = 100
"""Without a unit, wavelengths below this can only be micrometres."""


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

    def of_bands(self, bands: Sequence[int], count: int) -> "Metadata":
        """For a choice among `count` bands."""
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
        """For a grid that starts at the given pixel and has `scale` pixels for each present one."""
        tags = dict(self.tags)
        for key, start in (("x start", column), ("y start", row)):
            if key in tags:
                tags[key] = f"{(float(tags[key]) - 1 + start) * scale + 1:.12g}"
        if size := list_items(tags.get("pixel size", "")):
            sides = [f"{float(side) / scale:.12g}" for side in size[:2]]
            tags["pixel size"] = "{" + ", ".join([*sides, *size[2:]]) + "}"
        georeference = self.georeference.regridded(scale, row, column)
        return replace(self, georeference=georeference, tags=tags)

    def to_record(self) -> dict[str, Any]:
        """As JSON types, without the empty fields."""
        record = asdict(replace(self, variable=None))
        return {name: value for name, value in record.items() if value not in (None, {})}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Metadata":
        def frozen(fields: Mapping[str, Any]) -> dict[str, Any]:
            return {k: tuple(v) if isinstance(v, list) else v for k, v in fields.items()}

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

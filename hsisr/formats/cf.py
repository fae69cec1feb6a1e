"""What the CF conventions say of an array: its axes, its bands and its place on the ground.

It serves NetCDF files and xarray alike, whose variables have the same few attributes.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from hsisr.core.geolocation import Geolocation
from hsisr.core.georeference import WGS84, Georeference, Transform
from hsisr.core.metadata import Metadata

BAND_NAME = re.compile(r".*(band|wavelength|channel|spectr|wavenumber).*|w(v?l|ave)s?|lambda", re.I)
X_NAME = re.compile(r"x|r?lon(gitude)?|easting|col(umn)?s?|cross_?track|width", re.I)
Y_NAME = re.compile(r"y|r?lat(itude)?|northing|rows?|lines?|(down|along)_?track|height", re.I)
WAVELENGTH_NAME = re.compile(r".*wavelengths?(_3d)?|w(v?l|ave)s?|lambda|band_?cent(er|re)s?", re.I)
UNITS = {"nm": "Nanometers", "um": "Micrometers", "µm": "Micrometers", "micron": "Micrometers"}
METRES = {"km": 1e3, "kilometers": 1e3, "kilometres": 1e3}
KEPT = ("title", "long_name", "standard_name", "instrument", "platform", "sensor", "institution",
        "source", "license", "time_coverage_start", "time_coverage_end")  # fmt: skip
"""The attributes that stay true of a sharpened cube."""
PIXELS = "pixel"
"""The unit of coordinates that only count rows or columns."""


class Variable(Protocol):
    @property
    def dims(self) -> Sequence[Any]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    @property
    def attrs(self) -> Mapping[Any, Any]: ...
    def __getitem__(self, index: Any, /) -> Any: ...


Variables = Mapping[Any, Variable]


def text(value: Any) -> str:
    """An attribute or a small array as a string, in whichever way HDF5 holds it."""
    item = next(iter(np.ravel(value)), "")
    return (item.decode("utf-8", "replace") if isinstance(item, bytes) else str(item)).strip()


def numbers(value: Any) -> tuple[float, ...]:
    """The numbers of an array, with those of float32 in their shortest decimals."""
    values = np.ravel(value)
    return tuple(float(str(item) if values.dtype.itemsize == 4 else item) for item in values)


def attribute(variable: Variable, name: str) -> str:
    return text(variable.attrs.get(name, ""))


def layout(dims: Sequence[Any], others: Variables) -> str | None:
    """The order of rows, columns and bands in two or three dimensions, if their names tell it."""

    def kind(dim: Any) -> str:
        described = [attribute(others[dim], k) for k in ("axis", "standard_name") if dim in others]
        names = [str(dim), *(re.sub("projection_|_coordinate", "", n) for n in described)]
        patterns = {"b": BAND_NAME, "r": Y_NAME, "c": X_NAME}
        return next((k for k, p in patterns.items() if any(map(p.fullmatch, names))), "?")

    kinds = "".join(map(kind, dims)) + "b" * (len(dims) == 2)
    if "b" not in kinds and sorted(kinds) == ["?", "c", "r"] and "time" not in dims:
        kinds = kinds.replace("?", "b")
    if kinds.count("b") != 1:
        return None
    spatial = iter("cr" if kinds.replace("b", "") == "cr" else "rc")
    return "".join(kind if kind == "b" else next(spatial) for kind in kinds)


def stored_values(variable: Variable, bands: int) -> Metadata:
    """The fill, the scale, the offset and the unit."""
    attrs, units = variable.attrs, attribute(variable, "units")
    fills = [
        fill for key in ("_FillValue", "missing_value") for fill in np.ravel(attrs.get(key, []))
    ]

    def each_band(name: str, neutral: float) -> tuple[float, ...] | None:
        values = tuple(np.broadcast_to(numbers(attrs.get(name, neutral)), bands).tolist())
        return None if set(values) == {neutral} else values

    return Metadata(
        nodata=float(fills[0]) if fills else None,
        scales=each_band("scale_factor", 1.0),
        offsets=each_band("add_offset", 0.0),
        band_tags=({"units": units},) * bands if units else None,
    )


def spectrum(vectors: Variables, dim: Any = None) -> Metadata:
    """The wavelengths, widths, flags and names among variables that have one value a band."""

    def named(pattern: str | re.Pattern[str]) -> Variable | None:
        found = (v for n, v in vectors.items() if re.fullmatch(pattern, str(n).lower()))
        return next((variable for variable in found if variable.dtype.kind in "iufb"), None)

    good, widths = named("good_(wavelengths|bands)|bbl"), named("fwhm|band_?widths?")
    centres = named(f"(?!good)({WAVELENGTH_NAME.pattern})")
    if centres is None and dim in vectors and attribute(vectors[dim], "units") in UNITS:
        centres = vectors[dim]
    units = "" if centres is None else attribute(centres, "units")
    names = next((np.ravel(v[...]) for v in vectors.values() if v.dtype.kind in "OSU"), None)
    return Metadata(
        wavelengths=None if centres is None else numbers(centres[...]),
        wavelength_units=UNITS.get(units, units) or None,
        fwhm=None if widths is None else numbers(widths[...]),
        good_bands=None if good is None else tuple(flag > 0 for flag in numbers(good[...])),
        band_names=None if names is None else tuple(map(text, names)),
    )


def grid_mapping(variable: Variable, others: Variables) -> Any:
    """The name of the variable that describes the CRS, or None."""
    named = attribute(variable, "grid_mapping").partition(":")[0]
    marks = {"crs_wkt", "spatial_ref", "grid_mapping_name"}
    return (
        named if named in others else next((n for n in others if marks & {*others[n].attrs}), None)
    )


def _spacing(coordinate: Variable | None) -> tuple[float, float, float] | None:
    """The outer edge, the step and the rounding of evenly spaced centres."""
    if coordinate is None or coordinate.dtype.kind not in "iuf" or coordinate.shape[0] < 2:
        return None
    stored, units = np.asarray(coordinate[...]), attribute(coordinate, "units")
    values, index = stored.astype(float) * METRES.get(units, 1), np.arange(len(stored))
    step, first = np.polyfit(index, values - values[0], 1) + np.array([0, values[0]])
    rounding = np.abs(values).max() * 2.0 ** (-22 if stored.dtype.itemsize == 4 else -50)
    tolerance = max(rounding, 0.02 * abs(step))
    if units == PIXELS or not step or not np.abs(first + step * index - values).max() <= tolerance:
        return None
    return float(f"{first - step / 2:.14g}"), float(f"{step:.12g}"), tolerance


def _transform(
    y: Variable | None, x: Variable | None, declared: str, shape: Sequence[int]
) -> Transform | None:
    """From the coordinates. A declared one is more exact, but a crop may have left it behind."""
    given: Any = tuple(map(float, declared.replace(",", " ").split())) if declared else None
    down, across = _spacing(y), _spacing(x)
    if not (down and across):
        counting = all(axis is None or attribute(axis, "units") == PIXELS for axis in (y, x))
        return given if counting or min(shape) == 1 else None
    found = (*across[:2], 0.0, down[0], 0.0, down[1])
    reach = np.array([1, shape[1], shape[0]] * 2)
    agrees = given and (np.abs(np.subtract(given, found)) * reach).max() <= down[2] + across[2]
    return given if agrees else found


def is_degrees(name: Any, variable: Variable, kind: str) -> bool:
    """Whether a variable holds longitudes (`lon`) or latitudes (`lat`)."""
    direction = {"lon": "e", "lat": "n"}[kind]
    return bool(
        re.fullmatch(rf"{kind}(g?itude)?", str(name), re.I)
        or re.match(rf"degrees?[_ ]?{direction}", attribute(variable, "units"), re.I)
    )


def georeference(variable: Variable, dims: tuple[Any, Any], others: Variables) -> Georeference:
    """From a grid mapping and coordinates, or from longitudes and latitudes; `dims` are y and x."""
    mapping = others.get(grid_mapping(variable, others))
    attrs = {**variable.attrs, **({} if mapping is None else mapping.attrs)}
    crs = text(attrs.get("crs_wkt", attrs.get("spatial_ref", ""))) or None
    shape = [variable.shape[variable.dims.index(dim)] for dim in dims]
    y, x = (others.get(dim) for dim in dims)
    transform = _transform(y, x, text(attrs.get("GeoTransform", "")), shape)
    lon, lat = (
        next(
            (
                v
                for n, v in others.items()
                if v.dims and {*v.dims} <= {*dims} and is_degrees(n, v, k)
            ),
            None,
        )
        for k in ("lon", "lat")
    )
    if transform and mapping is None and lon is not None and lon.dims == dims[1:]:
        return Georeference(WGS84, transform)
    if transform and (mapping is not None or (lon is None and transform[1::4] != (1, 1))):
        return Georeference(crs, transform)
    if lon is None or lat is None:
        return Georeference()
    places = np.stack([np.broadcast_to(_plane(axis, dims), shape) for axis in (lon, lat)])
    return Georeference(geolocation=Geolocation(lambda: places))


def _plane(variable: Variable, dims: tuple[Any, Any]) -> np.ndarray:
    """A variable's physical values, with its axes in the order of `dims`."""
    packing = stored_values(variable, 1)
    values = np.asarray(variable[...], float) * (packing.scales or 1) + (packing.offsets or 0)
    values = values.T if tuple(variable.dims) == dims[::-1] else values
    return values[:, None] if tuple(variable.dims) == dims[:1] else values


def describe(variable: Variable, dims: Mapping[str, Any], others: Variables) -> Metadata:
    """All that a variable and those beside it say. `dims` names its axes `r`, `c` and any `b`."""
    band = dims.get("b")
    bands = 1 if band is None else variable.shape[variable.dims.index(band)]
    vectors = {name: other for name, other in others.items() if tuple(other.dims) == (band,)}
    return replace(
        stored_values(variable, bands).completed(spectrum(vectors, band)),
        georeference=georeference(variable, (dims["r"], dims["c"]), others),
        tags=kept_tags(variable.attrs),
    )


def kept_tags(attrs: Mapping[Any, Any]) -> dict[str, str]:
    return {key: text(attrs[key]) for key in KEPT if key in attrs and text(attrs[key])}

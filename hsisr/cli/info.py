"""hsisr info"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from hsisr.cli import options as shared
from hsisr.cli.terminal import print_json, print_table, warn
from hsisr.core.errors import FormatError

if TYPE_CHECKING:
    from hsisr.core.cube import Source


def info(
    path: Annotated[Path, Argument(metavar="FILE", help="The cube to describe.")],
    as_json: shared.Json = False,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    bands: shared.Bands = None,
    dark: shared.Dark = None,
    white: shared.White = None,
) -> None:
    """Show how hsisr reads a file."""
    from hsisr.formats.inputs import read_options
    from hsisr.formats.reader import open_cube

    reading = read_options(
        **shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white)
    )
    with open_cube(path, reading) as source:
        for note in source.notes:
            warn(f"Note: {note}")
        if as_json:
            print_json(_record(source))
        else:
            print_table(["", ""], [row for row in _lines(source).items() if row[1]], labels=2)


def _record(source: "Source") -> dict[str, object]:
    metadata, ground = source.metadata, source.metadata.georeference
    own = ("nodata", "wavelengths", "wavelength_units", "fwhm", "band_names", "good_bands",
           "scales", "offsets", "interleave", "variable", "provenance", "tags")  # fmt: skip
    return (
        {"path": source.name, "shape": source.shape, "dtype": source.dtype.name}
        | {"product": metadata.tags.get("product"), "swath": bool(ground.geolocation)}
        | {name: getattr(ground, name) for name in ("transform", "crs", "gcps", "rpcs")}
        | {name: getattr(metadata, name) for name in own}
    )


def _span(values: tuple[float, ...] | None) -> str | None:
    return " to ".join(dict.fromkeys(f"{f(values):g}" for f in (min, max))) if values else None


def _companions(source: "Source") -> Iterator[str]:
    """Those that are there, of what a product may bring."""
    from hsisr.formats.reader import companion

    for name in source.companions:
        with suppress(FormatError), companion(source, name):
            yield name


def _lines(source: "Source") -> dict[str, object]:
    metadata, ground = source.metadata, source.metadata.georeference
    centres, crs = metadata.wavelengths, re.search(r'"([^"]*)"', ground.crs or "")
    bad = [str(band) for band, good in enumerate(metadata.good_bands or (), 1) if not good]
    return {
        "File": source.name,
        "Product": metadata.tags.get("product"),
        "Variable": metadata.variable,
        "Shape": "{} rows x {} columns x {} bands".format(*source.shape),
        "Data type": source.dtype.name,
        "Interleave": metadata.interleave,
        "No-data": "none declared" if metadata.nodata is None else f"{metadata.nodata:g}",
        "Wavelengths": f"{min(centres):g} to {max(centres):g} {metadata.wavelength_units or ''}"
        if centres
        else "none",
        "Scale": _span(metadata.scales),
        "Offset": _span(metadata.offsets),
        "Bad bands": ", ".join(bad),
        "Bands of labels": ", ".join(str(band + 1) for band in metadata.label_bands),
        "Pixel size": metadata.tags.get("pixel size", "").strip("{}"),
        "CRS": crs and crs[1],
        "Transform": ground.transform and ", ".join(f"{n:.10g}" for n in ground.transform),
        "Control points": len(ground.gcps),
        "RPCs": ground.rpcs and "yes",
        "Swath": ground.geolocation and "with the longitude and latitude of each pixel",
        "Brings": ", ".join(_companions(source)),
        "Made by hsisr": ", ".join(f"{key} {value}" for key, value in metadata.provenance.items()),
    }

"""ImageJ and OME stacks, which hold one band a page: their descriptions, and how to write them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from hsisr.core.metadata import RECORD, Metadata, list_items
from hsisr.core.window import Window
from hsisr.formats.base import OutputProfile, Sink, box
from hsisr.formats.raw import RawArray, scratch_file
from hsisr.formats.tiff.integrity import CLASSIC_BYTES

SIZE_UNITS = {"µm": "Micrometers", "nm": "Nanometers", "mm": "Millimeters", "cm": "Centimeters",
              "m": "Meters", "in": "Inches"}  # fmt: skip
"""OME's symbols, and the names in ENVI's `pixel size`, the tag that carries it in all formats."""
IMAGEJ_UNITS = {"micron": "µm", "microns": "µm", "um": "µm", r"\u00B5m": "µm", "inch": "in"}
IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")
GDAL_NODATA = 42113


def is_one_of_several_files(tiff: tifffile.TiffFile) -> bool:
    """Whether an OME description says that the image goes on in other files."""
    text = tiff.ome_metadata or ""
    return "<BinaryOnly" in text or len(set(re.findall(r'FileName="([^"]*)"', text))) > 1


def _pixel_size(x: float, y: float, unit: str) -> dict[str, str]:
    return {"pixel size": f"{{{x:.12g}, {y:.12g}, units={SIZE_UNITS.get(unit, unit)}}}"}


def _ome_metadata(text: str, bands: int) -> tuple[Metadata, str]:
    """What an OME description says, and its free text."""
    root, metadata = ElementTree.fromstring(text), Metadata(stack="ome")
    channels = [channel.attrib for channel in root.iterfind(".//{*}Channel")]
    if len(channels) == bands and all("EmissionWavelength" in c for c in channels):
        centres = tuple(float(c["EmissionWavelength"]) for c in channels)
        unit = channels[0].get("EmissionWavelengthUnit", "nm")
        metadata = replace(metadata, wavelengths=centres, wavelength_units=unit)
    if len(channels) == bands and all("Name" in c for c in channels):
        metadata = replace(metadata, band_names=tuple(c["Name"] for c in channels))
    pixels = next((element.attrib for element in root.iterfind(".//{*}Pixels")), {})
    if x := pixels.get("PhysicalSizeX"):
        y, unit = pixels.get("PhysicalSizeY", x), pixels.get("PhysicalSizeXUnit", "µm")
        metadata = replace(metadata, tags=_pixel_size(float(x), float(y), unit))
    return metadata, root.findtext(".//{*}Image/{*}Description") or ""


def _imagej_metadata(tiff: tifffile.TiffFile, bands: int) -> tuple[Metadata, str]:
    """What ImageJ's description, or else a plain stack's resolution, says; and the free text."""
    described, page = tiff.imagej_metadata or {}, tiff.pages.first
    labels, metadata = described.get("Labels"), Metadata(stack="imagej")
    if isinstance(labels, list) and len(labels) == bands:
        metadata = replace(metadata, band_names=tuple(labels))
    # Inches are the default, and then the resolution is a printer's.
    unit = described.get("unit", "cm" if page.resolutionunit == 3 else None)
    if unit and all(page.resolution):
        x, y = (1 / count for count in page.resolution)
        metadata = replace(metadata, tags=_pixel_size(x, y, IMAGEJ_UNITS.get(unit, unit)))
    return metadata, str(described.get("Info", ""))


def stack_metadata(tiff: tifffile.TiffFile, bands: int) -> Metadata:
    """The metadata of an OME, ImageJ or plain stack."""
    ome = tiff.ome_metadata
    metadata, text = _ome_metadata(ome, bands) if ome else _imagej_metadata(tiff, bands)
    if match := re.search(rf"{RECORD} = ([0-9]+) (.*)", text):
        # Another program may since have changed the pixel size, or the number of pages.
        recorded = Metadata.from_record(match[2]) if int(match[1]) == bands else Metadata()
        metadata = replace(recorded.completed(metadata), tags={**recorded.tags, **metadata.tags})
    return metadata


def _description(profile: OutputProfile, ome: bool) -> dict[str, Any]:
    """The arguments with which tifffile describes a stack."""
    metadata = profile.metadata
    record = f"{RECORD} = {profile.shape[2]} {metadata.to_record()}"
    described: dict[str, Any] = {"axes": "CYX", "Description" if ome else "Info": record}
    arguments: dict[str, Any] = {"ome": ome, "imagej": not ome, "metadata": described}
    names = [re.sub(r"[\x00-\x1f]", " ", name) for name in metadata.band_names or ()]
    if ome:
        channels = {"Name": names, "EmissionWavelength": metadata.nanometres}
        described["Channel"] = {key: list(values) for key, values in channels.items() if values}
    elif names:
        described["Labels"] = names
    size = list_items(metadata.tags.get("pixel size", "")) or []
    named = size[2].partition("=")[2].strip().lower() if len(size) > 2 else "meters"
    unit = next((symbol for symbol, name in SIZE_UNITS.items() if name.lower() == named), None)
    if size and unit and ome:
        for axis, side in zip("XY", size, strict=False):
            described |= {f"PhysicalSize{axis}": float(side), f"PhysicalSize{axis}Unit": unit}
    elif size and unit:
        described["unit"] = {"µm": "micron", "in": "inch"}.get(unit, unit)
        arguments["resolution"] = (1 / float(size[0]), 1 / float(size[1]))
    if metadata.nodata is not None:
        arguments["extratags"] = [(GDAL_NODATA, "s", 0, f"{metadata.nodata:.19g}", True)]
    return arguments


class StackSink(Sink):
    """Pages in strips, which ImageJ's own reader takes. It is OME where ImageJ's kind won't do."""

    layout = "brc"

    def __init__(self, path: Path, profile: OutputProfile) -> None:
        (rows, columns, bands), large = profile.shape, profile.size > CLASSIC_BYTES
        unfit = profile.dtype.name not in IMAGEJ_TYPES or (large and profile.compress)
        ome, shape = profile.metadata.stack == "ome" or unfit, (bands, rows, columns)
        self.path, self.compress = path, profile.compress
        self.arguments = _description(profile, ome)
        self.arguments |= {"shape": shape, "dtype": profile.dtype}
        self.arguments |= {"photometric": "minisblack", "bigtiff": large and ome}
        if self.compress:  # Pages are compressed whole and in turn, so they wait in a scratch file.
            self._array = RawArray(scratch_file(), shape, profile.dtype)
            return
        # Past 4 GiB, ImageJ's way is one directory of tags for all pages.
        start = tifffile.imwrite(
            path, **self.arguments, truncate=large and not ome, returnoffset=True
        )
        assert start
        self._array = RawArray(path.open("r+b"), shape, profile.dtype, start[0])

    def write(self, window: Window, values: np.ndarray) -> None:
        self._array[box(self.layout, window)] = self.stored(values)

    def finish(self) -> None:
        if self.compress:
            count = self._array.shape[0]
            pages = (self._array[np.s_[band : band + 1, :, :]][0] for band in range(count))
            tifffile.imwrite(self.path, pages, **self.arguments, compression="zlib")
        self.close()

    def close(self) -> None:
        self._array.file.close()

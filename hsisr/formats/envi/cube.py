"""ENVI: a text header beside a file of raw values."""

import gzip
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from hsisr.core.cube import Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata, list_items
from hsisr.core.window import Window
from hsisr.formats.base import AXES, OutputProfile, Sink, Sliceable, StoredCube, box, permutation
from hsisr.formats.envi.header import (
    format_header,
    integer,
    metadata_keys,
    parse_header,
    read_metadata,
)
from hsisr.formats.envi.map_info import georeference_keys
from hsisr.formats.envi.pairing import find_data
from hsisr.formats.raw import MAPPED_BYTES, RawArray, scratch_file

DATA_TYPES = {
    1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16",
    12: "u2", 13: "u4", 14: "i8", 15: "u8",
}  # fmt: skip
LAYOUTS = {"bsq": "brc", "bil": "rbc", "bip": "rcb"}
NOT_IMAGES = {"spectral library": "a spectral library", "meta file": "a list of other files"}
NOT_RAW = re.compile("hdf|netcdf|nitf|mrsid|ecw|dicom", re.IGNORECASE)


def too_short(data: Path, found: int, size: int) -> FormatError:
    return FormatError(
        f"The data file {data} is shorter than the header says ({found:,} of {size:,} bytes); "
        "copy it again, or correct the header."
    )


def _unzipped(data: Path, size: int, target: IO[bytes]) -> IO[bytes]:
    with gzip.open(data) as stream:
        while chunk := stream.read(min(MAPPED_BYTES, size - target.tell())):
            target.write(chunk)
    if target.tell() < size:
        raise too_short(data, target.tell(), size)
    target.flush()
    return target


def _stored_type(header: dict[str, str], path: Path) -> np.dtype:
    code, order = integer(header, "data type", path), integer(header, "byte order", path, 0)
    if code not in DATA_TYPES:
        raise FormatError(f"'data type = {code}' in {path} is not an ENVI type; correct it.")
    if order > 1:
        raise FormatError(f"'byte order = {order}' in {path} must be 0 or 1; correct it.")
    return np.dtype("<>"[order] + DATA_TYPES[code])


def describe(header_path: Path, image: Source) -> Metadata:
    """What a header says of an image that has a format of its own."""
    header = parse_header(header_path)
    shape = tuple(integer(header, key, header_path) for key in ("lines", "samples", "bands"))
    if shape != image.shape:
        raise FormatError(
            f"{header_path} describes {shape_text(shape)} values, but {image.name} has "
            f"{shape_text(image.shape)}; correct or remove the header."
        )
    return read_metadata(header, shape[2], header_path)


def _check_kind(header: dict[str, str], path: Path) -> None:
    """Refuse a header that is not for an image of raw values."""
    kind = header.get("file type", "")
    for words, meaning in NOT_IMAGES.items():
        if words in kind.lower():
            raise FormatError(f"{path} describes {meaning}, not an image; give a cube.")
    if NOT_RAW.search(kind):
        raise FormatError(f"{path} describes a {kind} file; export it as ENVI Standard or GeoTIFF.")
    if any(map(int, list_items(header.get("minor frame offsets", "")) or [])):
        raise FormatError(f"{path} has 'minor frame offsets'; export the cube without them.")


def open_envi(header_path: Path, data_path: Path | None = None) -> Source:
    header = parse_header(header_path)
    _check_kind(header, header_path)
    shape = [integer(header, key, header_path) for key in ("lines", "samples", "bands")]
    dtype, offset = (
        _stored_type(header, header_path),
        integer(header, "header offset", header_path, 0),
    )
    interleave = header.get("interleave", "bsq" if shape[2] == 1 else "").partition(";")[0]
    interleave = interleave.strip().lower()
    if interleave not in LAYOUTS:
        raise FormatError(f"{header_path} needs 'interleave' set to bsq, bil or bip; correct it.")

    padding = sum(map(int, list_items(header.get("major frame offsets", "")) or []))
    size = offset + math.prod(shape) * dtype.itemsize + shape[0] * padding
    data = data_path or find_data(header_path, size)
    zipped, found = integer(header, "file compression", header_path, 0), data.stat().st_size
    if found * (1032 if zipped else 1) < size:  # Deflate packs at most 1,032 bytes into one.
        raise too_short(data, found, size)
    if not zipped and found >= 2 * size and found > 4096 and found % max(size, 1) == 0:
        raise FormatError(
            f"The data file {data} is {found // max(size, 1)} times as long as the header says; "
            "correct the header's 'data type', 'bands' or 'lines'."
        )
    layout = "brc" if padding else LAYOUTS[interleave]
    stored_shape = [shape[axis] for axis in permutation(AXES, layout)]

    def array(cube: StoredCube) -> Sliceable:
        if padding:
            from hsisr.formats import gdal

            dataset = gdal.open_dataset(data, driver="ENVI")
            cube.held.callback(dataset.close)
            return gdal.Pixels(dataset)
        file = cube.held.enter_context(scratch_file() if zipped else data.open("rb"))
        return RawArray(
            _unzipped(data, size, file) if zipped else file, stored_shape, dtype, offset
        )

    metadata = replace(read_metadata(header, shape[2], header_path), interleave=interleave)
    cube = StoredCube(data_path or header_path, layout, stored_shape, dtype, metadata, array)
    cube.files = (header_path, data)
    return cube


class EnviSink(Sink):
    def __init__(self, data: Path, header: Path, profile: OutputProfile) -> None:
        metadata, (rows, columns, bands) = profile.metadata, profile.shape
        interleave = metadata.interleave or "bsq"
        codes = {np.dtype(name): code for code, name in DATA_TYPES.items()}
        map_keys, self.notes = georeference_keys(metadata.georeference)
        classes = "classes" in metadata.tags and len(metadata.label_bands) == bands
        keys = {
            "samples": columns,
            "lines": rows,
            "bands": bands,
            "header offset": 0,
            "file type": "ENVI Classification" if classes else "ENVI Standard",
            "data type": codes[profile.dtype],
            "interleave": interleave,
            "byte order": 0,
            **map_keys,
            **metadata_keys(metadata),
        }
        header.write_text(format_header(keys), "utf-8")
        self.layout = LAYOUTS[interleave]
        shape = [profile.shape[axis] for axis in permutation(AXES, self.layout)]
        self._array = RawArray(data.open("wb"), shape, profile.dtype.newbyteorder("<"))

    def write(self, window: Window, values: np.ndarray) -> None:
        self._array[box(self.layout, window)] = self.stored(values)

    def close(self) -> None:
        self._array.file.close()

    finish = close

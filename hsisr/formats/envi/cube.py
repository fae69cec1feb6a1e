"""ENVI: a text header beside a file of raw values."""

import gzip
import math
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import list_items
from hsisr.core.window import Window
from hsisr.formats.base import AXES, OutputProfile, Sink, StoredCube, box, permutation
from hsisr.formats.envi.header import (
    format_header,
    integer,
    metadata_keys,
    parse_header,
    read_metadata,
)
from hsisr.formats.envi.map_info import georeference_keys
from hsisr.formats.raw import MAPPED_BYTES, RawArray, scratch_file

DATA_TYPES = {
    1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 6: "c8", 9: "c16",
    12: "u2", 13: "u4", 14: "i8", 15: "u8",
}  # fmt: skip
LAYOUTS = {"bsq": "brc", "bil": "rbc", "bip": "rcb"}
DATA_SUFFIXES = (
    ".img",
    ".dat",
    ".raw",
    ".bsq",
    ".bil",
    ".bip",
    ".bin",
    ".envi",
    ".cube",
    ".hyspex",
)


def _siblings(path: Path, names: list[str]) -> list[Path]:
    """The files beside `path` that have one of the names, in that order and in any case."""
    wanted = [name.lower() for name in names]
    found = [file for file in path.parent.iterdir() if file.name.lower() in wanted]
    found.sort(key=lambda file: (wanted.index(file.name.lower()), file.name not in names))
    return [file for file in found if file.is_file()]


def find_header(data: Path) -> Path | None:
    return next(iter(_siblings(data, [data.name + ".hdr", data.stem + ".hdr"])), None)


def _find_data(header: Path, size: int) -> Path:
    found = _siblings(header, [header.stem + suffix for suffix in ("", *DATA_SUFFIXES, ".gz")])
    found = [file for file in found if find_header(file) == header] or found
    found = [file for file in found if file.stat().st_size == size] or found
    if not found:
        raise FormatError(
            f"There is no data file beside the header {header}; put {header.stem}.img there, "
            "or give the data file's own path."
        )
    if len(found) > 1:
        names = " and ".join(file.name for file in found)
        raise FormatError(f"{header} could describe {names}; give the data file's own path.")
    return found[0]


def _too_short(data: Path, found: int, size: int) -> FormatError:
    return FormatError(
        f"The data file {data} is shorter than the header says ({found:,} of {size:,} bytes); "
        "copy it again, or correct the header."
    )


def _unzipped(data: Path, size: int, target: IO[bytes]) -> IO[bytes]:
    with gzip.open(data) as stream:
        while chunk := stream.read(min(MAPPED_BYTES, size - target.tell())):
            target.write(chunk)
    if target.tell() < size:
        raise _too_short(data, target.tell(), size)
    target.flush()
    return target


def _stored_type(header: dict[str, str], path: Path) -> np.dtype:
    code, order = integer(header, "data type", path), integer(header, "byte order", path, 0)
    if code not in DATA_TYPES:
        raise FormatError(f"'data type = {code}' in {path} is not an ENVI type; correct it.")
    if order > 1:
        raise FormatError(f"'byte order = {order}' in {path} must be 0 or 1; correct it.")
    return np.dtype("<>"[order] + DATA_TYPES[code])


def open_envi(header_path: Path, data_path: Path | None = None) -> Source:
    header = parse_header(header_path)
    shape = [integer(header, key, header_path) for key in ("lines", "samples", "bands")]
    dtype, offset = (
        _stored_type(header, header_path),
        integer(header, "header offset", header_path, 0),
    )
    interleave = header.get("interleave", "bsq" if shape[2] == 1 else "").partition(";")[0]
    interleave = interleave.strip().lower()
    if interleave not in LAYOUTS:
        raise FormatError(f"{header_path} needs 'interleave' set to bsq, bil or bip; correct it.")
    for key in ("major frame offsets", "minor frame offsets"):
        if any(int(item) for item in list_items(header.get(key, "")) or []):
            raise FormatError(f"{header_path} has '{key}'; convert it with gdal_translate first.")

    size = offset + math.prod(shape) * dtype.itemsize
    data = data_path or _find_data(header_path, size)
    zipped, found = integer(header, "file compression", header_path, 0), data.stat().st_size
    if found * (1032 if zipped else 1) < size:  # Deflate packs at most 1,032 bytes into one.
        raise _too_short(data, found, size)
    if not zipped and found >= 2 * size and found > 4096 and found % max(size, 1) == 0:
        raise FormatError(
            f"The data file {data} is {found // max(size, 1)} times as long as the header says; "
            "correct the header's 'data type', 'bands' or 'lines'."
        )
    layout = LAYOUTS[interleave]
    stored_shape = [shape[axis] for axis in permutation(AXES, layout)]

    def array(cube: StoredCube) -> RawArray:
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
        keys = {
            "samples": columns,
            "lines": rows,
            "bands": bands,
            "header offset": 0,
            "file type": "ENVI Standard",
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

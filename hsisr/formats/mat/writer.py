"""Writes MAT files: version 5, or 7.3 for large cubes."""

import os
import struct
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from hsisr.core.metadata import RECORD, Metadata
from hsisr.core.window import Window
from hsisr.formats.base import MemorySink, OutputProfile, Sink
from hsisr.formats.hdf.chunks import CHUNK, create_cube_dataset, variable_name, write_chunks
from hsisr.formats.mat.variables import CLASSES, COMPRESSED, FILE_HEADER
from hsisr.formats.raw import scratch_file

LARGEST_CLASSIC = 256 * 2**20
"""Version 5 is built in memory, so larger cubes are written as version 7.3."""


def _companions(metadata: Metadata) -> dict[str, Any]:
    """Plain variables for MATLAB's users, and a JSON record of everything for the way back."""
    numbers = {
        "wavelengths": metadata.wavelengths,
        "fwhm": metadata.fwhm,
        "nodata": metadata.nodata,
    }
    variables = {name: np.array(v, float, ndmin=2) for name, v in numbers.items() if v is not None}
    return {**variables, RECORD: metadata.to_record()}


def _cube_name(metadata: Metadata) -> str:
    return variable_name(metadata.variable, _companions(metadata))


def create_mat(path: Path, profile: OutputProfile) -> Sink:
    sink = (ClassicSink if profile.size <= LARGEST_CLASSIC else Hdf5Sink)(path, profile)
    if replace(profile.metadata.georeference, geolocation=None):
        sink.notes = [
            f"MAT has no georeferencing that a GIS reads; it is kept in the variable {RECORD}."
        ]
    return sink


class ClassicSink(MemorySink):
    layout = "bcr"

    def __init__(self, path: Path, profile: OutputProfile) -> None:
        self.path, self.profile = path, profile
        self.data = np.empty(profile.shape, profile.dtype, order="F")

    def finish(self) -> None:
        from scipy.io import savemat

        metadata = self.profile.metadata
        cube, compress = {_cube_name(metadata): self.data}, self.profile.compress
        with self.path.open("wb") as file:
            if compress:
                with scratch_file(self.path.parent) as plain:
                    savemat(plain, cube)
                    _copy_deflated(plain, file)
            else:
                savemat(file, cube)
            savemat(file, _companions(metadata), do_compression=compress)


def _copy_deflated(plain: IO[bytes], file: IO[bytes]) -> None:
    """Compress a version 5 file of one variable. scipy would hold three more copies of that."""
    from isal import isal_zlib

    plain.seek(0)
    start, deflater = file.write(plain.read(FILE_HEADER) + bytes(8)), isal_zlib.compressobj(1)
    while piece := plain.read(2**20):
        file.write(deflater.compress(piece))
    file.write(deflater.flush())
    tag = struct.pack("=II", COMPRESSED, file.tell() - start)
    file.seek(FILE_HEADER)
    file.write(tag)
    file.seek(0, os.SEEK_END)


class Hdf5Sink(Sink):
    layout = "bcr"

    def __init__(self, path: Path, profile: OutputProfile) -> None:
        import h5py

        # A chunk cache would only delay the news of a full disk.
        self.path, self.file = path, h5py.File(path, "w", userblock_size=512, rdcc_nbytes=0)
        for name, value in _companions(profile.metadata).items():
            text = isinstance(value, str)
            data = np.frombuffer(value.encode("utf-16-le"), "<u2")[None] if text else value
            dataset = self.file.create_dataset(name, data=data.T)
            dataset.attrs["MATLAB_class"] = np.bytes_("char" if text else "double")
            if text:
                dataset.attrs["MATLAB_int_decode"] = np.int32(2)
        self.block, name = profile.tile_side(CHUNK), _cube_name(profile.metadata)
        self.dataset = create_cube_dataset(self.file, name, profile, self.layout, self.block)
        classes = {dtype: name for name, dtype in CLASSES.items()}
        self.dataset.attrs["MATLAB_class"] = np.bytes_(classes[profile.dtype.name])

    def write(self, window: Window, values: np.ndarray) -> None:
        write_chunks(self.dataset, self.layout, window, values)

    def finish(self) -> None:
        self.close()
        # MATLAB knows the version by this text, then 0x0200 and the byte-order mark.
        header = b"MATLAB 7.3 MAT-file, Created by: hsisr, HDF5 schema 1.00 .".ljust(116)
        with self.path.open("r+b") as file:
            file.write(header + bytes(8) + b"\x00\x02IM")

    def close(self) -> None:
        self.file.close()

"""The variables of a MAT file of any version, in MATLAB's own axis order and without their data."""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.errors import FormatError
from hsisr.formats.base import Sliceable, ignoring
from hsisr.formats.hdf.chunks import Deflated, slabs
from hsisr.formats.raw import RawArray, scratch_file, spool

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
CLASSES = {"double": "float64", "single": "float32", "char": "U1"} | {n: n for n in INTEGERS}
TALLEST_CHUNK = 512
FILE_HEADER, HEAD_BYTES = 128, 4096
COMPRESSED, COMPLEX_FLAG, SPARSE, LAST_NUMERIC_CLASS = 15, 0x800, 5, 15
"""From MathWorks' "MAT-File Format": a data type, a bit of the array flags, and two classes."""


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]
    """The whole array."""
    transposed: Callable[[], Sliceable] | None = None
    """The array with its axes reversed, where the file can give a part of it."""

    @property
    def numeric(self) -> bool:
        return self.dtype.kind in "iuf"

    def text(self) -> str:
        values = self.load().ravel()
        return "".join(values) if values.dtype.kind == "U" else "".join(map(chr, values))


def list_variables(path: Path, held: ExitStack) -> dict[str, Variable]:
    """The arrays and strings of a file, also those in a `struct.field` or a `cell{1}`."""
    with path.open("rb") as file:
        start = file.read(520)
    if b"\x89HDF" in (start[:4], start[512:516]):
        import h5py

        return dict(_hdf5_variables(held.enter_context(h5py.File(path, "r")), "", held))
    return dict(_classic_variables(path))


def _load_classic(path: Path, name: str, classes: bool = True) -> np.ndarray:
    from scipy.io import loadmat

    # MATLAB stores a double in the smallest type that holds it. mat_dtype gives the class back,
    # and drops an imaginary part.
    with ignoring(Warning):
        return loadmat(str(path), mat_dtype=classes, variable_names=[name])[name]


def _members(name: str, value: object) -> Iterator[tuple[str, Variable]]:
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "biufcU":
        yield name, Variable(value.shape, value.dtype, lambda: value)
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _members(f"{name}.{field}", value[field].item())
    elif value.dtype.kind == "O":
        for number, cell in enumerate(value.flat, 1):
            yield from _members(f"{name}{{{number}}}", cell)


def _listing(path: Path) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """Each variable's name, shape and class, or `complex`.

    scipy's own listing of version 5 does not tell complex arrays, and fails at a string, a table
    or any other object. So it is shown the beginning of one plain variable at a time.
    """
    from scipy.io import matlab, whosmat

    if matlab.matfile_version(str(path))[0] == 0:
        for name, shape, kind in whosmat(str(path)):
            yield (
                name,
                shape,
                "complex" if np.iscomplexobj(_load_classic(path, name, False)) else kind,
            )
        return
    with path.open("rb") as file:
        header = file.read(FILE_HEADER)
        order = "<" if header.endswith(b"IM") else ">"
        while tag := file.read(8):
            (stored_as, size), start = struct.unpack(order + "II", tag), file.tell()
            head = file.read(min(size, 16 * HEAD_BYTES))
            inflated = zlib.decompressobj().decompress if stored_as == COMPRESSED else None
            head = inflated(head, HEAD_BYTES) if inflated else tag + head
            (flags,) = struct.unpack_from(order + "I", head, 16)
            if flags & 0xFF <= LAST_NUMERIC_CLASS and flags & 0xFF != SPARSE:
                name, shape, kind = whosmat(io.BytesIO(header + head))[0]
                yield name, shape, "complex" if flags & COMPLEX_FLAG else kind
            if file.seek(start + size) > path.stat().st_size:
                raise FormatError(f"{path} is cut short; copy it again.")


def _classic_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    kinds = CLASSES | {"logical": "bool", "complex": "complex128"}
    for name, shape, kind in _listing(path):
        if kind in ("struct", "cell"):
            stored = dict(_members(name, _load_classic(path, name, classes=False)))
            for key, member in _members(name, _load_classic(path, name)):
                yield key, stored[key] if stored[key].dtype.kind == "c" else member
        elif kind in kinds and not name.startswith("__"):
            yield name, Variable(shape, np.dtype(kinds[kind]), partial(_load_classic, path, name))


def _hdf5_variables(item: Any, name: str, held: ExitStack) -> Iterator[tuple[str, Variable]]:
    import h5py

    if isinstance(item, h5py.Group):
        for key in item:
            if not key.startswith("#") and isinstance(item.get(key, getlink=True), h5py.HardLink):
                yield from _hdf5_variables(item[key], f"{name}.{key}".lstrip("."), held)
    elif {"MATLAB_empty", "MATLAB_object_decode"} & set(item.attrs):
        return
    elif h5py.check_ref_dtype(item.dtype):
        for number, reference in enumerate(np.ravel(item[()]), 1):
            yield from _hdf5_variables(item.file[reference], f"{name}{{{number}}}", held)
    else:
        kind = np.bytes_(item.attrs.get("MATLAB_class", "")).decode()
        special = {"char": "U1", "logical": "bool"}.get(kind)
        dtype = np.dtype(complex if item.dtype.names else special or item.dtype)
        if dtype.kind in "biufcU":
            load = partial(lambda dataset: np.asarray(dataset).T, item)
            yield name, Variable(item.shape[::-1], dtype, load, partial(_windowed, item, held))


def _windowed(dataset: Any, held: ExitStack) -> Sliceable:
    if (offset := dataset.id.get_offset()) is not None:
        file = held.enter_context(Path(dataset.file.filename).open("rb"))  # noqa: SIM115
        return RawArray(file, dataset.shape, dataset.dtype, offset)
    if not dataset.compression or max(dataset.chunks) <= TALLEST_CHUNK:
        return dataset
    # MATLAB's own chunks often span whole columns, and every window would inflate them all.
    whole = Deflated(dataset) if Deflated.suits(dataset) else dataset
    pieces = ((box, whole[box]) for box in slabs(dataset.shape, dataset.chunks))
    return spool(held.enter_context(scratch_file()), dataset.shape, dataset.dtype, pieces)

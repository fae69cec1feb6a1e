"""The variables of a MAT file of any version, in MATLAB's own axis order and without their data."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.errors import FormatError
from hsisr.formats.base import Box, Sliceable
from hsisr.formats.raw import RawArray, scratch_file, spool

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
CLASSES = {"double": "float64", "single": "float32", "char": "U1"} | {n: n for n in INTEGERS}
TALLEST_CHUNK = 512
SLAB_VALUES = 2**23


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    dtype: np.dtype
    load: Callable[[], np.ndarray]
    """The whole array."""
    transposed: Callable[[], Sliceable] | None = None
    """The array with its axes reversed, where the file can give a part of it."""

    def text(self) -> str:
        values = self.load().ravel()
        return "".join(values) if values.dtype.kind == "U" else "".join(map(chr, values))


def list_variables(path: Path, held: ExitStack) -> dict[str, Variable]:
    """Numeric arrays and strings. A struct's fields are named `struct.field`."""
    with path.open("rb") as file:
        start = file.read(520)
    if b"\x89HDF" in (start[:4], start[512:516]):
        import h5py

        return dict(_hdf5_variables(held.enter_context(h5py.File(path, "r")), "", held))
    return dict(_classic_variables(path))


def _load_classic(path: Path, name: str) -> np.ndarray:
    from scipy.io import loadmat

    # MATLAB stores a double in the smallest type that holds it; mat_dtype gives the class back,
    # but would drop an imaginary part with only a warning.
    try:
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            return loadmat(str(path), mat_dtype=True, variable_names=[name])[name]
    except np.exceptions.ComplexWarning:
        raise FormatError(
            f"{path} holds complex data in '{name}'; save its magnitude or real part instead."
        ) from None


def _members(name: str, value: object) -> Iterator[tuple[str, Variable]]:
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "iufU":
        yield name, Variable(value.shape, value.dtype, lambda: value)
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _members(f"{name}.{field}", value[field].item())
    elif value.dtype.kind == "O":
        for number, cell in enumerate(value.flat, 1):
            yield from _members(f"{name}{{{number}}}", cell)


def _classic_variables(path: Path) -> Iterator[tuple[str, Variable]]:
    from scipy.io import whosmat

    for name, shape, kind in whosmat(str(path)):
        if kind in ("struct", "cell"):
            yield from _members(name, _load_classic(path, name))
        elif kind in CLASSES and not name.startswith("__"):
            yield name, Variable(shape, np.dtype(CLASSES[kind]), partial(_load_classic, path, name))


def _hdf5_variables(group: Any, prefix: str, held: ExitStack) -> Iterator[tuple[str, Variable]]:
    import h5py

    for name in group:
        if name.startswith("#") or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        item = group[name]
        kind = np.bytes_(item.attrs.get("MATLAB_class", "")).decode()
        if isinstance(item, h5py.Group):
            yield from _hdf5_variables(item, f"{prefix}{name}.", held)
        elif kind != "logical" and "MATLAB_empty" not in item.attrs:
            dtype = np.dtype(
                complex if item.dtype.names else "U1" if kind == "char" else item.dtype
            )
            if dtype.kind in "iufcU":
                load = partial(lambda dataset: np.asarray(dataset).T, item)
                windowed = partial(_windowed, item, held)
                yield prefix + name, Variable(item.shape[::-1], dtype, load, windowed)


def _windowed(dataset: Any, held: ExitStack) -> Sliceable:
    if (offset := dataset.id.get_offset()) is not None:
        file = held.enter_context(Path(dataset.file.filename).open("rb"))  # noqa: SIM115
        return RawArray(file, dataset.shape, dataset.dtype, offset)
    if not dataset.compression or max(dataset.chunks) <= TALLEST_CHUNK:
        return dataset
    # MATLAB's own chunks often span whole columns, and every window would inflate them all.
    return spool(held.enter_context(scratch_file()), dataset.shape, dataset.dtype, _slabs(dataset))


def _slabs(dataset: Any) -> Iterator[tuple[Box, np.ndarray]]:
    depth, width, _ = dataset.chunks
    width *= max(SLAB_VALUES // (depth * width * dataset.shape[2]), 1)
    for first in range(0, dataset.shape[0], depth):
        for second in range(0, dataset.shape[1], width):
            index = np.s_[first : first + depth, second : second + width, :]
            yield index, dataset[index]

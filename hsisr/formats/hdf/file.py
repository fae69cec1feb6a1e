"""HDF5 and classic NetCDF files, as variables with named dimensions."""

import math
import posixpath
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.formats.base import Box, Sliceable, StoredCube, ignoring
from hsisr.formats.cf import text
from hsisr.formats.hdf.chunks import Deflated, slabs
from hsisr.formats.raw import RawArray, scratch_file, spool

SUFFIXES = (".h5", ".hdf5", ".he5", ".nc", ".nc4")
STUB = "This is a netCDF dimension but not a netCDF variable"
SAMPLED_CHUNKS = 64
"""A scene's statistics read about so many scattered windows."""


@dataclass(frozen=True)
class Array:
    path: str
    dims: tuple[str, ...]
    attrs: Mapping[str, Any]
    data: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape or ()

    @property
    def dtype(self) -> np.dtype:
        dtype = self.data.dtype
        unsigned = dtype.kind == "i" and text(self.attrs.get("_Unsigned", "")).lower() == "true"
        return np.dtype(dtype.str.replace("i", "u")) if unsigned else dtype

    def __getitem__(self, index: Any) -> np.ndarray:
        return np.array(self.data[index]).astype(self.dtype, copy=False)


@dataclass(frozen=True)
class _ThreeAxes:
    """An array without its axes of length one, or with one more for a lone band."""

    array: Array
    axes: Sequence[int]

    def __getitem__(self, index: Box) -> np.ndarray:
        parts = dict(zip(self.axes, index, strict=False))
        values = self.array.data[tuple(parts.get(axis, 0) for axis in range(len(self.array.shape)))]
        return np.atleast_3d(values if values.flags.owndata else values.copy())


def long_axes(array: Array) -> list[int]:
    """The axes of an array, but for those of length one that make it more than a cube."""
    axes = list(range(len(array.shape)))
    for axis, (side, dim) in enumerate(zip(array.shape, array.dims, strict=True)):
        if side == 1 and (len(axes) > 3 or (len(axes) == 3 and dim == "time")):
            axes.remove(axis)
    return axes


class File(ExitStack):
    """An open file. `arrays` has every variable, by its path without the first slash."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.hdf5 = path, None
        self.arrays: dict[str, Array] = {}
        with path.open("rb") as file:
            classic = file.read(3) == b"CDF"
        with ExitStack() as failing:
            failing.push(self)
            self.attrs: Mapping[str, Any] = self._open_classic() if classic else self._open_hdf5()
            failing.pop_all()

    def _open_classic(self) -> Mapping[str, Any]:
        from scipy.io import netcdf_file

        file = netcdf_file(self.path)

        def close() -> None:  # The map itself goes with the last array that uses it.
            with ignoring(RuntimeWarning):
                file.close()

        self.callback(close)
        for name, variable in file.variables.items():
            self.arrays[name] = Array(
                name, variable.dimensions, variable._attributes, variable.data
            )
        return file._attributes

    def _open_hdf5(self) -> Mapping[str, Any]:
        import h5py

        def add(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset) and STUB not in text(item.attrs.get("NAME", "")):
                own = [name] * item.is_scale
                scales = (
                    [*(scale.name for scale in dim.values()), *own, dim.label] for dim in item.dims
                )
                dims = tuple(posixpath.basename(names[0] or "") for names in scales)
                self.arrays[name] = Array(name, dims, item.attrs, item)

        # A lock is refused on many network disks, and guards nothing here.
        self.hdf5 = file = self.enter_context(h5py.File(self.path, "r", locking=False))
        file.visititems(add)
        return file.attrs

    def __getitem__(self, path: str) -> Array:
        if path not in self.arrays:
            raise FormatError(f"{self.path} lacks its part '{path}'; download the product again.")
        return self.arrays[path]

    def find(self, *paths: str) -> Array | None:
        """The first of some arrays that the file has."""
        return next((self.arrays[path] for path in paths if path in self.arrays), None)

    def group_attrs(self, path: str) -> Mapping[str, Any]:
        return self.hdf5[path].attrs if self.hdf5 else {}

    def cube(
        self, array: Array, layout: str = "rcb", metadata: Metadata | None = None
    ) -> StoredCube:
        """An array of two or three axes as a source, which is valid while the file is open."""
        axes = long_axes(array)
        shape = [*(array.shape[axis] for axis in axes), 1][:3]
        dtype = np.dtype(np.uint8) if array.dtype.kind == "b" else array.dtype

        def values(cube: StoredCube) -> Sliceable:
            data = array.data
            whole: Sliceable = _ThreeAxes(array, axes)
            if not self.hdf5:
                return whole
            whole = Deflated(data) if len(axes) == 3 and Deflated.suits(data) else whole
            if not (data.chunks or data.external) and (offset := data.id.get_offset()):
                return RawArray(self.enter_context(self.path.open("rb")), shape, dtype, offset)
            chunks = [*(data.chunks[axis] for axis in axes), 1][:3] if data.chunks else shape
            area = math.prod(side for side, kind in zip(chunks, layout, strict=True) if kind != "b")
            if not data.compression or area * SAMPLED_CHUNKS < cube.bounds.area:
                return whole
            file = self.enter_context(scratch_file())
            return spool(
                file, shape, cube.dtype, ((box, whole[box]) for box in slabs(shape, chunks))
            )

        return StoredCube(self.path, layout, shape, dtype, metadata or Metadata(), values)

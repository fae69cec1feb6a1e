"""Three-dimensional arrays that lie uncompressed in a file."""

import math
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from hsisr.formats.base import Box

MAPPED_BYTES = 2**24


class RawArray:
    def __init__(self, file: Any, shape: Sequence[int], dtype: np.dtype, offset: int = 0) -> None:
        """`file` is open, or for reading may be a path."""
        self.file, self.shape, self.dtype, self.offset = file, tuple(shape), dtype, offset

    def _ranges(self, index: Box) -> list[range]:
        return [range(size)[part] for size, part in zip(self.shape, index, strict=True)]

    def _is_one_run(self, ranges: list[range]) -> bool:
        whole = [part == range(size) for part, size in zip(ranges, self.shape, strict=True)]
        return whole[2] and (whole[1] or len(ranges[0]) == 1)

    def _run(self, ranges: list[range]) -> np.ndarray:
        """A box that is contiguous in the file, which is cheaper to read than to map."""
        shape = [len(part) for part in ranges]
        first = (ranges[0].start * self.shape[1] + ranges[1].start) * self.shape[2]
        with self.file.open("rb", buffering=0) as file:
            file.seek(self.offset + first * self.dtype.itemsize)
            return np.fromfile(file, self.dtype, math.prod(shape)).reshape(shape)

    def __getitem__(self, index: Box) -> np.ndarray:
        ranges = self._ranges(index)
        if isinstance(self.file, Path) and self._is_one_run(ranges):
            return self._run(ranges)
        values = np.empty([len(part) for part in ranges], self.dtype.newbyteorder("="))
        plane = math.prod(self.shape[1:]) * self.dtype.itemsize
        # Mapped pages count as resident memory, so only a few planes are mapped at a time.
        step = max(MAPPED_BYTES // plane, 1)
        for start in range(0, len(values), step):
            part = values[start : start + step]
            offset = self.offset + ranges[0][start] * plane
            mapped = np.memmap(self.file, self.dtype, "r", offset, (len(part), *self.shape[1:]))
            part[...] = mapped[:, index[1], index[2]]
        return values

    def __setitem__(self, index: Box, values: np.ndarray) -> None:
        ranges = self._ranges(index)
        values = np.ascontiguousarray(values, self.dtype)
        # The box is written as the longest runs that are contiguous in the file.
        outer = 2 if values.shape[2] < self.shape[2] else int(values.shape[1] < self.shape[1])
        corners = np.ix_(*(part[: None if axis < outer else 1] for axis, part in enumerate(ranges)))
        starts = np.ravel_multi_index(corners, self.shape).ravel() * self.dtype.itemsize
        for start, run in zip(starts.tolist(), values.reshape(len(starts), -1), strict=True):
            self.file.seek(self.offset + start)
            self.file.write(run.data)
        self.file.flush()


def spool(
    file: IO[bytes], shape: Sequence[int], dtype: np.dtype, pieces: Iterable[tuple[Box, np.ndarray]]
) -> RawArray:
    """Decode once what can only be decoded in its own order, so that any window is cheap."""
    array = RawArray(file, shape, dtype)
    for index, values in pieces:
        array[index] = values
    return array


def scratch_file(folder: Path | None = None) -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="hsisr-", dir=folder)

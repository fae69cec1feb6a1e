"""A cube that is written once and then read, and exists only while it is open."""

import numpy as np

from hsisr.cube import Source
from hsisr.formats.base import AXES, Blueprint, Sink, box
from hsisr.formats.raw import RawArray, scratch_file
from hsisr.window import Window

MEMORY_BYTES = 2**27


class Scratch(Sink, Source):
    def __init__(self, name: str, blueprint: Blueprint) -> None:
        self.name, self.metadata = name, blueprint.metadata
        self.shape, self.dtype = blueprint.shape, blueprint.dtype
        self._array: np.ndarray | RawArray
        if blueprint.size <= MEMORY_BYTES:
            self._array = np.empty(self.shape, self.dtype)
        else:
            self._array = RawArray(self.held.enter_context(scratch_file()), self.shape, self.dtype)

    def write(self, window: Window, values: np.ndarray) -> None:
        self._array[box(AXES, window)] = values

    def read(self, window: Window) -> np.ndarray:
        return self._array[box(AXES, window)]

    def close(self) -> None:
        self.held.close()

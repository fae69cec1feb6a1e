"""A cube that is written once and then read, and exists only while it is open."""

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.window import Window
from hsisr.formats.base import AXES, OutputProfile, Sink, box
from hsisr.formats.raw import RawArray, scratch_file

MEMORY_BYTES = 2**27


class Scratch(Sink, Source):
    def __init__(self, name: str, profile: OutputProfile) -> None:
        self.name, self.metadata = name, profile.metadata
        self.shape, self.dtype = profile.shape, profile.dtype
        self._array: np.ndarray | RawArray
        if profile.size <= MEMORY_BYTES:
            self._array = np.empty(self.shape, self.dtype)
        else:
            self._array = RawArray(self.held.enter_context(scratch_file()), self.shape, self.dtype)

    def write(self, window: Window, values: np.ndarray) -> None:
        self._array[box(AXES, window)] = values

    def read(self, window: Window) -> np.ndarray:
        return self._array[box(AXES, window)]

    def close(self) -> None:
        self.held.close()

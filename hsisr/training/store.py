"""Training imagery, decoded once into a scratch file from which patches are cut quickly."""

from dataclasses import dataclass

import numpy as np

from hsisr.core.window import Window
from hsisr.formats.raw import scratch_file

DRAWN = -1
"""The group of the charts that are drawn, not read."""


@dataclass(frozen=True)
class Chip:
    """A piece of a scene: (rows, columns, channels + 1), the last being 1 at valid pixels."""

    offset: int
    rows: int
    columns: int
    channels: int
    dtype: np.dtype
    peak: float
    group: int
    """Which of the user's paths it came from."""
    photograph: bool

    @property
    def size(self) -> int:
        return self.rows * self.columns * (self.channels + 1) * self.dtype.itemsize


class ChipStore:
    """The scratch file has no name, so even a killed run leaves nothing behind."""

    def __init__(self) -> None:
        self._file = scratch_file()
        self.chips: list[Chip] = []

    def add(self, values: np.ndarray, valid: np.ndarray, group: int, photograph: bool) -> None:
        offset = self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(np.dstack([values, valid.astype(values.dtype)])).data)
        self._file.flush()
        rows, columns, channels = values.shape
        peak = max(float(values.max()), -float(values.min())) or 1.0
        self.chips.append(
            Chip(offset, rows, columns, channels, values.dtype, peak, group, photograph)
        )

    def cut(self, chip: Chip, window: Window) -> np.ndarray:
        # Mapped, since worker processes share the file's position.
        shape = (chip.rows, chip.columns, chip.channels + 1)
        return np.array(np.memmap(self._file, chip.dtype, "r", chip.offset, shape)[window.slices])

    def close(self) -> None:
        self._file.close()

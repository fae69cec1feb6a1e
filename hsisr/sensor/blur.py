"""The blurs by which a sensor, or a resizing program, mixes fine pixels into a coarse one."""

import math
from dataclasses import dataclass, field

import numpy as np

from hsisr.core.errors import UsageError

BLURS = ("bicubic", "box", "gaussian", "none")
DEFAULT_MTF = 0.3
MTF_RANGE = (0.05, 0.95)
CUBIC_REACH = 2


def cubic(distance: np.ndarray, a: float = -0.5) -> np.ndarray:
    """Keys' cubic kernel; a = -0.5 is MATLAB's."""
    d = np.abs(distance)
    near = ((a + 2) * d - (a + 3)) * d**2 + 1
    far = a * (((d - 5) * d + 8) * d - 4)
    return np.where(d <= 1, near, np.where(d < 2, far, 0.0))


@dataclass(frozen=True)
class Blur:
    """A separable blur. `taps`, `sigma` and `response` describe it along x; see `axes`."""

    kind: str
    mtf: float = DEFAULT_MTF
    """For `gaussian`: the response at the coarse Nyquist frequency."""
    mtf_y: float | None = None
    """The same along y, where that differs."""
    measured: bool = field(default=False, compare=False)
    """Whether a guide showed it, which is surer than any estimate from the cube alone."""

    @classmethod
    def gaussian(cls, x: float, y: float) -> "Blur":
        return cls("gaussian", x, None if x == y else y)

    @classmethod
    def parse(cls, text: str) -> "Blur":
        kind, colon, numbers = text.lower().partition(":")
        if kind not in BLURS or (colon and kind != "gaussian"):
            raise UsageError(
                f"'{text}' is not a blur; choose bicubic, box, gaussian[:MTF[,MTF]] or none."
            )
        if not colon:
            return cls(kind)
        try:
            mtfs = [float(number) for number in numbers.split(",", 1)]
        except ValueError:
            mtfs = [math.nan]
        low, high = MTF_RANGE
        if not all(low <= mtf <= high for mtf in mtfs):
            raise UsageError(
                f"The MTF in '{text}' must be a number from {low} to {high}, or two for x and y."
            )
        return cls.gaussian(mtfs[0], mtfs[-1])

    @classmethod
    def parse_or_auto(cls, text: str) -> "Blur | None":
        return None if text.lower() == "auto" else cls.parse(text)

    def __str__(self) -> str:
        if self.kind != "gaussian":
            return self.kind
        return f"gaussian:{self.mtf:g}" + (f",{self.mtf_y:g}" if self.mtf_y else "")

    @property
    def axes(self) -> tuple["Blur", "Blur"]:
        """The one-dimensional blurs down and across the image."""
        return Blur(self.kind, self.mtf_y or self.mtf), Blur(self.kind, self.mtf)

    @property
    def sigma(self) -> float:
        """The Gaussian's standard deviation, in coarse pixels."""
        return math.sqrt(-2 * math.log(self.mtf)) / math.pi

    @property
    def reach(self) -> int:
        """How many coarse pixels on each side contribute to a coarse pixel, on either axis."""
        if self.kind == "gaussian":
            return math.ceil(4 * max(axis.sigma for axis in self.axes))
        return {"bicubic": CUBIC_REACH, "box": 0, "none": 1}[self.kind]

    def _distances(self, scale: int) -> np.ndarray:
        count = (2 * self.reach + 1) * scale
        return (np.arange(count) - (count - 1) / 2) / scale

    def taps(self, scale: int) -> np.ndarray:
        """Weights of the fine pixels in one coarse pixel and in those within its reach."""
        distance = self._distances(scale)
        if self.kind == "bicubic":
            weights = cubic(distance)
        elif self.kind == "box":
            weights = np.ones(len(distance))
        elif self.kind == "gaussian":
            weights = np.exp(-0.5 * (distance / self.sigma) ** 2)
        else:
            # OpenCV and torch sample with a = -0.75, and do not widen the kernel.
            weights = cubic(distance * scale, a=-0.75)
        return weights / weights.sum()

    def response(self, scale: int) -> float:
        """The MTF of any kind of blur at the coarse Nyquist frequency."""
        return float(self.taps(scale) @ np.cos(np.pi * self._distances(scale)))

"""The blurs, and the one pair of operators that reduces and enlarges an image.

Both are separable and sample at pixel centres, with mirrored edges. Each is a matrix per axis, so
that the same numbers serve NumPy arrays and torch tensors.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hsisr.core.errors import UsageError

SCALES = (2, 4, 8)
BLURS = ("bicubic", "box", "gaussian", "none")
DEFAULT_MTF = 0.3
MTF_RANGE = (0.05, 0.95)
CUBIC_REACH = 2


def check_scale(scale: int) -> None:
    if scale not in SCALES:
        raise UsageError(f"Scale {scale} is not supported; choose 2, 4 or 8.")


@dataclass(frozen=True)
class Blur:
    """How fine pixels were mixed into a coarse one."""

    kind: str
    mtf: float = DEFAULT_MTF
    """For `gaussian`: the response at the coarse Nyquist frequency."""

    @classmethod
    def parse(cls, text: str) -> "Blur":
        kind, colon, number = text.lower().partition(":")
        if kind not in BLURS or (colon and kind != "gaussian"):
            raise UsageError(
                f"'{text}' is not a blur; choose bicubic, box, gaussian[:MTF] or none."
            )
        try:
            mtf = float(number) if colon else DEFAULT_MTF
        except ValueError:
            mtf = math.nan
        low, high = MTF_RANGE
        if not low <= mtf <= high:
            raise UsageError(f"The MTF in '{text}' must be a number from {low} to {high}.")
        return cls(kind, mtf)

    @classmethod
    def parse_or_auto(cls, text: str) -> "Blur | None":
        return None if text.lower() == "auto" else cls.parse(text)

    def __str__(self) -> str:
        return f"gaussian:{self.mtf:g}" if self.kind == "gaussian" else self.kind

    @property
    def sigma(self) -> float:
        """The Gaussian's standard deviation, in coarse pixels."""
        return math.sqrt(-2 * math.log(self.mtf)) / math.pi

    @property
    def reach(self) -> int:
        """How many coarse pixels on each side contribute to a coarse pixel."""
        if self.kind == "gaussian":
            return math.ceil(4 * self.sigma)
        return {"bicubic": CUBIC_REACH, "box": 0, "none": 1}[self.kind]

    def taps(self, scale: int) -> np.ndarray:
        """Weights of the fine pixels in one coarse pixel and in those within its reach."""
        count = (2 * self.reach + 1) * scale
        distance = (np.arange(count) - (count - 1) / 2) / scale
        if self.kind == "bicubic":
            weights = _cubic(distance)
        elif self.kind == "box":
            weights = np.ones(count)
        elif self.kind == "gaussian":
            weights = np.exp(-0.5 * (distance / self.sigma) ** 2)
        else:
            # OpenCV and torch sample with a = -0.75, and do not widen the kernel.
            weights = _cubic(distance * scale, a=-0.75)
        return weights / weights.sum()


def _cubic(distance: np.ndarray, a: float = -0.5) -> np.ndarray:
    """Keys' kernel; a = -0.5 is MATLAB's."""
    d = np.abs(distance)
    near = ((a + 2) * d - (a + 3)) * d**2 + 1
    far = a * (((d - 5) * d + 8) * d - 4)
    return np.where(d <= 1, near, np.where(d < 2, far, 0.0))


def mirror(index: np.ndarray, size: int) -> np.ndarray:
    """Fold indices into 0..size-1, repeating the edge pixel."""
    index = index % (2 * size)
    return np.minimum(index, 2 * size - 1 - index)


def enlargement_taps(scale: int) -> np.ndarray:
    """(scale, 5): the weights of five coarse pixels in each fine pixel of the middle one."""
    centres = (np.arange(scale) + 0.5) / scale - 0.5
    return _cubic(centres[:, None] - np.arange(-CUBIC_REACH, CUBIC_REACH + 1))


def _banded(first: np.ndarray, taps: np.ndarray, size: int) -> np.ndarray:
    matrix = np.zeros((len(first), size), np.float32)
    columns = mirror(first[:, None] + np.arange(taps.shape[-1]), size)
    np.add.at(matrix, (np.arange(len(first))[:, None], columns), taps.astype(np.float32))
    return matrix


@lru_cache(maxsize=64)
def reduction(size: int, scale: int, blur: Blur) -> np.ndarray:
    """The (size, size * scale) matrix that takes fine pixels to `size` coarse ones."""
    return _banded((np.arange(size) - blur.reach) * scale, blur.taps(scale), size * scale)


@lru_cache(maxsize=64)
def enlargement(size: int, scale: int) -> np.ndarray:
    """The (size * scale, size) matrix of bicubic interpolation."""
    first = np.arange(size * scale) // scale - CUBIC_REACH
    return _banded(first, np.tile(enlargement_taps(scale), (size, 1)), size)


@lru_cache(maxsize=64)
def inverse_taps(scale: int, blur: Blur) -> np.ndarray:
    """The coarse filter that undoes enlarging and then reducing, cut where it has died away."""
    size = 256
    response = reduction(size, scale, blur)[size // 2] @ enlargement(size, scale)
    taps = np.fft.fftshift(np.fft.irfft(1 / np.fft.rfft(np.fft.ifftshift(response.astype(float)))))
    radius = size // 2 - np.flatnonzero(np.abs(taps) > 3e-4)[0]
    taps = taps[size // 2 - radius : size // 2 + radius + 1]
    return taps / taps.sum()


@lru_cache(maxsize=64)
def restoration(size: int, scale: int, blur: Blur) -> np.ndarray:
    """`inverse_taps` as a (size, size) matrix."""
    taps = inverse_taps(scale, blur)
    return _banded(np.arange(size) - len(taps) // 2, taps, size)


def separable(image: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Apply one matrix to the rows and one to the columns of (rows, columns, bands)."""
    rows, columns, bands = image.shape
    return across @ (down @ image.reshape(rows, -1)).reshape(-1, columns, bands)


def reduce(image: np.ndarray, scale: int, blur: Blur) -> np.ndarray:
    """Blur and subsample (rows, columns, bands), whose sides the scale must divide."""
    down, across = (reduction(side // scale, scale, blur) for side in image.shape[:2])
    return separable(image, down, across)


def enlarge(image: np.ndarray, scale: int) -> np.ndarray:
    """Interpolate (rows, columns, bands) bicubically."""
    down, across = (enlargement(side, scale) for side in image.shape[:2])
    return separable(image, down, across)

"""The one pair of operators that reduces and enlarges an image.

Both are separable and sample at pixel centres, with mirrored edges. Each is a matrix per axis, so
that the same numbers serve NumPy arrays and torch tensors.
"""

from functools import lru_cache
from numbers import Integral

import numpy as np

from hsisr.core.errors import UsageError
from hsisr.sensor.blur import CUBIC_REACH, Blur, cubic

SCALES = range(2, 17)


def check_scale(scale: int) -> None:
    if not isinstance(scale, Integral) or scale not in SCALES:
        raise UsageError(f"Scale {scale} is not supported; choose a whole number from 2 to 16.")


def mirror(index: np.ndarray, size: int) -> np.ndarray:
    """Fold indices into 0..size-1, repeating the edge pixel."""
    index = index % (2 * size)
    return np.minimum(index, 2 * size - 1 - index)


def enlargement_taps(scale: int) -> np.ndarray:
    """(scale, 5): the weights of five coarse pixels in each fine pixel of the middle one."""
    centres = (np.arange(scale) + 0.5) / scale - 0.5
    return cubic(centres[:, None] - np.arange(-CUBIC_REACH, CUBIC_REACH + 1))


def _banded(first: np.ndarray, taps: np.ndarray, size: int) -> np.ndarray:
    matrix = np.zeros((len(first), size), np.float32)
    columns = mirror(first[:, None] + np.arange(taps.shape[-1]), size)
    np.add.at(matrix, (np.arange(len(first))[:, None], columns), taps.astype(np.float32))
    return matrix


@lru_cache(maxsize=256)
def reduction(size: int, scale: int, blur: Blur) -> np.ndarray:
    """The (size, size * scale) matrix that takes fine pixels to `size` coarse ones."""
    return _banded((np.arange(size) - blur.reach) * scale, blur.taps(scale), size * scale)


@lru_cache(maxsize=64)
def enlargement(size: int, scale: int) -> np.ndarray:
    """The (size * scale, size) matrix of bicubic interpolation."""
    first = np.arange(size * scale) // scale - CUBIC_REACH
    return _banded(first, np.tile(enlargement_taps(scale), (size, 1)), size)


@lru_cache(maxsize=64)
def round_trip(size: int, scale: int, blur: Blur) -> np.ndarray:
    """The (size, size) matrix of enlarging and then reducing."""
    return reduction(size, scale, blur) @ enlargement(size, scale)


@lru_cache(maxsize=64)
def inverse_taps(scale: int, blur: Blur) -> np.ndarray:
    """The coarse filter that undoes enlarging and then reducing, cut where it has died away."""
    size = 256
    response = reduction(size, scale, blur)[size // 2] @ enlargement(size, scale)
    taps = np.fft.fftshift(np.fft.irfft(1 / np.fft.rfft(np.fft.ifftshift(response.astype(float)))))
    radius = size // 2 - np.flatnonzero(np.abs(taps) > 3e-4)[0]
    taps = taps[size // 2 - radius : size // 2 + radius + 1]
    return taps / taps.sum()


def restoring_reach(scale: int, blur: Blur) -> int:
    """How many coarse pixels `restoration` reads on each side, on either axis."""
    return max(len(inverse_taps(scale, axis)) for axis in blur.axes) // 2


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
    down, across = (
        reduction(side // scale, scale, axis)
        for side, axis in zip(image.shape[:2], blur.axes, strict=True)
    )
    return separable(image, down, across)


def enlarge(image: np.ndarray, scale: int) -> np.ndarray:
    """Interpolate (rows, columns, bands) bicubically."""
    down, across = (enlargement(side, scale) for side in image.shape[:2])
    return separable(image, down, across)

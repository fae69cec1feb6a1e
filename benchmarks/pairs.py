"""Gains on real cubes at their own resolution: python benchmarks/pairs.py FOLDER [WEIGHTS]

Each pair is a folder with `cube.tif` and a sharper `guide.tif` of the same ground. No finer cube
exists to compare with, so the cube predicts the sharper image, by a regression that is fitted at
the cube's own resolution. A gain is how much better that predicts from hsisr's result than from
bicubic's. hsisr never sees the sharper image.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter, shift
from scipy.optimize import least_squares
from skimage.transform import resize

import hsisr
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce

COMPONENTS = 6
RIM = 3
"""So many coarse pixels at each edge are not scored."""


@dataclass(frozen=True)
class Pair:
    folder: str
    scale: int
    bands: str | None = None
    gamma: float = 1.0


PAIRS = {
    "Paris": Pair("paris_hyperion_ali_pan", 4),
    "Landsat 8": Pair("landsat8_ms_pan", 2),
    "NEON SJER": Pair("neon_sjer", 4, "11-70", 2.2),
    "NEON OSBS": Pair("neon_osbs", 4, "11-70", 2.2),
    "Spain": Pair("spain_trees_photo", 4),
}


def inside(image: np.ndarray, scale: int = 1) -> np.ndarray:
    """(pixels, channels), without the rim."""
    rim = RIM * scale
    return image[rim:-rim, rim:-rim].reshape(-1, image.shape[2])


class Regression:
    """From a cube's spectra to a grey image on a finer grid, which is moved to fit the cube."""

    def __init__(self, cube: np.ndarray, grey: np.ndarray, scale: int) -> None:
        spectra = inside(cube)
        self.scale, self.centre = scale, spectra.mean(0)
        directions = eigh(np.cov(spectra.T))[1][:, -COMPONENTS:]
        scores = (spectra - self.centre) @ directions
        solver = directions @ np.linalg.pinv(scores)

        def residuals(offset: np.ndarray) -> np.ndarray:
            self.grey = shift(grey, (*offset, 0), mode="reflect")
            seen = inside(reduce(self.grey, scale, Blur("gaussian")))
            self.weights = solver @ (seen - seen.mean())
            return ((spectra - self.centre) @ self.weights - seen + seen.mean()).ravel()

        residuals(least_squares(residuals, [0.1, 0.1], diff_step=1e-3).x)

    def error(self, fine: np.ndarray) -> float:
        """The variance of what a fine cube misses, less what varies over several coarse pixels."""
        missed = fine @ self.weights - self.grey
        slow = gaussian_filter(missed, 2 * self.scale, axes=(0, 1))
        return inside(missed - slow, self.scale).var()


def gains(folder: Path, pair: Pair, weights: str | None) -> list[float]:
    cube = hsisr.read(folder / pair.folder / "cube.tif", bands=pair.bands).data.astype("float32")
    grey = hsisr.read(folder / pair.folder / "guide.tif").data.mean(2, keepdims=True) ** pair.gamma
    grey = resize(grey, [side * pair.scale for side in cube.shape[:2]], order=3, mode="symmetric")
    regression = Regression(cube.astype(float), grey, pair.scale)
    plain = regression.error(enlarge(cube, pair.scale))
    results = (
        hsisr.upscale(cube, pair.scale, blur=blur, weights=weights, band_axis=2)
        for blur in ("auto", "gaussian")
    )
    return [10 * np.log10(plain / regression.error(result)) for result in results]


def main(folder: str, weights: str | None = None) -> None:
    table = np.transpose([gains(Path(folder), pair, weights) for pair in PAIRS.values()])
    print("| `--blur` | " + " | ".join(PAIRS) + " | Mean |\n" + "|---" * (len(PAIRS) + 2) + "|")
    for blur, row in zip(("auto", "gaussian"), table, strict=True):
        print(f"| `{blur}` | " + " | ".join(f"{gain:+.2f}" for gain in (*row, row.mean())) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])

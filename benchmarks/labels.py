"""Classification against ground truth at x4: python benchmarks/labels.py FOLDER [MODEL...]

FOLDER holds cubes as NAME.mat and their labels as NAME_gt.mat, with zero for no label. Each cube
is reduced and enlarged again. One whose labels are four times as fine is also enlarged as it is,
with the photograph NAME_guide.mat as its guide. A MODEL is a name or a weights file.

Each cell is for a classifier trained on the measured cube / trained on that column's own cube.
"""

import logging
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import spectral
from scipy.ndimage import gaussian_filter
from trust import made_guide

import hsisr
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce

SCALE = 4
BLOCK = 16
"""The side, in pixels of the given cube, of the squares that are drawn for training."""
DRAWS = 20
FEWEST = 30
"""A class with fewer of the given cube's pixels to train on is left out of that draw."""
COMPONENTS = 10
CLASSIFIERS = {
    "Spectral angle": None,
    "Mahalanobis": spectral.MahalanobisDistanceClassifier,
    "Maximum likelihood": spectral.GaussianClassifier,
}

Cubes = dict[str, np.ndarray]


def trained(kind: str, pixels: np.ndarray, labels: np.ndarray) -> Callable[..., np.ndarray]:
    """A classifier of (pixels, 1, bands). One that fits covariances takes leading components."""
    if (classifier := CLASSIFIERS[kind]) is None:
        classes = [*spectral.create_training_classes(pixels, labels, calc_stats=True)]
        means, names = (
            np.array([c.stats.mean for c in classes]),
            np.array([c.index for c in classes]),
        )
        return lambda image: names[spectral.spectral_angles(image, means).argmin(2)]
    axes = spectral.principal_components(pixels).eigenvectors[:, :COMPONENTS].real

    def components(image: np.ndarray) -> np.ndarray:
        return (image[:, 0] @ axes)[:, None]

    fitted = classifier(spectral.create_training_classes(components(pixels), labels, True))
    return lambda image: fitted.classify_image(components(image))


def splits(labels: np.ndarray, fineness: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which labelled pixels train and which test. Single pixels would share their coarse pixels."""
    rows, columns = (index // (BLOCK * fineness) for index in labels.nonzero())
    known, rng = labels[labels > 0], np.random.default_rng(0)
    for _ in range(DRAWS):
        drawn = (rng.random((rows.max() + 1, columns.max() + 1)) < 0.5)[rows, columns]
        kept = np.bincount(known, drawn)[known] >= FEWEST * fineness**2
        yield kept & drawn, kept & ~drawn


def accuracies(kind: str, cubes: Cubes, labels: np.ndarray, fineness: int) -> np.ndarray:
    """(draws, cubes, 2) in percent: trained on the first cube, and trained on each cube itself."""
    known, found = labels[labels > 0][:, None], []
    spectra = [cube[labels > 0][:, None].astype(float) for cube in cubes.values()]
    for train, test in splits(labels, fineness):
        own = [trained(kind, pixels[train], known[train]) for pixels in spectra]
        found += [
            [(classify(pixels[test]) == known[test]).mean() for classify in (own[0], itself)]
            for pixels, itself in zip(spectra, own, strict=True)
        ]
    return 100 * np.reshape(found, (DRAWS, len(cubes), 2))


def enlargements(coarse: np.ndarray, guide: np.ndarray, models: tuple[str, ...]) -> Cubes:
    """Bicubic, a control that is blurred further, each model's result, and the first's guided."""
    plain = enlarge(coarse, SCALE)
    cubes = {"Bicubic": plain, "Blurred": gaussian_filter(plain, (SCALE / 2, SCALE / 2, 0))}
    options = [{"weights" if Path(name).is_file() else "model": name} for name in models]
    for name, how in zip(models, options, strict=True):
        cubes[name] = hsisr.upscale(coarse, SCALE, **how)
    return cubes | {"Guided": hsisr.upscale(coarse, SCALE, guide=guide, **options[0])}


def cases(folder: Path, models: tuple[str, ...]) -> Iterator[tuple[str, Cubes, np.ndarray, int]]:
    """Each case's name, its cubes with the measured one first, its labels and their fineness."""
    for path in sorted(folder.glob("*_gt.mat")):
        name, labels = path.stem.removesuffix("_gt"), hsisr.read(path).data[..., 0].astype(int)
        cube = hsisr.read(folder / f"{name}.mat").data.astype(np.float32)
        if len(labels) == SCALE * len(cube):
            cubes = enlargements(cube, hsisr.read(folder / f"{name}_guide.mat").data, models)
            repeated = cube.repeat(SCALE, 0).repeat(SCALE, 1)
            yield f"{name}, as it is", {"Measured": repeated} | cubes, labels, SCALE
            cells = labels.reshape(len(cube), SCALE, -1, SCALE)
            labels = cells.max((1, 3)) * (np.ptp(cells, (1, 3)) == 0)
        whole = tuple(slice(side // SCALE * SCALE) for side in labels.shape)
        truth = cube[whole]
        cubes = enlargements(reduce(truth, SCALE, Blur("gaussian")), made_guide(truth, 3), models)
        yield name, {"Measured": truth} | cubes, labels[whole], 1


def row(shares: np.ndarray) -> list[str]:
    """Bicubic's accuracy, the others' leads over it, and the spread of the first model's."""
    plain, leads = shares[:, 1], np.delete(shares - shares[:, 1:2], 1, 1)
    columns = [(plain.mean(0), ".1f"), *((lead, "+z.1f") for lead in leads.mean(0))]
    columns += [(leads[:, 2].std(0, ddof=1), ".1f")]
    return [" / ".join(format(number, form) for number in pair) for pair, form in columns]


def main(folder: str, *models: str) -> None:
    spectral.settings.show_progress = False
    logging.getLogger("spectral").setLevel(logging.ERROR)
    models = models or ("cssfenet", "frlgn")
    headings = ["Scene", "Classifier", "Bicubic", "Measured", "Blurred", *models, "Guided", "SD"]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for name, *case in cases(Path(folder), models):
        for kind in CLASSIFIERS:
            print("|", " | ".join([name, kind, *row(accuracies(kind, *case))]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Hard cases and real analyses at x4: python benchmarks/trust.py FOLDER [CHECK...]

FOLDER holds the validation scenes. The model is the default one, told nothing.
"""

import itertools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_dilation, distance_transform_edt
from scipy.stats import spearmanr

import hsisr
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce

SCALE = 4
HALO = 16
COMMON_BANDS = 100
HOT_SHARE, HOT_FACTOR, HOT_CLEARANCE = 0.001, 50, 3
GUIDES = {"pan": 1, "RGB": 3}

Scenes = dict[str, hsisr.Cube]
Lines = Iterator[str]


def arrays(scenes: Scenes) -> list[np.ndarray]:
    return [cube.data.astype(np.float32) for cube in scenes.values()]


def coarse(truth: np.ndarray, blur: str = "gaussian") -> np.ndarray:
    return reduce(truth, SCALE, Blur(blur))


def sharp(values: np.ndarray) -> np.ndarray:
    return hsisr.upscale(values, SCALE)


def fine(mask: np.ndarray) -> np.ndarray:
    return mask.repeat(SCALE, 0).repeat(SCALE, 1)


def mpsnr(result: np.ndarray, truth: np.ndarray, where: np.ndarray | None = None) -> float:
    shown = truth if where is None else np.where(where[..., None], truth, np.nan)
    return hsisr.metrics(result, shown, peak=float(truth.max())).mpsnr


def with_bands(values: np.ndarray, bands: int) -> np.ndarray:
    """Resampled to a band count, with a maximum of 1."""
    count = values.shape[-1]
    distance = np.abs(np.linspace(0, count - 1, bands) - np.arange(count)[:, None])
    resampled = values @ (1 - distance).clip(0).astype(np.float32)
    return resampled / resampled.max()


def summary(values: list[float]) -> str:
    return f"mean {np.mean(values):+.3f} dB, worst scene {min(values):+.3f} dB"


def noise(scenes: Scenes) -> Lines:
    for snr in (30, 100):
        result = hsisr.evaluate(list(scenes.values()), SCALE, snr=snr)
        plain, ours = np.reshape([row.scores.sam for row in result.rows], (-1, 2)).T
        yield (
            f"SNR {snr}: gain {result.gain:+.2f} dB; SAM {ours.mean():.2f} against "
            f"{plain.mean():.2f} ({ours.mean() / plain.mean() - 1:+.1%}), "
            f"worst scene {max(ours / plain) - 1:+.1%}"
        )


def targets(scenes: Scenes) -> Lines:
    """Squares of another scene's spectra. In a tiled scene, they do not shape the basis."""
    truths = arrays(scenes)
    for tiled, blur in ((False, "gaussian"), (False, "bicubic"), (True, "gaussian")):
        rng, cells = np.random.default_rng(0), []
        for side in (SCALE, 2 * SCALE, 3 * SCALE):
            angles = []
            for index, clean in [*enumerate(truths)] * 3:
                other = truths[(index + rng.integers(1, len(truths))) % len(truths)]
                spectrum = with_bands(rng.choice(other.reshape(-1, other.shape[2])), clean.shape[2])
                row, column = (rng.integers(12, size - side - 12) for size in clean.shape[:2])
                truth, spot = clean.copy(), np.s_[row : row + side, column : column + side]
                truth[spot] = spectrum * clean.mean() / spectrum.mean() * rng.uniform(0.6, 1.6)
                low = whole = coarse(truth, blur)
                if tiled:
                    whole = np.tile(coarse(clean, blur), (10, 10, 1))
                    whole[: low.shape[0], : low.shape[1]] = low
                ours = hsisr.upscale(whole, SCALE, window=(0, 0, *low.shape[:2]))
                angles.append(
                    [hsisr.metrics(r[spot], truth[spot]).sam for r in (ours, enlarge(low, SCALE))]
                )
            ours, plain = np.array(angles).T
            cells.append(
                f"{ours.mean():.2f} against {plain.mean():.2f} ({(ours > plain).sum()} worse)"
            )
        where = "tiled" if tiled else "plain"
        yield f"SAM of {len(ours)} targets of 1, 2, 3 pixels, {blur}, {where}: {'; '.join(cells)}"


def mosaic_changes(scenes: Scenes, blur: str) -> list[float]:
    truths = [with_bands(values, COMMON_BANDS) for values in arrays(scenes)]
    lows = [coarse(truth, blur) for truth in truths]
    height = max(len(low) for low in lows) + HALO
    padded = [np.pad(x, ((HALO, height - len(x)), (HALO, HALO), (0, 0)), "symmetric") for x in lows]
    joined, left, changes = sharp(np.concatenate(padded, 1)), 0, []
    for truth, low, piece in zip(truths, lows, padded, strict=True):
        part = joined[HALO * SCALE :, (left + HALO) * SCALE :][: len(truth), : truth.shape[1]]
        changes.append(mpsnr(part, truth) - mpsnr(sharp(low), truth))
        left += piece.shape[1]
    return changes


def mosaic(scenes: Scenes) -> Lines:
    for blur in ("gaussian", "bicubic"):
        yield f"Mosaic against one by one, {blur}: {summary(mosaic_changes(scenes, blur))}"


def hot(scenes: Scenes) -> Lines:
    for kind in ("input pixels", "input values in one band", "true pixels"):
        rng, changes = np.random.default_rng(0), []
        for truth in arrays(scenes):
            spoilt = truth.copy() if kind == "true pixels" else coarse(truth)
            spots = np.zeros(spoilt.shape[:2], bool)
            spots.flat[rng.choice(spots.size, max(round(HOT_SHARE * spots.size), 1))] = True
            bands = rng.integers(truth.shape[2]) if "band" in kind else slice(None)
            spoilt[spots, bands] = HOT_FACTOR * truth.max()
            if kind == "true pixels":
                spoilt, spots = (
                    coarse(spoilt),
                    reduce(spots[..., None] * 1.0, SCALE, Blur("box"))[..., 0] > 0,
                )
            away = fine(~binary_dilation(spots, np.ones((3, 3)), HOT_CLEARANCE))
            changes.append(
                mpsnr(sharp(spoilt), truth, away) - mpsnr(sharp(coarse(truth)), truth, away)
            )
        yield f"Hot {kind}, against the clean scene: {summary(changes)}"


def artefacts(scenes: Scenes) -> Lines:
    rng = np.random.default_rng(0)

    def striped(per_band: bool) -> Callable[[np.ndarray, str], np.ndarray]:
        def spoil(truth: np.ndarray, blur: str) -> np.ndarray:
            low = coarse(truth, blur)
            return low * rng.normal(1, 0.03, (low.shape[1], low.shape[2] if per_band else 1))

        return spoil

    def repeated(truth: np.ndarray, blur: str) -> np.ndarray:
        """A fifth of the pixels take a neighbour's value."""
        low = coarse(truth, blur)
        padded = np.pad(low, ((1, 0), (1, 0), (0, 0)), "edge")
        above, moved = rng.random((2, *low.shape[:2], 1))
        return np.where(moved < 0.2, np.where(above < 0.5, padded[:-1, 1:], padded[1:, :-1]), low)

    def geocorrected(truth: np.ndarray, blur: str) -> np.ndarray:
        """Each pixel takes the nearest sample of a turned grid that is a tenth coarser."""
        grid, (rows, columns) = 1.1 * np.exp(0.3j), np.indices(coarse(truth).shape[:2])
        nearest = np.round((columns + 1j * rows) / grid) * grid
        top, left = (
            np.round((at + HALO) * SCALE).astype(int) for at in (nearest.imag, nearest.real)
        )
        padded = np.pad(truth, ((HALO * SCALE,) * 2, (HALO * SCALE,) * 2, (0, 0)), "symmetric")
        taps, low = Blur(blur).taps(SCALE), np.empty((*rows.shape, truth.shape[2]))
        start = np.arange(len(taps)) - Blur(blur).reach * SCALE
        for at in np.ndindex(rows.shape):
            low[at] = taps @ (taps @ padded[np.ix_(top[at] + start, left[at] + start)])
        return low

    spoilers = {
        "Stripes of 3%, each band its own": striped(True),
        "Stripes of 3%, alike in all bands": striped(False),
        "A fifth of the pixels repeated": repeated,
        "Nearest-neighbour geocorrection": geocorrected,
    }
    for name, spoil in spoilers.items():
        for blur in ("gaussian", "bicubic"):
            pairs = [(spoil(t, blur).astype(np.float32), t) for t in arrays(scenes)]
            gains = [mpsnr(sharp(low), t) - mpsnr(enlarge(low, SCALE), t) for low, t in pairs]
            yield f"{name}, {blur}, against bicubic: {summary(gains)}"


def border(scenes: Scenes) -> Lines:
    for blur in ("gaussian", "bicubic"):
        gains = []
        for truth in arrays(scenes):
            low = coarse(truth, blur)
            row, column = np.indices(low.shape[:2])
            outside = column < 0.5 * low.shape[1] - 0.35 * row
            low[outside] = np.nan
            near = binary_dilation(fine(outside), iterations=8) & ~fine(outside)
            plain = hsisr.upscale(low, SCALE, model="bicubic")
            gains.append(mpsnr(sharp(low), truth, near) - mpsnr(plain, truth, near))
        yield f"Within 8 pixels of a slanted border, {blur}, against bicubic: {summary(gains)}"


def analysis(scenes: Scenes) -> Lines:
    cube = scenes["enmap_potsdam"]
    truth, centres = cube.data.astype(np.float32), np.array(cube.metadata.nanometres)

    def band(values: np.ndarray, nanometres: float) -> np.ndarray:
        return values[..., np.abs(centres - nanometres).argmin()]

    def ndvi(values: np.ndarray) -> np.ndarray:
        return (band(values, 840) - band(values, 665)) / (band(values, 840) + band(values, 665))

    def depth(values: np.ndarray) -> np.ndarray:
        return 1 - 2 * band(values, 1190) / (band(values, 1090) + band(values, 1290))

    land = band(truth, 840) > 500  # Over water, both ratios divide noise by noise.
    for blur in ("gaussian", "bicubic"):
        low = coarse(truth, blur)
        results = {"bicubic": enlarge(low, SCALE), "unguided": sharp(low)}
        results |= {
            name: hsisr.upscale(low, guide=made_guide(truth, n)) for name, n in GUIDES.items()
        }
        for name, index in (("NDVI", ndvi), ("Depth at 1,190 nm", depth)):
            errors = {
                k: np.abs(index(r[land]) - index(truth[land])).mean() for k, r in results.items()
            }
            yield f"{name}, mean absolute error on land, {blur}: " + ", ".join(
                f"{k} {e:.4f}" for k, e in errors.items()
            )


def made_guide(truth: np.ndarray, bands: int) -> np.ndarray:
    """Means of equal parts of the first 50 bands, or of the first half, at an SNR of 200."""
    parts = np.array_split(truth[..., : min(truth.shape[2] // 2, 50)], bands, 2)
    guide = np.dstack([part.mean(2) for part in parts])
    return guide + np.random.default_rng(1).normal(0, guide.mean((0, 1)) / 200, guide.shape)


def bad_guides(scenes: Scenes) -> Lines:
    changes: dict[str, list[list[float]]] = {}
    for truth, count in itertools.product(arrays(scenes), GUIDES.values()):
        low, guide, (rows, columns, _) = coarse(truth), made_guide(truth, count), truth.shape
        bad = np.zeros((rows, columns), bool)
        bad[rows // 4 :, columns // 3 :][: round(0.316 * rows), : round(0.316 * columns)] = True
        far = distance_transform_edt(~bad) > 4 * SCALE
        clean, unguided = (
            hsisr.upscale(low, guide=guide),
            hsisr.upscale(low, SCALE, blur="gaussian"),
        )
        faults = {"cloud": guide.max(), "shadow": 0.3 * guide, "hole": np.nan}
        faults["change"] = np.roll(guide, (rows // 2, columns // 3), (0, 1))
        for name, fault in faults.items():
            result = hsisr.upscale(low, guide=np.where(bad[..., None], fault, guide))
            parts = (unguided, bad), (unguided, ~bad & ~far), (clean, far)
            change = [mpsnr(result, truth, at) - mpsnr(other, truth, at) for other, at in parts]
            changes.setdefault(name, []).append(change)
    for name, found in changes.items():
        inside, rim, outside = map(summary, np.transpose(found).tolist())
        yield f"{name}: against unguided {inside}; its rim {rim}; elsewhere against clean {outside}"


def uncertainty(scenes: Scenes) -> Lines:
    for blur in ("gaussian", "bicubic"):
        ranks, gains = [], []
        for truth in arrays(scenes):
            low = coarse(truth, blur)
            with tempfile.TemporaryDirectory() as folder:
                files = Path(folder, "result.hdr"), Path(folder, "spread.hdr")
                hsisr.upscale(low, SCALE, files[0], uncertainty=files[1])
                result, spread = (hsisr.read(file).data for file in files)
            error = np.linalg.norm(result - truth, axis=2).ravel()
            gradient = np.sqrt(np.square(np.gradient(enlarge(low, SCALE), axis=(0, 1))).sum((0, 3)))
            ranks.append([spearmanr(guess.ravel(), error)[0] for guess in (spread, gradient)])
            gains.append(mpsnr(result, truth) - mpsnr(sharp(low), truth))
        ours, plain = np.array(ranks).T
        yield (
            f"Spearman with the error, {blur}: map {ours.mean():.3f}, gradient {plain.mean():.3f}, "
            f"map ahead on {(ours > plain).sum()} of {len(ours)}; "
            f"the ensemble adds {np.mean(gains):.2f} dB"
        )


CHECKS = (noise, targets, mosaic, hot, artefacts, border, analysis, bad_guides, uncertainty)


def main(folder: str, *chosen: str) -> None:
    scenes = {path.stem: hsisr.read(path) for path in sorted(Path(folder).glob("*.mat"))}
    for check in CHECKS:
        if not chosen or check.__name__ in chosen:
            for line in check(scenes):
                print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

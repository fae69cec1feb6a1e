"""Times hsisr beside its baselines, in one run: python benchmarks/speed.py [PART...]

The parts are files, guide, memory, commands and training. `files=WORD` takes the cases that have
the word. Files go to the temporary folder, which needs 18 GB. Linux only, for the peak memory.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from scenes import make_values
from skimage.metrics import structural_similarity
from workloads import gdal_in_memory, gdal_pansharpened, write_bytes

import hsisr
from hsisr.core.georeference import Georeference
from hsisr.formats.mat import writer as mat_writer
from hsisr.networks.cssfenet import CSSFENet
from hsisr.networks.settings import CSSFENetSettings
from hsisr.runtime.device import choose_device, fastest_precision
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, round_trip
from hsisr.training.patches import PatchSampler
from hsisr.training.preparation import fill_store
from hsisr.training.recipe import named_recipe
from hsisr.training.record import RunFolder
from hsisr.training.split import Region
from hsisr.training.store import ChipStore

HSISR = [sys.executable, "-m", "hsisr"]
GDAL = [sys.executable, str(Path(__file__).absolute().with_name("workloads.py"))]
scene = lru_cache(maxsize=1)(make_values)
Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Case:
    name: str
    side: int = 600
    bands: int = 224
    scale: int = 4
    suffix: str = ".bsq"
    model: str = "cssfenet"
    compress: bool = False
    blur: str = "auto"
    gaps: bool = False
    rounds: int = 1


CASES = [
    Case("600² × 224, ×4, ENVI BSQ", rounds=5),
    Case("1,200²", side=1200, rounds=3),
    Case("1,200², ENVI BIL, with a slanted border and dead bands", 1200, suffix=".bil", gaps=True),
    Case("1,200², ENVI BIP", side=1200, suffix=".bip"),
    Case("1,200², GeoTIFF", side=1200, suffix=".tif"),
    Case("1,200², MAT v7.3", side=1200, suffix=".mat"),
    Case("380² (a tenth of 1,200²)", side=380),
    Case("256² × 200", side=256, bands=200),
    Case("64²", side=64),
    Case("×2", scale=2),
    Case("×3", scale=3),
    Case("×6", scale=6),
    Case("×8", scale=8),
    Case("31 bands", bands=31),
    Case("100 bands", bands=100),
    Case("425 bands", bands=425),
    Case("FRLGN", model="frlgn"),
    Case("`--blur gaussian`", blur="gaussian"),
    Case("ENVI BIL", suffix=".bil"),
    Case("ENVI BIP", suffix=".bip"),
    Case("GeoTIFF", suffix=".tif"),
    Case("GeoTIFF, compressed", suffix=".tif", compress=True),
    Case("MAT v7.3", suffix=".mat"),
    Case("MAT v7.3, compressed", suffix=".mat", compress=True),
]


def clear() -> None:
    for file in Path().glob("out.*"):
        file.unlink()


def in_turn(works: list[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's median, in seconds. Taking turns, they meet the machine in the same state."""
    times = np.empty((rounds, len(works)))
    for turn in np.ndindex(times.shape):
        clear()
        start = time.perf_counter()
        works[turn[1]]()
        times[turn] = time.perf_counter() - start
    return np.median(times, 0).tolist()


def timed(work: Callable[[], object], rounds: int = 1) -> float:
    return in_turn([work], rounds)[0]


def process(*command: object, peaks: list[int] | None = None) -> None:
    """Runs a command. The peak is polled: a child's rusage would count its parent's memory too."""
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while peaks is not None and child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2]
            peaks += [int(size) for size in status.split()[:1]]
            time.sleep(0.02)
    if child.returncode:
        raise SystemExit(f"{command} failed")


def made(side: int, bands: int, suffix: str, compress: bool = False, gaps: bool = False) -> Path:
    path = Path(f"in-{side}-{bands}-{compress}-{gaps}-{suffix[1:]}{suffix}")
    if path.exists():
        return path
    values = scene(side, bands)
    if gaps:
        values, (row, column) = values.copy(), np.indices((side, side))
        values[column < 0.2 * (side - row)] = values[..., 130:136] = -32768
    mat_writer.LARGEST_CLASSIC = 0  # Whole scenes come as version 7.3.
    hsisr.write(path, values, compress=compress)
    return path


def files(word: str = "") -> Rows:
    yield [
        "Case",
        "hsisr, s",
        "Python API, s",
        "GDAL cubic, s",
        "Writing, s",
        "÷ GDAL",
        "Peak, MiB",
    ]
    for case in (case for case in CASES if word in case.name):
        source = made(case.side, case.bands, case.suffix, case.compress, case.gaps)
        output, peaks = f"out{case.suffix}", []
        size = 2 * case.bands * (case.side * case.scale) ** 2
        options = ["-s", case.scale, "-o", output, "--model", case.model, "--blur", case.blur]
        options += ["--compress"] * case.compress
        # GDAL is given the layout that suits it best, and GeoTIFF where it lacks the format.
        suffix = ".tif" if case.suffix in (".tif", ".mat") else ".bsq"
        baseline = [made(case.side, case.bands, suffix, case.compress), f"out{suffix}", case.scale]
        ours, theirs = in_turn(
            [
                partial(process, *HSISR, "upscale", source, *options, peaks=peaks),
                partial(process, *GDAL, *baseline, *["compress"] * case.compress),
            ],
            3 if size < 5e8 else case.rounds,
        )
        how = {"model": case.model, "blur": case.blur, "compress": case.compress}
        call = partial(hsisr.upscale, source, case.scale, output, **how)
        api = timed(call) if size < 6e9 else np.nan
        times = (ours, api, theirs, writing(size), ours / theirs)
        cells = [f"{seconds:.2f}".replace("nan", "") for seconds in times]
        yield [case.name, *cells, f"{max(peaks) / 1024:.0f}"]


def guide(side: str = "1000") -> Rows:
    yield [f"{int(side):,}² × 234, ×6, ENVI BSQ", "s", "÷ unguided", "Peak, MiB"]
    values, place = make_values(int(side), 234), Georeference(transform=(0, 30, 0, 0, 0, -30))
    pan = enlarge(values[..., 5:30].mean(2, np.float32, keepdims=True), 6)
    blur = round_trip(int(side), 6, Blur("gaussian"))
    for band in range(values.shape[2]):
        values[..., band] = (blur @ values[..., band] @ blur.T).round()
    hsisr.write("cube.bsq", hsisr.Cube(values, hsisr.Metadata(georeference=place)))
    fine = hsisr.Metadata(georeference=place.regridded(6))
    hsisr.write("pan.tif", hsisr.Cube(pan.astype(np.int16), fine))
    upscale = partial(process, *HSISR, "upscale", "cube.bsq", "-s", 6, "-o", "out.bsq")
    peaks: list[list[int]] = [[], [], [0]]
    works = {
        "Unguided": partial(upscale, peaks=peaks[0]),
        "With a pan band": partial(upscale, "--guide", "pan.tif", peaks=peaks[1]),
        "GDAL's pansharpening": partial(
            gdal_pansharpened, *map(Path, ("cube.bsq", "pan.tif", "out.bsq"))
        ),
    }
    times = in_turn([*works.values()], 1)
    for name, seconds, peak in zip(works, times, peaks, strict=True):
        yield [name, f"{seconds:.1f}", f"{seconds / times[0]:.2f}", str(max(peak) // 1024 or "")]


@cache
def writing(size: int) -> float:
    return timed(partial(write_bytes, Path("out.raw"), size))


def compared(name: str, ours: float, baseline: str, theirs: float) -> list[str]:
    return [name, f"{ours:.3f}", baseline, f"{theirs:.3f}", f"{ours / theirs:.3g}"]


def memory() -> Rows:
    yield ["In memory, warm", "hsisr, s", "Baseline", "Baseline, s", "Ratio"]
    values = make_values(64, 102).astype(np.float32)
    planes = np.ascontiguousarray(values.transpose(2, 0, 1))
    automatic = str(fastest_precision(choose_device("auto"))).removeprefix("torch.")
    runs = {
        f"64² × 102, ×4 ({automatic})": {},
        "The same, in float32": {"precision": "float32"},
        "The same, with FRLGN": {"model": "frlgn"},
    }
    calls = [partial(hsisr.upscale, values, 4, **how) for how in runs.values()]
    cubic, *medians = in_turn([partial(gdal_in_memory, planes, 4), *calls], 41)
    times = dict(zip(runs, medians, strict=True))
    for name, seconds in times.items():
        yield compared(name, seconds, "GDAL cubic", cubic)
    published, volume = (
        CSSFENet(CSSFENetSettings(), [4], 102).eval(),
        torch.from_numpy(planes)[None],
    )
    with torch.inference_mode():
        raw = timed(partial(published, volume, 4))
    yield compared(
        "64² × 102, ×4", next(iter(times.values())), "CSSFENet as published, float32", raw
    )

    truth = make_values(512, 128).astype(np.float32)
    result = np.roll(truth, 1, 0)
    ssim = partial(structural_similarity, truth, result, data_range=truth.max(), channel_axis=2,
                   gaussian_weights=True, use_sample_covariance=False)  # fmt: skip
    ours = timed(partial(hsisr.metrics, result, truth), 5)
    yield compared("`metrics`, 512² × 128", ours, "scikit-image's SSIM", timed(ssim))


def commands() -> Rows:
    yield ["Command", "Whole process, s", "Python API, s"]
    small, medium = made(64, 102, ".bsq"), made(512, 128, ".bsq")
    yield [
        '`python -c "import torch"`',
        f"{timed(partial(process, sys.executable, '-c', 'import torch'), 7):.2f}",
        "",
    ]
    calls = {
        "`upscale`, 64² × 102": ["upscale", small, "-s", 4, "-o", "out.bsq"],
        "`--help`": ["--help"],
        "`models`": ["models"],
        "`info`, ENVI": ["info", small],
        "`info`, GeoTIFF": ["info", made(64, 102, ".tif")],
        "`info`, MAT": ["info", made(64, 102, ".mat")],
        "`degrade`, 512² × 128": ["degrade", medium, "-s", 4, "-o", "out.bsq"],
        "`metrics`, 512² × 128": ["metrics", medium, medium],
        "`evaluate`, 512² × 128": ["evaluate", medium, "-s", 4],
        "`demo`": ["demo", "--overwrite"],
    }
    functions: dict[str, Callable[[], object]] = {
        "upscale": partial(hsisr.upscale, small, 4, "out.bsq"),
        "metrics": partial(hsisr.metrics, medium, medium),
        "evaluate": partial(hsisr.evaluate, medium, 4),
    }
    for name, arguments in calls.items():
        function = functions.get(arguments[0])
        whole = timed(partial(process, *HSISR, *arguments), 7 if "64²" in name else 3)
        yield [name, f"{whole:.2f}", f"{timed(function, 3):.2f}" if function else ""]


def training() -> Rows:
    yield ["Training, default recipe", "Step, ms", "Of which data, ms", "Share"]
    source, steps = made(512, 128, ".bsq"), 150
    for model in ("cssfenet", "frlgn"):
        process(
            *HSISR, "train", "--data", source, "--model", model, "--steps", steps, "--out", model
        )
        # The median gap between log rows leaves out the validations.
        log = RunFolder(Path(model)).load()[0].log
        step = np.median(np.diff([row[1] for row in log]) / np.diff([row[0] for row in log]))
        settings = named_recipe("default", model).training
        with closing(ChipStore()) as store:
            fill_store(store, [Region(source)], 4, settings, lambda stage, done: None)
            sampler = PatchSampler(store, settings)
            data = timed(partial(sampler.batch, 4, np.random.default_rng(0)), steps)
        yield [model, f"{1e3 * step:.0f}", f"{1e3 * data:.1f}", f"{data / step:.1%}"]


def main(*chosen: str) -> None:
    parts = {part.__name__: part for part in (files, guide, memory, commands, training)}
    print(f"{os.cpu_count()} cores, {choose_device('auto')}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, *words in (choice.split("=", 1) for choice in chosen or parts):
            rows = parts[name](*words)
            headings = next(rows)
            print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
            for row in rows:
                print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Times hsisr beside its baselines, in one run: python benchmarks/speed.py [PART...]

The parts are files, api, guide, batches, cores, memory, commands and training. `files=PATTERN`
takes the cases whose names match, and `files=PATTERN=1` gives each one round, with no warm-up.
`guide=SIDE=SCALE` sets that scene. Files go to the temporary folder, which needs 18 GB.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, closing
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from scenes import make_values
from skimage.metrics import structural_similarity
from timing import in_turn, process
from workloads import gdal_file_to_file, gdal_in_memory, gdal_pansharpened, write_bytes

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
GRID = Georeference(transform=(0, 30, 0, 0, 0, -30))


@dataclass(frozen=True)
class Case:
    name: str
    side: int = 600
    bands: int = 224
    scale: int = 4
    suffix: str = ".bsq"
    options: dict[str, str | bool] = field(default_factory=dict)
    gaps: bool = False

    @property
    def compress(self) -> bool:
        return "compress" in self.options

    @property
    def flags(self) -> list[object]:
        options = (f"--{k}" if v is True else f"--{k}={v}" for k, v in self.options.items())
        return ["-s", self.scale, "-o", f"out{self.suffix}", *options]

    @property
    def source(self) -> Path:
        return made(self.side, self.bands, self.suffix, self.compress, self.gaps)

    @property
    def baseline(self) -> tuple[Path, Path, int]:
        """GDAL is given the layout that suits it best, and GeoTIFF for the other formats."""
        suffix = ".bsq" if self.suffix in (".bsq", ".bil", ".bip") else ".tif"
        return made(self.side, self.bands, suffix, self.compress), Path(f"out{suffix}"), self.scale


CASES = [
    Case("600² × 224, ×4, ENVI BSQ"),
    Case("ENVI BIL", suffix=".bil"),
    Case("ENVI BIP", suffix=".bip"),
    Case("A slanted border and dead bands", gaps=True),
    Case("GeoTIFF", suffix=".tif"),
    Case("GeoTIFF, compressed", suffix=".tif", options={"compress": True}),
    Case("COG", suffix=".tif", options={"cog": True}),
    Case("MAT v7.3", suffix=".mat"),
    Case("MAT v7.3, compressed", suffix=".mat", options={"compress": True}),
    Case("NetCDF", suffix=".nc"),
    Case("`--blur gaussian`", options={"blur": "gaussian"}),
    Case("FRLGN", options={"model": "frlgn"}),
    *(Case(f"×{scale}", scale=scale) for scale in (2, 3, 6, 8)),
    *(Case(f"{bands} bands", bands=bands) for bands in (31, 100, 425)),
    Case("64²", side=64),
    Case("380² (a tenth of the next)", side=380),
    Case("1,200²", side=1200),
]


def timed(work: Callable[[], object], rounds: int = 1) -> float:
    return in_turn([work], rounds)[0].seconds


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


def against(
    name: str, ours: Callable[[], object], theirs: Callable[[], object], size: int, rounds: str
) -> list[str]:
    """A row under `HEADINGS`. `size` is the output's, in bytes."""
    works = [ours, theirs, partial(write_bytes, Path("out"), size)]
    own, other, floor = in_turn(works, int(rounds))
    times = [f"{cost.seconds:.1f} ({cost.cpu:.1f})" for cost in (own, other)]
    rest = [f"{own.seconds / other.seconds:.2f}", f"{floor.seconds:.1f}", f"{own.peak:.0f}"]
    return [name, *times, *(cell.replace("nan", "") for cell in rest)]


HEADINGS = ["hsisr, s (CPU s)", "GDAL, s (CPU s)", "÷ GDAL", "Writing alone, s", "Peak, MiB"]


def files(pattern: str = "", rounds: str = "3") -> Rows:
    yield ["The command", *HEADINGS]
    for case in (case for case in CASES if re.search(pattern, case.name)):
        yield against(
            case.name,
            partial(process, *HSISR, "upscale", case.source, *case.flags),
            partial(process, *GDAL, *case.baseline, *["compress"] * case.compress),
            2 * case.bands * (case.side * case.scale) ** 2,
            rounds,
        )


def api(pattern: str = "", rounds: str = "3") -> Rows:
    yield ["`hsisr.upscale`, warm", *HEADINGS]
    for case in (case for case in CASES if re.search(pattern, case.name)):
        yield against(
            case.name,
            partial(hsisr.upscale, case.source, case.scale, f"out{case.suffix}", **case.options),
            partial(gdal_file_to_file, *case.baseline, case.compress),
            2 * case.bands * (case.side * case.scale) ** 2,
            rounds,
        )


def guide(side: str = "600", scale: str = "4", rounds: str = "3") -> Rows:
    yield [f"{int(side):,}² × 234, ×{scale}", "s (CPU s)", "÷ unguided", "÷ cubic", "Peak, MiB"]
    values = make_values(int(side), 234)
    pan = enlarge(values[..., 5:30].mean(2, np.float32, keepdims=True), int(scale))
    blur = round_trip(int(side), int(scale), Blur("gaussian"))
    for band in range(values.shape[2]):
        values[..., band] = (blur @ values[..., band] @ blur.T).round()
    hsisr.write("cube.bsq", hsisr.Cube(values, hsisr.Metadata(georeference=GRID)), overwrite=True)
    fine = hsisr.Metadata(georeference=GRID.regridded(int(scale)))
    hsisr.write("pan.tif", hsisr.Cube(pan.astype(np.int16), fine), overwrite=True)
    upscale = partial(process, *HSISR, "upscale", "cube.bsq", "-s", scale, "-o", "out.bsq")
    works = {
        "Unguided": upscale,
        "With a pan band": partial(upscale, "--guide", "pan.tif"),
        "GDAL's cubic": partial(process, *GDAL, "cube.bsq", "out.bsq", scale),
        "GDAL's pansharpening": partial(
            gdal_pansharpened, *map(Path, ("cube.bsq", "pan.tif", "out.bsq"))
        ),
    }
    costs = in_turn([*works.values()], int(rounds))
    for name, cost in zip(works, costs, strict=True):
        ratios = [f"{cost.seconds / other.seconds:.2f}" for other in costs[::2]]
        peak = f"{cost.peak:.0f}".replace("nan", "")
        yield [name, f"{cost.seconds:.1f} ({cost.cpu:.1f})", *ratios, peak]


def batches(rounds: str = "3") -> Rows:
    yield ["One command, ×4", *HEADINGS]
    folders = {"200 cubes of 64² × 31": [], "`--mosaic`, four tiles of 300² × 224": ["--mosaic"]}
    for (name, flags), (side, bands, count) in zip(
        folders.items(), [(64, 31, 200), (300, 224, 4)], strict=True
    ):
        across, paths = int(np.ceil(count**0.5)), [f"{side}-{i}.bsq" for i in range(count)]
        for index, path in enumerate(paths):
            row, column = (side * place for place in divmod(index, across))
            values = scene(side * across, bands)[row : row + side, column : column + side]
            place = Georeference(transform=(30 * column, 30, 0, -30 * row, 0, -30))
            hsisr.write(path, hsisr.Cube(values, hsisr.Metadata(georeference=place)))
        yield against(
            name,
            partial(process, *HSISR, "upscale", *paths, "-s", 4, "-o", "out/", *flags),
            partial(process, *GDAL, ",".join(paths), "out.bsq", 4),
            2 * count * bands * (side * 4) ** 2,
            rounds,
        )


def cores(rounds: str = "3") -> Rows:
    """The serial share follows from the speed-up, by Amdahl's law."""
    yield [
        "600² × 224, ×4",
        "One core, s",
        "Two, s",
        "Speed-up",
        "Serial share",
        "Two, one busy, s",
    ]
    first, second = sorted(os.sched_getaffinity(0))[:2]
    command = [*HSISR, "upscale", CASES[0].source, *CASES[0].flags]
    one = partial(process, "env", "OMP_NUM_THREADS=1", "taskset", "-c", first, *command)
    two = partial(
        process, "env", "OMP_NUM_THREADS=2", "taskset", "-c", f"{first},{second}", *command
    )

    def disturbed() -> None:
        spinning = ["taskset", "-c", str(first), sys.executable, "-c", "while True: pass"]
        with subprocess.Popen(spinning) as busy:
            try:
                two()
            finally:
                busy.kill()

    alone, both, beside = (cost.seconds for cost in in_turn([one, two, disturbed], int(rounds)))
    shares = f"{alone / both:.2f}", f"{2 * both / alone - 1:.0%}"
    yield ["ENVI BSQ", f"{alone:.1f}", f"{both:.1f}", *shares, f"{beside:.1f}"]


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
    costs = in_turn([partial(gdal_in_memory, planes, 4), *calls], 41)
    cubic, *medians = (cost.seconds for cost in costs)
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
        "`metrics`, folders of 50 cubes of 64² × 102": ["metrics", "many", "many"],
        "`evaluate`, 512² × 128": ["evaluate", medium, "-s", 4],
        "`demo`": ["demo", "--overwrite"],
    }
    Path("many").mkdir()
    for index in range(50):
        hsisr.write(f"many/{index}.bsq", np.roll(scene(64, 102), index, 0))
    functions: dict[str, Callable[..., object]] = {
        "upscale": lambda source, *_: hsisr.upscale(source, 4, "out.bsq"),
        "degrade": lambda source, *_: hsisr.degrade(source, 4, "out.bsq"),
        "metrics": hsisr.metrics,
        "evaluate": lambda source, *_: hsisr.evaluate(source, 4),
    }
    for name, arguments in calls.items():
        function = functions.get(arguments[0])
        whole = timed(partial(process, *HSISR, *arguments), 3)
        warm = f"{timed(partial(function, *arguments[1:]), 3):.2f}" if function else ""
        yield [name, f"{whole:.2f}", warm]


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
    every = files, api, guide, batches, cores, memory, commands, training
    parts = {part.__name__: part for part in every}
    print(f"{os.cpu_count()} cores, {choose_device('auto')}, torch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, *words in (choice.split("=") for choice in chosen or parts):
            rows = parts[name](*words)
            headings = next(rows)
            print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
            for row in rows:
                print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Times products at full size, on stand-ins: python -m benchmarks.products [PART...]

The parts are reading, upscaling, neon and prisma. Files go to the temporary folder, which needs
26 GB for the last. Linux only, for the peak memory.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import chdir
from functools import partial
from pathlib import Path

import h5py
import numpy as np

import hsisr
from benchmarks.scenes import make_values
from benchmarks.timing import in_turn, process
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce
from tests import standins


def _prisma(values: np.ndarray, pan: np.ndarray | None = None) -> Path:
    """With a matrix of defects, as every real product has."""
    return standins.prisma(values, pan=pan, defects=np.zeros(values.shape, bool))


READ = {
    "EnMAP": (standins.enmap, "int16", 224, "bip"),
    "DESIS": (standins.desis, "int16", 235, "bip"),
    "PRISMA": (_prisma, "uint16", 234, "bil"),
    "EMIT": (standins.emit, "float32", 285, "bip"),
    "NEON": (standins.neon, "int16", 426, "bip"),
    "Tanager": (standins.tanager, "float32", 426, "bsq"),
    "AVIRIS": (standins.aviris, "float32", 284, "bsq"),
    "PACE": (standins.pace, "int16", 172, "bip"),
    "Hyperion": (standins.hyperion, "int16", 242, "bsq"),
}
NEON_CHUNK = (424, 27, 14)


def _beside_envi(
    names: Sequence[str], side: int, work: Callable[[Path], object], rounds: int
) -> None:
    """The CPU seconds of a work on each product, and on the same values as ENVI in its order."""
    standins.COMPRESSED, scene = False, make_values(side, 60).clip(1)
    for name in names or READ:
        make, dtype, bands, interleave = READ[name]
        values = scene.take(np.arange(bands) * 60 // bands, 2).astype(dtype)
        paths = make(values), Path(f"{interleave}.{interleave}")
        hsisr.write(paths[1], values, overwrite=True)
        own, envi = (cost.cpu for cost in in_turn([partial(work, path) for path in paths], rounds))
        print(f"{name}: {own:.2f} s, ENVI {envi:.2f} s, ratio {own / envi:.2f}", flush=True)
        shutil.rmtree(paths[0].parent)


def _command(*arguments: object) -> float:
    return process(sys.executable, "-m", "hsisr", "upscale", *arguments, "-o", "out.tif")


def reading(*names: str) -> None:
    _beside_envi(names, 900, hsisr.read, 5)


def upscaling(*names: str) -> None:
    _beside_envi(names, 300, partial(_command, "-s", 4), 1)


def upscale(label: str, *arguments: object) -> None:
    ((seconds, cpu, peak),) = in_turn([partial(_command, *arguments)], 1)
    print(f"{label}: {seconds:.1f} s, {cpu:.1f} CPU s, {peak:.0f} MiB", flush=True)


def _flight_line(repeats: int) -> Path:
    """A compressed line of 1,000 columns and 426 bands, which repeats one row of chunks."""
    rows = NEON_CHUNK[0]
    values = np.tile(make_values(rows, 426), (1, 3, 1))[:, :1000]
    main = standins.neon(values[:2, :2])
    with h5py.File(main, "r+") as file:
        attrs = dict(file.pop(name := "SJER/Reflectance/Reflectance_Data").attrs)
        shape = (rows * repeats, *values.shape[1:])
        data = file.create_dataset(name, shape, "i2", chunks=NEON_CHUNK, compression=1)
        data.attrs.update(attrs)
        data[:rows] = values
        for box in data.iter_chunks(np.s_[:rows, :, :]):
            _, chunk = data.id.read_direct_chunk(corner := tuple(part.start for part in box))
            for repeat in range(1, repeats):
                data.id.write_direct_chunk((rows * repeat, *corner[1:]), chunk)
    return main


def neon() -> None:
    for repeats, sides in ((4, [200]), (15, [100, 200, 400, 800])):
        main = _flight_line(repeats)
        size = repeats * NEON_CHUNK[0] * 1000 * 426 * 2 / 1e9
        label = f"NEON, {size:.1f} GB ({main.stat().st_size / 1e9:.1f} GB compressed)"
        for side in sides:
            corners = (*standins.GRID @ (100, 500 + side), *standins.GRID @ (100 + side, 500))
            upscale(f"{label}, {side}²", main, "-s", 2, "--bbox", ",".join(map(str, corners)))
        shutil.rmtree(main.parent)


def prisma(side: str = "1200") -> None:
    truth = make_values(1200, 234).clip(1)
    tiled = partial(np.tile, reps=(int(side) // 200, int(side) // 200, 1))
    coarse = tiled(reduce(truth, 6, Blur("gaussian")).astype("uint16"))
    pan = tiled(truth[..., 5:30].mean(2, keepdims=True).astype("uint16"))[..., 0]
    main = _prisma(coarse, pan)
    del truth, coarse, pan
    upscale(f"PRISMA L2D, {side}² × 234, with its pan band", main, "--guide", "pan")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, upscaling, neon, prisma)}
    for name, *words in (choice.split("=") for choice in sys.argv[1:] or parts):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            parts[name](*words)

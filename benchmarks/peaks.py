"""The command's peak memory where it is likely to be highest: python -m benchmarks.peaks

Files go to the temporary folder, which needs 6 GB. Linux only.
"""

import sys
import tempfile
from contextlib import chdir
from dataclasses import dataclass

import numpy as np

import hsisr
from benchmarks.scenes import make_values
from benchmarks.timing import process
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce

PERIOD = 40


@dataclass(frozen=True)
class Case:
    side: int
    bands: int
    dtype: str
    scale: int
    guide_bands: int = 0
    options: str = "-o out.tif"
    copies: int = 1


CASES = [
    Case(480, 224, "int16", 3, 10),
    Case(360, 426, "float32", 4, 3),
    Case(400, 224, "float64", 4, 1),
    Case(720, 31, "int16", 4, 3),
    Case(160, 224, "int16", 16, 3),
    Case(400, 60, "int16", 16, 3, "-o out.tif --window 0,0,160,160"),
    Case(480, 426, "float32", 4, options="-o out.tif --blur gaussian"),
    Case(240, 224, "float32", 2, options="-o out.mat --compress"),
    Case(120, 224, "float64", 2, options="-o out/ --format mat --blur gaussian", copies=5),
]


def peak(case: Case) -> float:
    truth, repeats = make_values(PERIOD * case.scale, case.bands).clip(1), case.side // PERIOD
    coarse = reduce(truth, case.scale, Blur("gaussian")).astype(case.dtype)
    arguments = [f"{index}.bsq" for index in range(case.copies)]
    for path in arguments:
        hsisr.write(path, np.tile(coarse, (repeats, repeats, 1)))
    if case.guide_bands:
        guide = np.dstack([part.mean(2) for part in np.array_split(truth, case.guide_bands, 2)])
        hsisr.write("guide.tif", np.tile(guide.astype("uint16"), (repeats, repeats, 1)))
        arguments += ["--guide", "guide.tif"]
    command = [sys.executable, "-m", "hsisr", "upscale", "-s", case.scale]
    return process(*command, *arguments, *case.options.split())


if __name__ == "__main__":
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print(f"{case}: {peak(case):.0f} MiB", flush=True)

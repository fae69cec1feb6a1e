"""Times calls and whole processes in turns. Linux only, for the peak memory."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """The CPU seconds of this process and its children, the system's included."""
    peak: float
    """In MiB, of a work that returns it; otherwise NaN."""


def _clocks() -> np.ndarray:
    children = os.times()[2:4]
    return np.array([time.perf_counter(), time.process_time() + sum(children)])


def in_turn(works: Sequence[Callable[[], object]], rounds: int) -> list[Cost]:
    """Each one's median times. Taking turns, they meet the machine in the same state.

    Several rounds follow a warm-up. Files and folders named `out` are removed before each turn.
    """
    warm_ups = int(rounds > 1)
    costs = np.empty((warm_ups + rounds, len(works), 3))
    for turn in np.ndindex(costs.shape[:2]):
        for path in Path().glob("out*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        start = _clocks()
        peak = works[turn[1]]()
        costs[turn] = *(_clocks() - start), peak if isinstance(peak, float) else np.nan
    return [
        Cost(*np.median(own[warm_ups:, :2], 0), own[:, 2].max()) for own in costs.swapaxes(0, 1)
    ]


def process(*command: object) -> float:
    """Run a command, and return its peak memory in MiB.

    That is polled: a child's rusage would count its parent's memory too.
    """
    quiet, peak = subprocess.DEVNULL, 0
    with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text().partition("VmHWM:")[2]
            peak = max([peak, *map(int, status.split()[:1])])
            time.sleep(0.02)
    if child.returncode:
        raise SystemExit(f"{command} failed")
    return peak / 1024

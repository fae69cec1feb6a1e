"""Times a large scene on a CUDA GPU: python benchmarks/gpu.py [SIDE [WORD]]

It takes the cases that have the word. The temporary folder needs 12 GB. It needs no rasterio.
"""

import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

import torch
from scenes import make_values
from torch.profiler import ProfilerActivity, profile

import hsisr

CASES = {
    "×4": {"scale": 4},
    "×4, FRLGN": {"scale": 4, "model": "frlgn"},
    "×4, `--blur gaussian`": {"scale": 4, "blur": "gaussian"},
    "×2": {"scale": 2},
}


def measured(how: dict) -> tuple[float, Counter]:
    """The seconds of a call from file to file, and those of each kernel and copy on the GPU."""
    with profile(activities=[ProfilerActivity.CUDA]) as recorded:
        start = time.perf_counter()
        hsisr.upscale("in.bsq", output="out.bsq", device="cuda", overwrite=True, **how)
        seconds = time.perf_counter() - start
    Path("out.bsq").unlink()
    return seconds, Counter(
        {e.key: e.self_device_time_total / 1e6 for e in recorded.key_averages()}
    )


def main(side: str = "1200", word: str = "") -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print(f"| {int(side):,}² × 224, ENVI BSQ | Call, s | Computing, s | Copies, s | GPU, MiB |")
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        hsisr.write("in.bsq", make_values(int(side), 224))
        for name in (name for name in CASES if word in name):
            hsisr.upscale("in.bsq", window=(0, 0, 100, int(side)), device="cuda", **CASES[name])
            torch.cuda.reset_peak_memory_stats()
            seconds, kernels = measured(CASES[name])
            copies = sum(time for key, time in kernels.items() if "HtoD" in key or "DtoH" in key)
            cells = f"{seconds:.2f} | {kernels.total() - copies:.2f} | {copies:.2f}"
            print(f"| {name} | {cells} | {torch.cuda.max_memory_allocated() >> 20} |", flush=True)
            for key, time_taken in kernels.most_common(12):
                print(f"{time_taken:.3f} {key[:200]}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])

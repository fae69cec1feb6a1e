"""Which device computes, in what precision, and on how many threads."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from hsisr.errors import HsisrError, UsageError

MOST_WORKERS = 4

Each = Callable[[Callable[[Any], None], Iterable[Any]], None]


def choose_device(name: str) -> torch.device:
    """Under torchrun, each rank takes a GPU of its own."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,3})?", name):
        raise UsageError(f"'{name}' is not a device; choose auto, cpu, cuda, cuda:N or mps.")
    gpus = 0 if name in ("cpu", "mps") else torch.cuda.device_count()
    if name == "cpu" or (name == "auto" and not gpus):
        return torch.device("cpu")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise HsisrError("No Apple GPU is available to torch; use --device cpu.")
        return torch.device("mps")
    if not gpus:
        raise HsisrError("No CUDA GPU is available to torch; use --device cpu.")
    index = int(name.partition(":")[2] or int(os.environ.get("LOCAL_RANK", 0)) % gpus)
    if index >= gpus:
        raise HsisrError(f"There is no GPU {index}; choose from cuda:0 to cuda:{gpus - 1}.")
    return torch.device("cuda", index)


def fastest_precision(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has instructions for it; emulated, it is slower."""
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return torch.bfloat16 if generation >= 8 else torch.half if generation == 7 else torch.float
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    # The second test heeds ONEDNN_MAX_CPU_ISA, and builds without oneDNN.
    usable = native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if usable else torch.float


@contextmanager
def workers() -> Iterator[Each]:
    """Gives a function that runs a task on each of some items, and raises the first failure.

    Whole tasks on separate cores beat torch's splitting of each small operation, and one task's
    writing overlaps another's computing.
    """
    threads = torch.get_num_threads()
    count = min(threads, MOST_WORKERS)
    pool = ThreadPoolExecutor(count, initializer=_share_threads, initargs=(threads // count,))

    def each(task: Callable[[Any], None], items: Iterable[Any]) -> None:
        items, task = list(items), torch.inference_mode()(task)
        list((pool.map if len(items) > 1 and count > 1 else map)(task, items))

    try:
        yield each
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _share_threads(threads: int) -> None:
    torch.get_num_threads()  # A thread's first call sets its default, which would undo the next.
    torch.set_num_threads(threads)

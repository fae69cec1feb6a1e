"""Which device computes, and in what precision."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from hsisr.core.errors import HsisrError, HsisrWarning, UsageError
from hsisr.runtime.launch import place


@cache
def _fault(device: torch.device) -> str | None:
    """Why a GPU cannot compute, or None if it can.

    torch counts GPUs without starting them, so an old driver or an unsupported card shows only at
    the first kernel.
    """
    try:
        ones = torch.ones(1, 1, 3, 3, device=device)
        torch.nn.functional.conv2d(ones, ones).add(1).item()
    except Exception as error:
        return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    return None


def choose_device(name: str) -> torch.device:
    """The device that a name stands for. Under torchrun, each rank takes a GPU of its own."""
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
    index = int(name.partition(":")[2] or place().local_rank % gpus)
    if index >= gpus:
        raise HsisrError(f"There is no GPU {index}; choose from cuda:0 to cuda:{gpus - 1}.")
    device = torch.device("cuda", index)
    if not (fault := _fault(device)):
        return device
    if name != "auto":
        raise HsisrError(f"The GPU cannot be used ({fault}); use --device cpu.")
    warnings.warn(f"The GPU cannot be used ({fault}), so the CPU computes.", HsisrWarning, 1)
    return torch.device("cpu")


def fastest_precision(device: torch.device) -> torch.dtype:
    """Half precision where the hardware has instructions for it; emulated, it is slower."""
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return torch.bfloat16 if generation >= 8 else torch.half if generation == 7 else torch.float
    if device.type != "cpu":
        return torch.float
    try:  # torch has no public way to ask. The second test heeds ONEDNN_MAX_CPU_ISA.
        fast = (
            torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    except (AttributeError, RuntimeError, TypeError):
        fast = False
    return torch.bfloat16 if fast else torch.float


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error means that an allocation failed. Only CUDA's has a type of its own."""
    words = "out of memory|allocate memory|not enough memory|bad_alloc|ALLOC_FAILED"
    described = isinstance(error, RuntimeError) and re.search(words, str(error))
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or bool(described)


def _precision_owners() -> tuple[Any, ...]:
    """The backends whose `fp32_precision` lets torch compute float32 in TF32 or bfloat16."""
    backends: Any = torch.backends
    return backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv


_lock = threading.Lock()
_callers = 0
_saved: list[Any] = []


@contextmanager
def full_float32() -> Iterator[None]:
    """Make float32 mean float32, until the last of any concurrent callers has left."""
    global _callers, _saved
    owners = _precision_owners()
    with _lock:
        if not _callers:
            _saved = [owner.fp32_precision for owner in owners]
            for owner in owners:
                owner.fp32_precision = "ieee"
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                for owner, value in zip(owners, _saved, strict=True):
                    owner.fp32_precision = value

"""Which device computes, and in what precision."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hsisr.core.errors import HsisrError, UsageError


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
def exact() -> Iterator[None]:
    """No gradients, and none of the caller's autocasting: the precision is chosen here."""
    with (
        torch.inference_mode(),
        torch.autocast("cpu", enabled=False),
        torch.autocast("cuda", enabled=False),
    ):
        yield

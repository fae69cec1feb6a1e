import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import hsisr
from hsisr.formats.base import MemorySink
from hsisr.model.module import Model
from hsisr.networks import layers
from hsisr.runtime import device, plan
from tests.support import scene

FULL = [torch.OutOfMemoryError, MemoryError, lambda: RuntimeError("MPS backend out of memory")]
STEPS = {
    "prepare": lambda stored, *_: stored.shape[1] > 100,
    "detail": lambda coarse, given, window, *_: window.rows > 50,
    "render": lambda synthesis, window, *_: window.rows > 30,
}
"""When each step of the model is too large for a small device."""


def cramp(monkeypatch, step, too_large, error):
    """Returns the list to which each failure is added."""
    real, failures = getattr(Model, step), []

    def limited(self, *arguments):
        if too_large(*arguments):
            failures.append(step)
            raise error()
        return real(self, *arguments)

    monkeypatch.setattr(Model, step, limited)
    return failures


@pytest.mark.parametrize(("step", "error"), [*zip(STEPS, FULL, strict=True)])
def test_the_work_shrinks_wherever_the_memory_runs_out(monkeypatch, step, error):
    values = scene(150, 8, 4)
    whole = hsisr.upscale(values, 2, precision="float32")
    failures = cramp(monkeypatch, step, STEPS[step], error)
    np.testing.assert_allclose(hsisr.upscale(values, 2, precision="float32"), whole, atol=0.2)
    assert failures


@pytest.mark.parametrize("step", [*STEPS, "statistics_of"])
def test_a_device_too_full_for_anything_is_a_clear_error(monkeypatch, step):
    cramp(monkeypatch, step, lambda *_: True, torch.OutOfMemoryError)
    with pytest.raises(hsisr.HsisrError, match="too little free memory"):
        hsisr.upscale(scene(), 2)


def test_a_block_that_could_not_be_written_is_never_passed_over(monkeypatch):
    write, calls = MemorySink.write, iter(range(999))

    def failing(*arguments):
        if next(calls) == 1:
            raise MemoryError
        write(*arguments)

    monkeypatch.setattr(MemorySink, "write", failing)
    monkeypatch.setattr(plan, "STRIP_ROWS", (8, 8))
    with pytest.raises(hsisr.HsisrError, match="memory to write"):
        hsisr.upscale(scene(80, 8, 3), 2, model="bicubic")


def test_float32_is_exact_whatever_the_caller_has_set(monkeypatch):
    seen, owner = set(), torch.backends.cudnn.conv
    cramp(monkeypatch, "detail", lambda *_: seen.add(owner.fp32_precision), None)
    before = owner.fp32_precision
    hsisr.upscale(scene(), 2, precision="float32")
    assert (before, seen, owner.fp32_precision) == ("tf32", {"ieee"}, "tf32")


def test_each_rank_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(device, "_fault", lambda gpu: None)
    torchrun = {"TORCHELASTIC_RUN_ID": "none", "RANK": "6", "WORLD_SIZE": "8", "LOCAL_RANK": "2"}
    for name, value in torchrun.items():
        monkeypatch.setenv(name, value)
    assert str(device.choose_device("auto")) == "cuda:2"
    assert str(device.choose_device("cuda:0")) == "cuda:0"
    with pytest.raises(hsisr.HsisrError, match="no GPU 7"):
        device.choose_device("cuda:7")


def test_without_bf16_instructions_the_cpu_uses_float32():
    code = "from hsisr.runtime.device import *; print(fastest_precision(torch.device('cpu')))"
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=capped).strip()
        == b"torch.float32"
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU works")
def test_a_gpu_that_is_visible_but_unusable_is_passed_over(cli, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    np.save("a.npy", scene())
    done = cli("upscale", "a.npy", "--scale", 2)
    assert (done.code, done.err.count("so the CPU computes")) == (0, 1)
    cli("upscale", "a.npy", "--scale", 3, "--device", "cuda").refused(1, "use --device cpu")


@pytest.mark.parametrize("operator", [None, lambda x, *_: x + 1])
def test_private_operators_may_be_absent_or_changed(monkeypatch, operator):
    expected = hsisr.upscale(scene(), 2, precision="float32")
    monkeypatch.setattr(torch.ops.mkldnn, "_convolution_pointwise", operator)
    monkeypatch.setattr(layers, "_fusion_works", layers._fusion_works.__wrapped__)
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    np.testing.assert_allclose(hsisr.upscale(scene(), 2), expected, rtol=1e-4)

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import hsisr
from hsisr.runtime import device, inference
from tests.support import scene


def cramped(monkeypatch, most_rows):
    """A device that has memory only for small tiles. Returns the sizes that were tried."""
    predict, tried = inference.Inference._predict, []

    def limited(self, images, ensemble):
        tried.append(images.shape[2])
        if images.shape[2] > most_rows:
            raise torch.OutOfMemoryError
        return predict(self, images, ensemble)

    monkeypatch.setattr(inference.Inference, "_predict", limited)
    return tried


def test_tiles_shrink_when_the_device_is_full(monkeypatch):
    values = scene(90, 8, 4)
    whole = hsisr.upscale(values, 2, precision="float32")
    tried = cramped(monkeypatch, 50)
    np.testing.assert_allclose(hsisr.upscale(values, 2, precision="float32"), whole, atol=0.2)
    assert tried[0] == 90


def test_a_device_too_full_for_any_tile_is_a_clear_error(monkeypatch):
    cramped(monkeypatch, 0)
    with pytest.raises(hsisr.HsisrError, match="too little free memory"):
        hsisr.upscale(scene(), 2)


def test_each_rank_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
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

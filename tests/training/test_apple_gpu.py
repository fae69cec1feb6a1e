"""Training with `--device mps`, on a stand-in."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from hsisr.model.module import Model
from hsisr.runtime import threads
from hsisr.training import loop
from tests.support import scene
from tests.training.apple_gpu import AppleGpu, on_gpu

TINY = """[network]
width = 8
{} = 1
[training]
start = "nothing"
patch = 6
batch = 2
validations = 1
"""
DEPTHS = {"cssfenet": "modules", "frlgn": "iterations"}


@pytest.fixture
def apple_gpu(monkeypatch):
    pools = threads._Pools(1)
    pools.workers.submit(AppleGpu().__enter__).result()
    monkeypatch.setattr(threads, "_apple_pools", lambda process: pools)
    monkeypatch.setattr(torch.backends.mps, "is_available", cache(lambda: True))
    yield AppleGpu()
    pools.workers.submit(AppleGpu().__exit__, None, None, None).result()
    pools.workers.shutdown()


@pytest.mark.parametrize(
    ("model", "recipe"), [("cssfenet", "default"), ("frlgn", "default"), ("cssfenet", "paper")]
)
def test_only_the_network_goes_to_the_gpu_and_it_learns_as_on_the_cpu(
    cli, monkeypatch, apple_gpu, model, recipe
):
    np.save("a.npy", scene(64, 48, 6))
    Path("tiny.toml").write_text(TINY.format(DEPTHS[model]))
    train = ["train", "--data", "a.npy", "--config", "tiny.toml", "--scale", 2, "--steps", 2]
    train += ["--model", model, "--recipe", recipe]
    with monkeypatch.context() as patch:
        patch.setattr(loop, "fastest_precision", lambda device: torch.float)
        assert cli(*train, "--out", "here", "--device", "cpu").code == 0

    places, synthesis = set(), Model.synthesis

    def watched(self, coarse, detail):
        places.add((self.device.type, on_gpu(coarse.spectra), on_gpu(detail.values)))
        return synthesis(self, coarse, detail)

    monkeypatch.setattr(Model, "synthesis", watched)
    with apple_gpu:
        assert cli(*train, "--out", "there", "--device", "mps").code == 0
    assert places == {("mps", False, False)}
    torch.testing.assert_close(
        *(load_file(f"{x}/checkpoint.safetensors") for x in ("here", "there"))
    )

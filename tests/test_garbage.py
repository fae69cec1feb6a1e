"""Arrays are freed at once. The command seldom collects garbage, so cycles would pile them up."""

import gc

import numpy as np
import pytest
import torch

import hsisr
from tests.support import scene

TRUTH = scene(96, 96, 12, "int16")


WORKS = {
    "upscale": lambda cli: hsisr.upscale("coarse.tif", 4, "a.tif", overwrite=True),
    "guide": lambda cli: hsisr.upscale("coarse.tif", 4, guide=TRUTH[..., :3], ensemble=True),
    "evaluate": lambda cli: hsisr.evaluate("truth.tif", 4, degrade="box", blur="box"),
    "train": lambda cli: cli("train", "--data", "truth.tif", "--steps", 2),
}


@pytest.mark.parametrize("work", WORKS)
def test_no_image_waits_for_the_garbage_collector(cli, work):
    hsisr.write("truth.tif", TRUTH)
    hsisr.degrade(TRUTH, 4, "coarse.tif", blur="gaussian")
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        assert getattr(WORKS[work](cli), "code", 0) == 0
        gc.collect()
        held = gc.get_referents(*gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    arrays = [x for x in held if type(x) in (torch.Tensor, np.ndarray)]
    assert [x.shape for x in arrays if x.ndim > 2] == []

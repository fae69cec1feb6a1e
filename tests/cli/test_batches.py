"""Small cubes of one command, side by side."""

import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import hsisr
from hsisr.cli import upscale
from hsisr.formats.base import ignoring
from hsisr.model.module import Model
from hsisr.runtime import batch
from tests.support import scene


@pytest.fixture(autouse=True)
def _four_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def written(*names, side=16):
    for seed, name in enumerate(names):
        hsisr.write(name, scene(side, side, 6, "float32", seed=seed))
    return names


@pytest.mark.parametrize("suffix", [".bsq", ".tif", ".mat", ".nc"])
def test_small_cubes_run_at_once_and_give_what_each_gives_alone(cli, monkeypatch, suffix):
    names = written(*(f"{name}{suffix}" for name in "ihgfedcba"))
    alone = [hsisr.upscale(name, 2).data for name in names]
    meeting, real = threading.Barrier(4, timeout=60), hsisr.upscale

    def once_four_have_begun(path, *arguments, **how):
        if path.name != names[0]:
            meeting.wait()
        return real(path, *arguments, **how)

    monkeypatch.setattr(hsisr, "upscale", once_four_have_begun)
    done = cli("upscale", *names, "-s", 2, "-o", "out/", "--json")
    assert (done.code, done.err) == (0, "")
    assert tuple(record["input"] for record in done.json) == names
    for record, expected in zip(done.json, alone, strict=True):
        np.testing.assert_allclose(hsisr.read(record["output"]).data, expected, rtol=1e-3)


def test_a_large_cube_has_every_core_and_small_ones_share_them(cli, monkeypatch):
    written("a.bsq", "b.bsq", "c.bsq", "e.bsq")
    written("d.bsq", side=32)
    monkeypatch.setattr(batch, "SMALL_VALUES", 20_000)
    cores, real = {}, hsisr.upscale

    def watched(path, *arguments, **how):
        cores[path.stem] = torch.get_num_threads()
        return real(path, *arguments, **how)

    monkeypatch.setattr(hsisr, "upscale", watched)
    assert cli("upscale", *(f"{name}.bsq" for name in "abcde"), "-s", 2, "-o", "out/").code == 0
    assert cores == {"a": 4, "b": 2, "c": 2, "d": 4, "e": 4}


def test_an_interrupt_stops_the_cubes_in_hand_and_leaves_only_whole_files(cli, monkeypatch):
    names = written("a.tif", "b.tif") + written(*(f"{name}.tif" for name in "cdefgh"), side=128)
    tiles, real = [], Model.detail

    def slow(model, *arguments):
        tiles.append(time.sleep(0.05))
        return real(model, *arguments)

    def interrupt(done, as_json):
        if done.path.name == "b_x2.tif":
            raise KeyboardInterrupt
        return {}

    monkeypatch.setattr(Model, "detail", slow)
    monkeypatch.setattr(upscale, "_announce", interrupt)
    assert cli("upscale", *names, "-s", 2, "--tile", 8, "-o", "out/").code == 130
    assert {path.name for path in Path("out").iterdir()} == {"a_x2.tif", "b_x2.tif"}
    assert len(tiles) < (128 // 8) ** 2


def test_threads_that_hide_warnings_leave_the_filters_as_they_were():
    def hide(seconds):
        with ignoring(Warning):
            time.sleep(seconds)

    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hide, [0.02, 0.05]))
    assert warnings.filters == before

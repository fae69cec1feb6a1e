"""The command among other processes, and in odd surroundings."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import hsisr
from hsisr.runtime import batch
from tests.support import COMMAND, names, scene, write_envi

DEGRADE = [*COMMAND, "degrade", "a.npy", "--scale", "2"]
BATCH = ["upscale", "a.npy", "b.npy", "--scale", "2", "--model", "bicubic", "-o", "out/"]


@pytest.fixture(autouse=True)
def _cubes():
    for name in ("a.npy", "b.npy"):
        np.save(name, scene(48, 40, 3))


@pytest.mark.parametrize("rank", ["0", "1"])
def test_a_stray_rank_is_not_torchrun(cli, monkeypatch, rank):
    monkeypatch.setenv("RANK", rank)
    monkeypatch.setenv("WORLD_SIZE", "4")
    assert cli(*BATCH).code == 0
    assert names(Path("out")) == ["a_x2.tif", "b_x2.tif"]


def test_standard_output_may_be_closed():
    done = subprocess.run(
        DEGRADE, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1), check=True
    )
    assert done.stderr == b""
    assert len(list(Path().glob("a_*.tif"))) == 1


def test_a_batch_outlives_the_reader_of_its_output():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, *BATCH], stdout=writer, stderr=subprocess.PIPE, check=True)
    os.close(writer)
    assert (done.stderr, len(names(Path("out")))) == (b"", 2)


@pytest.mark.parametrize(
    "command", ["upscale", "evaluate", "metrics", "degrade", "train", "info", "models"]
)
def test_help_names_no_python_type(cli, command):
    assert not re.search(r"<(bool|list)", cli(command, "--help").out)


@pytest.mark.parametrize(
    "words",
    [
        ["info"],
        ["upscale", "-s", 2],
        ["evaluate", "-s", 2],
        ["degrade", "-s", 2],
        ["train", "--data"],
    ],
)
def test_a_link_to_itself_is_a_clear_error(cli, words):
    Path("loop.hdr").symlink_to("loop.hdr")
    cli(*words, "loop.hdr").refused(1, "loop.hdr", "link")


def test_a_link_to_its_own_folder_repeats_no_cube(cli):
    Path("again").symlink_to(".")
    Path("c.npy").symlink_to("a.npy")
    scenes = cli("evaluate", ".", "--scale", 2, "--model", "bicubic").out
    assert (scenes.count("a.npy"), scenes.count("b.npy"), scenes.count("c.npy")) == (1, 1, 0)


def test_planning_a_batch_does_not_list_the_folder_for_each_file(tmp_path, monkeypatch):
    files = [
        write_envi(tmp_path / f"{n}.img", scene(2, 2, 1)).with_suffix(".img") for n in range(9)
    ]
    monkeypatch.delattr(Path, "iterdir")
    assert len(batch.plan(files, "out/", "x2")) == 9


def test_a_table_may_not_replace_the_weights(cli):
    hsisr.load_model(scale=2).save("w.csv")
    words = ["--weights", "w.csv", "--csv", "w.csv", "--overwrite"]
    cli("evaluate", "a.npy", "--scale", 2, *words).refused(1, "replace the input w.csv")

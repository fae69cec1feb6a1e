import csv
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import hsisr
from hsisr.formats.base import ReadOptions
from hsisr.model.card import read_card, shipped_weights
from hsisr.training.optimisation import Optimisation
from hsisr.training.recipe import named_recipe
from hsisr.training.record import RunFolder
from hsisr.training.split import split_own
from tests.support import V1, names, scene, slanted_border, spawn

TINY = """[network]
width = 8
{}
[training]
start = "nothing"
patch = 6
batch = 2
learning_rate = 0.005
{}"""
TRAIN = ["train", "--data", "a.npy", "--config", "tiny.toml", "--scale", 2]


def configure(network="modules = 2", training=""):
    Path("tiny.toml").write_text(TINY.format(network, training))


def same_tensors(first, second):
    first, second = load_file(first), load_file(second)
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


@pytest.fixture(autouse=True)
def _data():
    np.save("a.npy", scene(64, 48, 6))
    configure()


def test_a_run_learns_from_mixed_files_and_leaves_its_record(cli, tmp_path):
    Path("data").mkdir()
    holed = scene(60, 50, 30, "int16", 1)
    holed[slanted_border(60, 50)] = holed[..., 3] = -9999
    hsisr.write("data/holed.hdr", holed)
    Image.fromarray(scene(60, 60, 3, "uint8", 2, 250)).save("data/photo.png")
    done = cli(*TRAIN[:3], "data", *TRAIN[3:], "--steps", 120, "--out", "run")
    before, after = map(float, re.findall(r"([-+][\d.]+) dB", done.out))
    assert before == 0
    assert after > 0.3
    assert "min left" in done.err
    assert names(tmp_path / "run") == [
        "checkpoint.safetensors",
        "curve.png",
        "log.csv",
        "weights.safetensors",
    ]
    log = list(csv.DictReader(Path("run/log.csv").read_text().splitlines()))
    assert log[-1]["step"] == "120"
    assert max(float(row["validation_gain"] or 0) for row in log) == pytest.approx(after, abs=0.006)
    assert read_card(Path("run/weights.safetensors")).provenance["runs"][0]["data"] == [
        "a.npy",
        "data",
    ]


def test_the_starting_weights_are_kept_if_they_were_better(cli):
    Path("tiny.toml").write_text("[training]\nlearning_rate = 1.0\npatch = 4\nbatch = 1")
    assert "they are kept" in cli(*TRAIN, "--steps", 24, "--out", "run").out
    shipped = load_file(shipped_weights("cssfenet"))
    assert all(
        torch.equal(x, shipped[name]) for name, x in load_file("run/weights.safetensors").items()
    )


@pytest.mark.parametrize("model", ["cssfenet", "frlgn"])
def test_weights_of_another_scale_are_a_good_start_for_x3(cli, model):
    Path("tiny.toml").write_text("[training]\npatch = 4\nbatch = 1")
    start = V1 / f"{model}_x4.safetensors"
    done = cli(*TRAIN[:-1], 3, "--model", model, "--weights", start, "--steps", 1)
    assert float(re.search(r"([-+][\d.]+) dB before", done.out)[1]) > 1


def test_one_run_trains_a_tail_for_each_of_its_scales(cli):
    configure(training="scales = [2, 3]")
    assert cli(*TRAIN, "--steps", 80, "--out", "run").code == 0
    for scale in (2, 3):
        model = hsisr.load_model(scale=scale, weights="run/weights.safetensors")
        assert hsisr.evaluate("a.npy", scale, degrade="gaussian", models=[model]).gain > 0.1
    with pytest.raises(hsisr.UsageError, match="scale 2, 3, not 4"):
        hsisr.load_model(scale=4, weights="run/weights.safetensors")


@pytest.mark.parametrize("choice", [("--scale", 5), ("--scale", 3, "--recipe", "paper")])
def test_a_scale_that_cannot_be_trained_is_refused(cli, choice):
    cli(*TRAIN[:-2], *choice).refused(2, "choose 2, ")


def test_the_average_weighs_each_step_by_the_recipe():
    layer, training = torch.nn.Linear(1, 1, bias=False), named_recipe("paper", "frlgn").training
    optimisation, path = Optimisation(layer, replace(training, averaging=1), torch.float), []
    for step in range(5):
        optimisation.step(layer.weight.sum(), 0.1, step, lambda gradients: None)
        path.append(layer.weight.item())
    assert optimisation.averaged.weight.item() == pytest.approx(np.mean(path), abs=1e-6)


def test_a_seed_fixes_the_run(cli):
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert cli(*TRAIN, "--steps", 3, "--seed", seed, "--out", out).code == 0
    assert same_tensors("a/checkpoint.safetensors", "b/checkpoint.safetensors")
    assert not same_tensors("a/checkpoint.safetensors", "c/checkpoint.safetensors")


@pytest.mark.parametrize(
    ("stop", "recipe"), [(signal.SIGKILL, "default"), (signal.SIGINT, "paper")]
)
def test_a_stopped_and_resumed_run_ends_where_an_unbroken_one_does(cli, stop, recipe):
    arguments, folder = [*TRAIN, "--steps", 40, "--recipe", recipe], RunFolder(Path("broken"))
    assert cli(*arguments, "--out", "whole").code == 0
    process = spawn(*arguments, "--out", "broken")
    while not (folder.log.exists() and len(folder.log.read_text().splitlines()) > 5):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(stop)
    assert process.communicate()[1].endswith("--resume to continue.\n") == (stop == signal.SIGINT)
    assert 0 < folder.load()[0].step < 40
    assert cli(*arguments, "--out", "broken", "--resume").code == 0
    for name in ("checkpoint.safetensors", "weights.safetensors"):
        assert same_tensors(f"whole/{name}", f"broken/{name}")


def test_two_processes_train_one_set_of_weights(tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-port=29518",
    ]
    command = [*launch, "-m", "hsisr", *map(str, TRAIN), "--steps", "60", "--out", "run"]
    assert subprocess.check_output(command, text=True, timeout=180).count("Weights:") == 1
    assert [path.parent.name for path in tmp_path.rglob("weights*")] == ["run"]
    assert read_card(Path("run/weights.safetensors")).provenance["runs"][0]["held_out_gain"] > 0


ABLATIONS = [
    *(("cssfenet", f'modules = 1\nfec = "{kind}"', "") for kind in ("3d", "b", "c", "e")),
    *(
        ("cssfenet", f'modules = 1\nssffm = "{kind}"', "")
        for kind in ("3d", "s-1d-2d", "s-three-1d")
    ),
    ("cssfenet", 'modules = 1\nssffm = "off"\nattention = false', "fd_weight = 0\nssg_weight = 0"),
    ("cssfenet", "modules = 3\nattention = false", "ssg_weight = 0"),
    ("frlgn", "iterations = 1\ngroups = 1", ""),
    ("frlgn", "iterations = 3\ngroups = 4", ""),
]


@pytest.mark.parametrize(("model", "network", "training"), ABLATIONS)
def test_every_ablation_trains_and_runs_through_the_tiler(cli, model, network, training):
    configure(network, training)
    assert (
        cli(*TRAIN, "--model", model, "--recipe", "paper", "--steps", 2, "--out", "run").code == 0
    )
    learnt = load_file("run/checkpoint.safetensors")
    assert learnt["tails.2.weight"].any()
    # Two steps leave the tail near zero, where any network would pass for bicubic.
    trained = hsisr.load_model(weights="run/weights.safetensors")
    torch.nn.init.normal_(trained.network.tails["2"].weight, std=0.01)
    values = scene(60, 5, 6)
    whole, tiled = (
        hsisr.upscale(values, 2, model=trained, precision="float32", tile=t) for t in (None, 9)
    )
    assert trained.card.raw
    assert np.abs(whole - hsisr.upscale(values, 2, model="bicubic")).mean() > 5
    np.testing.assert_allclose(tiled, whole, atol=0.1)
    if model == "frlgn":
        with pytest.raises(hsisr.HsisrError, match="exactly 6 bands"):
            hsisr.upscale(scene(bands=7), 2, model=trained)


def test_the_papers_rate_halves_every_25_epochs():
    schedule = Optimisation(
        torch.nn.Linear(1, 1), named_recipe("paper", "cssfenet").training, torch.float
    )
    assert [schedule.rate(0, 0, epoch) for epoch in (0, 24.9, 25, 99)] == [
        5e-4,
        5e-4,
        2.5e-4,
        6.25e-5,
    ]


@pytest.mark.parametrize("count", [1, 25])
def test_held_out_pixels_are_never_trained_on(tmp_path, count):
    for index in range(count):
        np.save(f"{index}.npy", scene(40, 60, 2))
    split = split_own([tmp_path, tmp_path / "0.npy"], 2, ReadOptions())
    assert split.validation
    for held in split.validation:
        same = [region for region in split.training if region.path == held.path]
        assert all(held.window and not held.window.clipped(region.window).area for region in same)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[network]\ndepth = 3", "no setting 'depth'"),
        ('[network]\nfec = "z"', "one of"),
        ('[training]\nbatch = "4"', "type int"),
        ("[training]\nbatch = 0", "between"),
        ("[training]\nscales = 2", "list of int"),
        ("[training]\nscales = [4, 8]", "include --scale"),
        ("width = 3", "[network] or [training]"),
        ("[network", "tiny.toml is wrong"),
        ("[network]\nwidth = 8", 'start = "nothing"'),
    ],
)
def test_a_wrong_configuration_is_refused(cli, text, words):
    Path("tiny.toml").write_text(text)
    cli(*TRAIN).refused(2, words)
    assert not Path("runs").exists()


def test_a_run_is_neither_replaced_unasked_nor_resumed_as_another(cli):
    cli(*TRAIN, "--resume").refused(1, "no run to resume")
    assert cli(*TRAIN, "--steps", 1).code == 0
    cli(*TRAIN, "--steps", 1).refused(1, "holds a run already")
    cli(*TRAIN, "--resume", "--seed", 5).refused(2, "another seed")


def test_a_log_that_the_run_did_not_write_is_spared(cli):
    Path("run").mkdir()
    Path("run/log.csv").write_text("mine")
    cli(*TRAIN, "--steps", 1, "--out", "run").refused(1, "log.csv exists")
    assert Path("run/log.csv").read_text() == "mine"


def test_a_run_is_not_resumed_on_other_data_of_the_same_name(cli):
    assert cli(*TRAIN, "--steps", 1).code == 0
    Path("other").mkdir()
    np.save("other/a.npy", scene(64, 48, 6, seed=1))
    cli(*TRAIN[:2], "other/a.npy", *TRAIN[3:], "--steps", 2, "--resume").refused(2, "other data")


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="mappings cannot be listed")
def test_a_loaded_checkpoint_is_not_mapped(cli):
    """Windows cannot replace a mapped file."""
    assert cli(*TRAIN, "--steps", 1, "--out", "run").code == 0
    folder = RunFolder(Path("run").absolute())
    _, tensors = folder.load()
    assert tensors
    assert str(folder.checkpoint) not in Path("/proc/self/maps").read_text()


def test_an_overflow_in_float16_makes_every_optimiser_skip_the_step():
    network = hsisr.load_model().network.requires_grad_()
    before = [parameter.clone() for parameter in network.parameters()]
    optimisation = Optimisation(network, named_recipe("default", "cssfenet").training, torch.half)

    def overflow(gradients):
        gradients[0].fill_(torch.inf)

    optimisation.step(sum(p.sum() for p in network.parameters()), 0.1, 0, overflow)
    assert all(map(torch.equal, network.parameters(), before))
    optimisation.step(sum(p.sum() for p in network.parameters()), 0.1, 1, lambda _: None)
    assert not any(map(torch.equal, network.parameters(), before))

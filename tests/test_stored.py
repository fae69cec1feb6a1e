"""Files in each version of each stored format, as hsisr wrote them. Never write them again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from rasterio.crs import CRS
from safetensors.torch import load_file

import hsisr
from hsisr.training.record import RunFolder
from tests.support import FULL, V1

V2 = V1.with_name("v2")
SCENE = V1 / "scene.npy"
STEPS = 300


@pytest.mark.parametrize("name", ["cube.hdr", "cube.tif", "cube.mat", "v73.mat"])
def test_a_stored_cube_opens_whole(name):
    values = np.arange(60, dtype="int16").reshape(5, 4, 3) * 7 - 100
    values[0, 0] = -9999
    cube = hsisr.read(V1 / name)
    np.testing.assert_array_equal(cube.data, values, strict=True)
    ground = cube.metadata.georeference
    assert ground.transform == (360000, 7.5, 0, 5810000, 0, -7.5)
    assert CRS.from_wkt(ground.crs).to_epsg() == 32633
    rest = replace(cube.metadata, georeference=FULL.georeference, interleave=None, variable=None)
    assert rest == FULL


@pytest.mark.parametrize(
    ("name", "gain"),
    [
        ("cssfenet_default", 0.82),
        ("cssfenet_paper", 0.76),
        ("frlgn_default", 0.50),
        ("frlgn_paper", 0.65),
    ],
)
def test_stored_weights_gain_as_much_as_they_did(name, gain):
    model = hsisr.load_model(weights=V1 / f"{name}.safetensors")
    result = hsisr.evaluate([SCENE], 2, models=[model], degrade="bicubic", precision="float32")
    assert result.gain > gain - 0.02


def holds(new, old):
    """Whether a tensor is the old one, with at most some zeros added."""
    corner = new[tuple(map(slice, old.shape))] if new.ndim == old.ndim else new
    return torch.equal(corner.float(), old.float()) and new.count_nonzero() == old.count_nonzero()


@pytest.mark.parametrize("path", sorted(V1.glob("*.safetensors")), ids=lambda path: path.stem)
def test_every_stored_tensor_is_converted(path):
    if path.stem.endswith("checkpoint"):
        shutil.copy(path, "checkpoint.safetensors")
        converted = {k: x for k, x in RunFolder(Path()).load()[1].items() if "/average" not in k}
    else:
        converted = hsisr.load_model(weights=path).network.state_dict()
    stored = load_file(path)
    assert len(converted) == len(stored)
    for name, old in stored.items():
        candidates = [converted[name]] if name in converted else converted.values()
        assert any(holds(new, old) for new in candidates), name


@pytest.mark.parametrize(
    ("version", "model", "recipe"),
    [(V1, "cssfenet", "default"), (V1, "frlgn", "paper"), (V2, "frlgn", "default")],
)
def test_a_stored_checkpoint_resumes_with_all_its_state(cli, version, model, recipe):
    folder = RunFolder(Path())
    shutil.copy(version / f"{model}_{recipe}_checkpoint.safetensors", folder.checkpoint)
    shutil.copy(version / f"{model}_{recipe}.safetensors", folder.weights)
    before, stored = folder.load()
    done = cli(
        "train", "--data", SCENE, "--scale", 2, "--model", model, "--recipe", recipe,
        "--config", version / f"{model}.toml", "--out", ".", "--resume", "--steps", STEPS + 1,
    )  # fmt: skip
    assert done.code == 0, done.err
    after, tensors = folder.load()
    assert after.log[:-1] == before.log
    assert after.latest == pytest.approx(before.latest, abs=0.05)
    assert tensors.keys() == stored.keys()
    assert tensors["head.weight/step"] == STEPS + 1

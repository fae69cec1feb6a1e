"""Files in version 1 of each stored format, as hsisr 0.1.0 wrote them. Never write them again."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rasterio.crs import CRS
from safetensors.torch import load_file

import hsisr
from hsisr.training.record import RunFolder
from tests.support import FULL, ROOT

STORED = ROOT / "tests" / "stored" / "v1"
SCENE = STORED / "scene.npy"
STEPS = 300


@pytest.mark.parametrize("name", ["cube.hdr", "cube.tif", "cube.mat", "v73.mat"])
def test_a_stored_cube_opens_whole(name):
    values = np.arange(60, dtype="int16").reshape(5, 4, 3) * 7 - 100
    values[0, 0] = -9999
    cube = hsisr.read(STORED / name)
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
    model = hsisr.load_model(weights=STORED / f"{name}.safetensors")
    result = hsisr.evaluate([SCENE], 2, models=[model], degrade="bicubic", precision="float32")
    assert result.gain > gain - 0.02


@pytest.mark.parametrize(("model", "recipe"), [("cssfenet", "default"), ("frlgn", "paper")])
def test_a_stored_checkpoint_resumes_with_all_its_state(cli, model, recipe):
    folder, checkpoint = RunFolder(Path()), STORED / f"{model}_{recipe}_checkpoint.safetensors"
    shutil.copy(checkpoint, folder.checkpoint)
    shutil.copy(STORED / f"{model}_{recipe}.safetensors", folder.weights)
    before = folder.load()[0]
    done = cli(
        "train", "--data", SCENE, "--scale", 2, "--model", model, "--recipe", recipe,
        "--config", STORED / f"{model}.toml", "--out", ".", "--resume", "--steps", STEPS + 1,
    )  # fmt: skip
    assert done.code == 0, done.err
    after, tensors = folder.load()
    assert after.log[:-1] == before.log
    assert after.latest == pytest.approx(before.latest, abs=0.05)
    assert tensors.keys() == load_file(checkpoint).keys()
    assert {int(count) for name, count in tensors.items() if name.endswith("/step")} == {STEPS + 1}

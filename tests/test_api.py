import re

import numpy as np
import pytest
import torch

import hsisr
from tests.support import ROOT, scene


def test_upscale_gives_back_the_kind_of_thing_that_it_was_given():
    values = scene(8, 6, 5, "uint16")
    hsisr.write("cube.tif", values)
    array = hsisr.upscale(values, 2)
    assert (array.shape, array.dtype) == ((16, 12, 5), np.uint16)
    assert torch.equal(hsisr.upscale(torch.from_numpy(values), 2), torch.from_numpy(array))
    assert (hsisr.upscale("cube.tif", 2).data == array).all()
    assert hsisr.upscale(hsisr.Cube(values), 2).metadata.provenance["scale"] == "2"
    assert hsisr.upscale(values[..., 0], 2).shape == (16, 12)


def test_a_masked_array_keeps_its_mask():
    values = np.ma.masked_array(scene(8, 6, 5))
    values[2, 3] = np.ma.masked
    assert (hsisr.upscale(values, 2).mask == values.mask.repeat(2, 0).repeat(2, 1)).all()


def test_upscale_changes_neither_its_input_nor_torchs_random_state():
    values, random = scene(), torch.get_rng_state()
    values[3, 4] = np.nan
    values.flags.writeable = False
    with torch.autocast("cpu"):
        hsisr.upscale(values[::-1], 2, model=hsisr.load_model("frlgn", 2), tile=8)
    assert torch.equal(torch.get_rng_state(), random)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (np.ones(5), {}),
        (np.ones((4, 4, 2), complex), {}),
        (np.ones((0, 4, 2)), {}),
        (np.ones((4, 4, 2)), {"model": "edsr"}),
        (np.ones((4, 4, 2)), {"window": (2, 2, 4, 4)}),
        (np.ones((4, 4, 2)), {"preview": "preview.png"}),
    ],
)
def test_a_wrong_call_raises_the_librarys_own_error(values, options):
    with pytest.raises(hsisr.HsisrError):
        hsisr.upscale(values, 2, **options)


def test_a_model_for_another_scale_is_refused():
    with pytest.raises(hsisr.UsageError, match="scale 4, not 2"):
        hsisr.upscale(scene(), 2, model=hsisr.load_model(scale=4))


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_documented_examples_run(page):
    hsisr.write(
        "cube.mat", hsisr.Cube(scene(32, 32, 6), hsisr.Metadata(tuple(range(450, 750, 50))))
    )
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert names["sharp"].data.shape == (128, 128, 6)
    if "tuned" in names:
        assert names["compared"].means["tuned"].gain != names["compared"].means["ours"].gain

from dataclasses import replace

import numpy as np
import pytest
import torch

import hsisr
from hsisr.model.calibration import plausible_blur
from hsisr.networks.blur_estimator import KINDS, OUTPUTS, blur_condition, expected_mtf
from hsisr.sensor.blur import BLURS, Blur
from hsisr.sensor.resample import reduce
from tests.support import MODELS, close, gain, scene


@pytest.mark.parametrize("name", ["box", "bicubic", "gaussian", "gaussian:0.25,0.16"])
def test_a_named_blurs_condition_holds_its_mtf(name):
    blur = Blur.parse(name)
    expected = [axis.response(4) for axis in blur.axes]
    assert expected_mtf(blur_condition(blur)[None], 4)[0].tolist() == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("model", MODELS)
def test_the_estimate_follows_the_blur(model):
    def estimate(name):
        coarse = reduce(scene(256, 256), 4, Blur.parse(name))
        batch = torch.from_numpy(coarse).permute(2, 0, 1)[None]
        return expected_mtf(hsisr.load_model(model).statistics(batch).condition, 4)[0].tolist()

    means = [np.mean(estimate(name)) for name in ("gaussian:0.12", "gaussian", "box", "none")]
    assert means == sorted(means)


@pytest.mark.parametrize("model", MODELS)
def test_the_two_mtfs_are_for_x_and_then_y(model):
    truth = scene(128, 128)
    coarse = reduce(truth, 4, Blur.parse("gaussian:.25,.16"))
    assert (
        np.abs(np.diff(coarse, axis=1)).mean()
        > np.abs(np.diff(reduce(truth, 4, Blur.parse("gaussian:.16,.25")), axis=1)).mean()
    )
    right, swapped = (
        hsisr.upscale(coarse, 4, model=model, blur=f"gaussian:{m}") for m in (".25,.16", ".16,.25")
    )
    assert gain(right, swapped, truth) > 0.3


@pytest.mark.parametrize(
    ("named", "estimate", "used"),
    [
        ("gaussian", (0.1, 0.35), "gaussian:0.3"),
        ("box", (0.3, 0.3), "box"),
        ("gaussian", (0.6, 0.6), "gaussian:0.6"),
        ("gaussian", (0.6, 0.3), "gaussian:0.3,0.6"),
        ("bicubic", (1.0, 1.0), "gaussian:0.95"),
    ],
)
def test_a_named_blur_gives_way_only_where_the_scene_is_much_sharper(named, estimate, used):
    assert str(plausible_blur(Blur.parse(named), torch.tensor(estimate), 4)) == used


@pytest.mark.parametrize(
    ("named", "odds", "stands"),
    [("bicubic", 3, True), ("bicubic", 1000, False), ("gaussian", 3, False)],
)
def test_a_named_resizing_outweighs_a_doubtful_estimate(named, odds, stands, monkeypatch):
    logits = torch.zeros(1, OUTPUTS)
    logits[0, KINDS] = -20
    logits[0, BLURS.index(named)], logits[0, BLURS.index("none")] = 0, np.log(odds)
    monkeypatch.setattr("hsisr.model.calibration.blur_logits", lambda *_: logits)
    batch = torch.from_numpy(scene()).permute(2, 0, 1)[None]
    assert (hsisr.load_model().statistics(batch, named).blurs == (Blur(named),)) == stands


def test_an_estimated_blur_gets_only_the_safe_share_of_the_detail():
    model, batch = hsisr.load_model(), torch.from_numpy(scene() - 1e4).permute(2, 0, 1)[None]
    with torch.no_grad():
        statistics = model.statistics(batch)
        none, whole = (model(batch, replace(statistics, share=torch.tensor([s]))) for s in (0, 1))
        assert statistics.share < 1
        close(model(batch) - none, statistics.share * (whole - none), 0.01)
    assert model.statistics(batch, "box").share is None

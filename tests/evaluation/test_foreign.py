"""A researcher's own module beside ours."""

import numpy as np
import pytest
import torch
from torch import nn

import hsisr
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce
from tests.support import close, scene

TRUTH = scene(32, 24, 5)


class Probe(nn.Module):
    """Repeats pixels and subtracts a half, which any limit or consistency step would change."""

    def __init__(self):
        super().__init__()
        self.frozen = nn.Dropout().eval()

    def forward(self, cubes):
        self.seen = cubes.clone(), self.training, torch.is_grad_enabled()
        return nn.functional.interpolate(cubes, scale_factor=2) - 0.5


def evaluated(models, truth=TRUTH, **how):
    return hsisr.evaluate(truth, 2, models=models, degrade="box", **how)


def test_it_gets_the_whole_cube_over_its_maximum_and_nothing_is_added():
    probe, coarse = Probe(), reduce(TRUTH, 2, Blur("box"))
    row = evaluated([probe], TRUTH.astype(float), blur="box", tile=4, ensemble=True).first
    given, training, gradients = probe.seen
    assert (given.dtype, training, gradients) == (torch.float32, False, False)
    close(given[0].permute(1, 2, 0), coarse / coarse.max())
    expected = hsisr.metrics(coarse.repeat(2, 0).repeat(2, 1) - coarse.max() / 2, TRUTH, scale=2)
    assert row.scores.seven() == pytest.approx(expected.seven(), rel=1e-4)
    assert (row.model, probe.training, probe.frozen.training) == ("Probe", True, False)


def test_gaps_reach_it_filled_and_it_is_scored_on_bicubics_pixels():
    probe, truth = Probe(), TRUTH.copy()
    truth[:7, :5] = truth[..., 4] = np.nan
    plain, row = evaluated(probe, truth).rows
    assert probe.seen[0][:, :4].min() > 0.05
    assert probe.seen[0].isfinite().all()
    assert row.scores.missing == plain.scores.missing > 0


def test_every_model_has_a_row_of_its_own():
    tuned, up = hsisr.load_model("cssfenet", 2), nn.Upsample(scale_factor=2)
    names = list(evaluated(["cssfenet", tuned, up, up, nn.Upsample(scale_factor=2)]).means)
    assert names == ["bicubic", "cssfenet", "cssfenet 2", "Upsample", "Upsample 2"]
    names = list(evaluated({"bicubic": up, "ours": tuned}, guide=TRUTH[..., :1]).means)
    assert names == ["bicubic", "bicubic 2", "ours + guide", "ours"]


@pytest.mark.parametrize(
    ("module", "words"),
    [
        (nn.Identity(), r"made \(1, 5, 16, 12\).*\(1, 5, 32, 24\)"),
        (nn.MaxPool2d(1, return_indices=True), "made a tuple"),
        (nn.Sequential(nn.Upsample(scale_factor=2), nn.Threshold(0.9, np.nan)), "NaN"),
        (np.square, "torch.nn.Module"),
    ],
)
def test_what_cannot_be_scored_is_refused(module, words):
    with pytest.raises(hsisr.HsisrError, match=words):
        evaluated([module])


def test_upscale_says_that_it_takes_no_foreign_module():
    with pytest.raises(hsisr.UsageError, match="evaluate takes any"):
        hsisr.upscale(TRUTH, model=Probe())

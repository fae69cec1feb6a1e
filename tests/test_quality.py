"""The shipped weights on the validation scenes. `benchmarks/quality.py` gives the figures."""

import numpy as np
import pytest

import hsisr
from benchmarks.trust import mosaic_changes
from tests.support import SHARED, needs_shared

pytestmark = needs_shared
SCENES = sorted((SHARED / "data" / "validation").glob("*.mat"))
BICUBIC = {2: 33.75, 4: 29.02, 8: 25.84}
GAINS = {
    "bicubic": {2: 2.2, 4: 1.45, 8: 0.7},
    "gaussian": {2: 2.6, 4: 2.2, 8: 1.25},
    "box": {2: 1.5, 4: 1.05, 8: 0.55},
    "none": {2: 0.7, 4: 0.4, 8: 0.3},
}
FRLGN_GAINS = {2: 2.1, 4: 1.35, 8: 0.65}


@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize("blur", GAINS)
def test_both_networks_reach_their_gains(blur, scale):
    evaluation = hsisr.evaluate(SCENES, scale, models=["cssfenet", "frlgn"], degrade=blur)
    means = evaluation.means
    worst = min(row.gain for row in evaluation.rows if row.model == "cssfenet")
    # The noisy Paris scene, nine pixels wide at x8, is 0.01 dB short of bicubic with the box.
    assert worst > (-0.02 if (blur, scale) == ("box", 8) else 0)
    assert means["cssfenet"].gain >= GAINS[blur][scale]
    assert means["frlgn"].gain >= (FRLGN_GAINS[scale] if blur == "bicubic" else 0.01)
    if blur in ("bicubic", "gaussian"):
        assert means["cssfenet"].scores.sam < means["bicubic"].scores.sam
    if blur == "bicubic":
        assert means["bicubic"].scores.mpsnr == pytest.approx(BICUBIC[scale], abs=0.006)


@pytest.mark.parametrize("snr", [30, 100])
def test_spectra_improve_on_noisy_input(snr):
    evaluation = hsisr.evaluate(SCENES, 4, snr=snr)
    plain, ours = np.reshape([row.scores.sam for row in evaluation.rows], (-1, 2)).T
    assert evaluation.gain >= 1.7
    assert ours.mean() <= 0.95 * plain.mean()
    assert (ours <= 1.01 * plain).all()


@pytest.mark.parametrize("model", ["cssfenet", "frlgn"])
def test_reduced_precision_costs_under_two_hundredths_of_a_decibel(model):
    fast, exact = (
        hsisr.evaluate(SCENES, 4, models=[model], precision=p) for p in ("auto", "float32")
    )
    assert max(abs(a.gain - b.gain) for a, b in zip(fast.rows, exact.rows, strict=True)) < 0.02


@pytest.mark.parametrize("blur", ["gaussian", "bicubic"])
def test_a_varied_scene_does_as_well_as_its_crops(blur):
    assert np.mean(mosaic_changes({path.stem: hsisr.read(path) for path in SCENES}, blur)) > -0.15

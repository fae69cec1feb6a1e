"""The shipped weights' gains. `benchmarks/quality.py` gives the figures."""

import numpy as np
import pytest

import hsisr
from benchmarks.trust import mosaic_changes
from hsisr.evaluation.demo_scene import make_scene
from tests.support import MODELS, SHARED, V1, needs_shared, scene

SCENES = sorted((SHARED / "data" / "validation").glob("*.mat"))
BICUBIC = {2: 33.75, 4: 29.02, 8: 25.84}
VERSION_1 = {
    "bicubic": {2: (2.56, 2.52), 4: (1.65, 1.55), 8: (1.01, 0.91)},
    "box": {2: (1.74, 1.77), 4: (1.37, 1.27), 8: (0.73, 0.67)},
    "gaussian": {2: (3.54, 3.19), 4: (2.50, 2.39), 8: (1.45, 1.42)},
    "none": {2: (1.15, 0.99), 4: (0.80, 0.70), 8: (0.64, 0.58)},
}
"""What CSSFENet and FRLGN gained in hsisr 0.1.0, told nothing."""
GENERATED = {2: 0, 3: 0, 4: 0, 6: 0, 8: 0, 12: 0}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("scale", GENERATED)
def test_both_networks_hold_their_gains_on_generated_scenes(model, scale):
    scenes = [make_scene(192).data[..., ::4], scene(192, 192, 20)]
    assert hsisr.evaluate(scenes, scale, models=[model]).gain > GENERATED[scale]


@needs_shared
@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize("blur", VERSION_1)
def test_both_networks_hold_their_gains_and_harm_no_scene(blur, scale):
    evaluation = hsisr.evaluate(SCENES, scale, models=MODELS, degrade=blur)
    means = evaluation.means
    assert min(row.gain for row in evaluation.rows) >= 0
    for model, before in zip(MODELS, VERSION_1[blur][scale], strict=True):
        assert means[model].gain >= before - 0.05
        assert means[model].scores.sam < means["bicubic"].scores.sam
    if blur == "bicubic":
        assert means["bicubic"].scores.mpsnr == pytest.approx(BICUBIC[scale], abs=0.006)


@needs_shared
@pytest.mark.parametrize(("scale", "gain"), [(3, 3.1), (6, 1.9)])
def test_the_scales_from_30_to_10_and_5_metres(scale, gain):
    assert hsisr.evaluate(SCENES, scale).gain >= gain


@needs_shared
@pytest.mark.parametrize("scale", [2, 4, 8])
@pytest.mark.parametrize("blur", ["gaussian", "none"])
def test_converted_weights_gain_nearly_what_they_did(blur, scale):
    models = [hsisr.load_model(weights=V1 / f"{name}_x{scale}.safetensors") for name in MODELS]
    means = hsisr.evaluate(SCENES, scale, models=models, degrade=blur).means
    for model, before in zip(models, VERSION_1[blur][scale], strict=True):
        assert means[model.name].gain >= before - 0.15


@needs_shared
@pytest.mark.parametrize("snr", [30, 100])
def test_spectra_improve_on_noisy_input(snr):
    evaluation = hsisr.evaluate(SCENES, 4, snr=snr)
    plain, ours = np.reshape([row.scores.sam for row in evaluation.rows], (-1, 2)).T
    assert evaluation.gain >= 1.7
    assert ours.mean() <= 0.95 * plain.mean()
    assert (ours <= 1.01 * plain).all()


@needs_shared
@pytest.mark.parametrize("model", ["cssfenet", "frlgn"])
def test_reduced_precision_costs_under_two_hundredths_of_a_decibel(model):
    fast, exact = (
        hsisr.evaluate(SCENES, 4, models=[model], precision=p) for p in ("auto", "float32")
    )
    assert max(abs(a.gain - b.gain) for a, b in zip(fast.rows, exact.rows, strict=True)) < 0.02


@needs_shared
@pytest.mark.parametrize("blur", ["gaussian", "bicubic"])
def test_a_varied_scene_does_as_well_as_its_crops(blur):
    assert np.mean(mosaic_changes({path.stem: hsisr.read(path) for path in SCENES}, blur)) > -0.15

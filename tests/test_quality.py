"""The shipped weights' gains. `benchmarks/quality.py` gives the figures."""

import re

import numpy as np
import pytest

import hsisr
from benchmarks.trust import made_guide, mosaic_changes
from hsisr.evaluation.demo_scene import make_scene
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce
from tests.support import MODELS, ROOT, SHARED, V1, gain, needs_shared, scene

SCENES = sorted((SHARED / "data" / "validation").glob("*.mat"))
VERSION_1 = {
    "gaussian": {2: (3.54, 3.19), 4: (2.50, 2.39), 8: (1.45, 1.42)},
    "none": {2: (1.15, 0.99), 4: (0.80, 0.70), 8: (0.64, 0.58)},
}
"""What CSSFENet and FRLGN gained in hsisr 0.1.0, told nothing."""
GENERATED = {2: (5.45, 4.96), 3: (4.5, 4.05), 4: (3.72, 3.61), 6: (2.52, 2.46), 8: (1.46, 1.37),
             12: (0.86, 0.81)}  # fmt: skip
STATED = [
    [cell.strip(" ×") for cell in line.split("|")[1:-1]]
    for line in (ROOT / "docs" / "results.md").read_text("utf-8").splitlines()
    if re.match(r"\| \w+ \| auto \| ×", line)
]
"""The rows of the manual's table in which the model is told nothing."""


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("scale", GENERATED)
def test_both_networks_hold_their_gains_on_generated_scenes(model, scale):
    scenes = [make_scene(192).data[..., ::4], scene(192, 192, 20)]
    assert (
        hsisr.evaluate(scenes, scale, degrade="gaussian", models=[model]).gain
        > GENERATED[scale][MODELS.index(model)] - 0.15
    )


@needs_shared
@pytest.mark.parametrize("row", STATED, ids=lambda row: f"{row[0]}-{row[2]}")
def test_both_networks_gain_what_the_manual_says_in_the_mean_and_at_worst(row):
    evaluation = hsisr.evaluate(SCENES, int(row[2]), models=MODELS, degrade=row[0])
    means = evaluation.means
    assert means["bicubic"].scores.mpsnr == pytest.approx(float(row[3]), abs=0.006)
    for model, (mean, worst) in zip(MODELS, (row[5:7], row[8:10]), strict=True):
        assert means[model].gain > float(mean) - 0.03
        assert min(r.gain for r in evaluation.rows if r.model == model) > float(worst) - 0.05
        assert means[model].scores.sam < means["bicubic"].scores.sam


@needs_shared
@pytest.mark.parametrize(("bands", "least"), [(1, 8.15), (3, 12.4)])
def test_a_guide_gains_what_the_manual_says(bands, least):
    gains = []
    for truth in (hsisr.read(path).data.astype("float32") for path in SCENES):
        coarse = reduce(truth, 4, Blur("gaussian"))
        coarse += np.random.default_rng(0).normal(0, abs(coarse.mean((0, 1))) / 100, coarse.shape)
        result = hsisr.upscale(coarse, guide=made_guide(truth, bands))
        gains.append(gain(result, enlarge(coarse, 4), truth))
    assert np.mean(gains) > least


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
    evaluation = hsisr.evaluate(SCENES, 4, degrade="gaussian", snr=snr)
    plain, ours = np.reshape([row.scores.sam for row in evaluation.rows], (-1, 2)).T
    assert evaluation.gain >= 1.7
    assert ours.mean() <= 0.95 * plain.mean()
    assert (ours <= 1.01 * plain).all()


@needs_shared
@pytest.mark.parametrize("model", ["cssfenet", "frlgn"])
def test_reduced_precision_costs_under_two_hundredths_of_a_decibel(model):
    fast, exact = (
        hsisr.evaluate(SCENES, 4, degrade="gaussian", models=[model], precision=p)
        for p in ("auto", "float32")
    )
    assert max(abs(a.gain - b.gain) for a, b in zip(fast.rows, exact.rows, strict=True)) < 0.02


@needs_shared
@pytest.mark.parametrize(
    "blur",
    [
        pytest.param("gaussian", marks=pytest.mark.xfail(reason="these weights lose 0.23 dB")),
        "bicubic",
    ],
)
def test_a_varied_scene_does_as_well_as_its_crops(blur):
    assert np.mean(mosaic_changes({path.stem: hsisr.read(path) for path in SCENES}, blur)) > -0.15

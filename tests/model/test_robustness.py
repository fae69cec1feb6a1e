"""Things in one place, or in one band, that must not spoil the rest."""

import numpy as np
import pytest
import torch

import hsisr
from hsisr.model import basis
from hsisr.model.sample import take_sample
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce
from tests.support import MODELS, blocks, scene

TRUTH = scene(128, 128, 30)
COARSE = reduce(TRUTH, 4, Blur("gaussian"))


def error(result, where=...):
    return np.sqrt(np.square(result - TRUTH)[where].mean())


@pytest.mark.parametrize("bands", [slice(None), 7])
@pytest.mark.parametrize("blur", ["auto", "gaussian"])
def test_a_hot_pixel_is_kept_and_spoils_nothing(bands, blur):
    values, near = COARSE.copy(), np.zeros((32, 32), bool)
    values[10, 20, bands], near[8:13, 18:23] = 50 * COARSE.max(), True
    result, away = hsisr.upscale(values, 4, blur=blur), ~blocks(near, 4)
    assert (result[40:44, 80:84, bands] == values[10, 20, bands]).all()
    assert error(result, away) < 1.02 * error(hsisr.upscale(COARSE, 4, blur=blur), away)


def test_a_point_that_came_through_the_optics_is_not_hot():
    truth = TRUTH.copy()
    truth[41:43, 81:83] *= 200
    result = hsisr.upscale(reduce(truth, 4, Blur("gaussian")), 4)
    assert result[41, 81].mean() > 1.1 * result[40, 80].mean()


@pytest.mark.parametrize("start", [0, 16])
def test_a_cloud_does_not_spoil_the_rest(start):
    truth = TRUTH.copy()
    truth[start : start + 24, start : start + 24] = 5 * TRUTH.max()
    result, away = hsisr.upscale(reduce(truth, 4, Blur("gaussian")), 4), np.s_[56:]
    assert error(result, away) < 1.05 * error(hsisr.upscale(COARSE, 4), away)


def test_noisy_bands_do_not_spoil_the_others():
    values, others = COARSE.copy(), np.s_[..., :24]
    values[..., 24:] = np.random.default_rng(0).normal(0, 20_000, (32, 32, 6))
    assert error(hsisr.upscale(values, 4), others) < 1.05 * error(hsisr.upscale(COARSE, 4), others)


@pytest.mark.parametrize("side", [4, 8, 12])
def test_a_material_that_the_sample_never_saw_is_sharpened(side):
    truth, spot = TRUTH.copy(), np.s_[50 : 50 + side, 61 : 61 + side]
    truth[spot] = np.random.default_rng(0).uniform(500, 3500, 30)
    values = np.tile(COARSE, (12, 12, 1))
    values[:32, :32] = reduce(truth, 4, Blur("gaussian"))
    whole = torch.from_numpy(values)[None]
    sample = take_sample(lambda window: whole[:, *window.slices], hsisr.Cube(values).bounds)
    assert all(patch.row or patch.column for patch in sample.windows)
    ours = hsisr.upscale(values, 4, window=(0, 0, 32, 32))
    plain = enlarge(values[:32, :32], 4)
    assert (
        hsisr.metrics(ours[spot], truth[spot]).sam
        < 0.95 * hsisr.metrics(plain[spot], truth[spot]).sam
    )


def test_a_scene_does_as_well_beside_unlike_ones():
    others = [reduce(scene(128, 128, 30, seed=seed), 4, Blur("gaussian")) for seed in range(1, 5)]
    mosaic = np.concatenate([COARSE, COARSE[:, ::-1], *others], 1)
    joined = hsisr.upscale(mosaic, 4, window=(0, 0, 32, 32))
    assert error(joined) < 1.05 * error(hsisr.upscale(COARSE, 4))


def test_the_statistics_find_each_bands_noise():
    deviations = np.linspace(10, 40, 60)
    values = scene(96, 96, 60) + np.random.default_rng(0).standard_normal((96, 96, 60)) * deviations
    statistics = hsisr.load_model().statistics(torch.from_numpy(values).permute(2, 0, 1)[None])
    found = (statistics.basis.noise.sqrt() * statistics.unit)[0].numpy()
    assert np.median(found / deviations) == pytest.approx(1, abs=0.15)


def test_noise_on_a_calm_surface_is_not_sharpened():
    values = COARSE.mean((0, 1)) + np.random.default_rng(0).normal(0, 20, (32, 96, 30))
    values[:, :32] += COARSE - COARSE.mean((0, 1))
    added = hsisr.upscale(values, 4) - enlarge(values, 4)
    assert added[:, -128:].std() < 0.03 * 20


def test_a_bright_glint_spoils_only_its_own_surroundings():
    truth = TRUTH.copy()
    truth[61:63, 61:63] *= 5000
    distance = np.abs(np.indices((128, 128)) - 62).max(0)
    result, ring = hsisr.upscale(reduce(truth, 4, Blur("gaussian")), 4), distance // 8 == 2
    assert error(result, ring) < error(enlarge(COARSE, 4), ring)


def test_containing_glints_costs_a_strong_edge_nothing(monkeypatch):
    rows, columns = np.indices((128, 128))
    truth = TRUTH + 300 * TRUTH.mean((0, 1)) * (np.hypot(rows - 60, columns - 66) < 8)[..., None]
    coarse = reduce(truth, 4, Blur("bicubic"))
    contained = hsisr.upscale(coarse, 4, blur="bicubic")
    monkeypatch.setattr("hsisr.model.components.STRONGEST", 1e6)
    assert (contained - truth).std() < 1.05 * (
        hsisr.upscale(coarse, 4, blur="bicubic") - truth
    ).std()


def test_a_pixel_that_lacks_some_bands_is_sharpened_from_the_others():
    values, part = COARSE.copy(), np.s_[40:88, 40:88, 15:]
    values[4:28, 4:28, :15] = np.nan
    ours, whole = (hsisr.upscale(cube, 4, blur="gaussian") for cube in (values, COARSE))
    assert error(ours, part) < 1.1 * error(whole, part)
    model, cubes = hsisr.load_model(), torch.from_numpy(np.stack([values, COARSE]))
    statistics = model.statistics(cubes[1:].movedim(3, 1))
    implied, true = (
        model.prepare(c, None, statistics).components[0, 10:22, 10:22, 0] for c in cubes.split(1)
    )
    assert (implied - true).std() < 0.1 * true.std()


@pytest.mark.parametrize("model", MODELS)
def test_further_components_are_used_at_x2_only_where_they_hold_signal(model, monkeypatch):
    parts = [scene(96, 96, 2, seed=seed) for seed in range(6)]
    truth, net = np.dstack(parts), hsisr.load_model(model, 2)
    for values, count in ((truth, 8), (parts[0].repeat(4, 2), 4)):
        batch = torch.from_numpy(values).permute(2, 0, 1)[None]
        assert net.statistics(batch).basis.analysis.shape[2] == count
    both = hsisr.evaluate(truth, 2, degrade="gaussian", models=[net]).gain
    monkeypatch.setattr(basis, "FURTHER_SHARE", 1)
    assert both > hsisr.evaluate(truth, 2, degrade="gaussian", models=[net]).gain + 0.1

"""Things in one place, or in one band, that must not spoil the rest."""

import numpy as np
import pytest

import hsisr
from hsisr.model.statistics import scene_statistics
from hsisr.sensor.resample import Blur, enlarge, reduce
from tests.support import blocks, scene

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
def test_a_material_that_the_survey_never_saw_is_sharpened(side):
    truth, spot = TRUTH.copy(), np.s_[50 : 50 + side, 61 : 61 + side]
    truth[spot] = np.random.default_rng(0).uniform(500, 3500, 30)
    values = np.tile(COARSE, (12, 12, 1))
    values[:32, :32] = reduce(truth, 4, Blur("gaussian"))
    assert all(
        patch.row or patch.column for patch in scene_statistics(hsisr.Cube(values), 4).patches
    )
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


def test_the_survey_finds_each_bands_noise():
    deviations = np.linspace(10, 40, 60)
    values = scene(96, 96, 60) + np.random.default_rng(0).standard_normal((96, 96, 60)) * deviations
    statistics = scene_statistics(hsisr.Cube(values), 4)
    assert np.median(
        statistics.basis.noise.sqrt().numpy() * statistics.unit / deviations
    ) == pytest.approx(1, abs=0.15)


def test_repeated_pixels_lower_the_trust_and_flat_or_mirrored_areas_do_not():
    flat, repeated = COARSE.copy(), COARSE.copy()
    flat[:16], repeated[:, 1::5] = 7, COARSE[:, :-1:5]
    mirrored = np.pad(COARSE[:8, :8], ((12, 12), (12, 12), (0, 0)), "symmetric")
    assert scene_statistics(hsisr.Cube(mirrored), 4).repeated_share == 0
    assert scene_statistics(hsisr.Cube(flat), 4).trust[0] > 0.95
    assert scene_statistics(hsisr.Cube(repeated), 4).trust[0] < 0.6

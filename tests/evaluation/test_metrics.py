import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import mean_squared_error, peak_signal_noise_ratio, structural_similarity

import hsisr
from hsisr.core import gaps
from tests.support import scene

sides = st.integers(11, 150)


def pair(rows=40, columns=36, bands=5, dtype="float64", seed=0):
    truth = scene(rows, columns, bands, dtype, seed)
    return (truth + np.random.default_rng(seed).normal(10, 60, truth.shape)).astype(dtype), truth


@given(
    sides,
    sides,
    st.integers(2, 6),
    st.sampled_from(["uint16", "float32", "float64"]),
    st.integers(0, 99),
)
def test_all_seven_agree_with_scikit_image_and_their_definitions(rows, columns, bands, dtype, seed):
    result, truth = pair(rows, columns, bands, dtype, seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gaps, "SCAN_VALUES", 1000)
        scores = hsisr.metrics(result, truth, scale=2)
    x, y, peak = result.astype(float), truth.astype(float), float(truth.max())
    each = list(zip(x.transpose(2, 0, 1), y.transpose(2, 0, 1), strict=True))
    cosines = (x * y).sum(2) / np.linalg.norm(x, axis=2) / np.linalg.norm(y, axis=2)
    expected = {
        "psnr": peak_signal_noise_ratio(y, x, data_range=peak),
        "mpsnr": np.mean([peak_signal_noise_ratio(b, a, data_range=peak) for a, b in each]),
        "ssim": structural_similarity(
            y,
            x,
            data_range=peak,
            channel_axis=2,
            gaussian_weights=True,
            use_sample_covariance=False,
        ),
        "sam": np.degrees(np.arccos(cosines.clip(-1, 1))).mean(),
        "cc": np.mean([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in each]),
        "rmse": math.sqrt(mean_squared_error(y, x)),
        "ergas": 50
        * math.sqrt(np.mean([mean_squared_error(b, a) / b.mean() ** 2 for a, b in each])),
    }
    assert scores.seven() == pytest.approx(expected, rel=1e-4)


def test_identical_cubes_score_perfectly():
    truth = scene()
    perfect = {
        "psnr": math.inf,
        "mpsnr": math.inf,
        "ssim": 1,
        "sam": 0,
        "cc": 1,
        "rmse": 0,
        "ergas": 0,
    }
    assert hsisr.metrics(truth, truth).seven() == pytest.approx(perfect)


def test_peaks_can_be_given_or_taken_per_band():
    truth = np.ones((4, 4, 2)) * [10, 100]
    assert hsisr.metrics(truth + 1, truth).mpsnr == pytest.approx(40)
    assert hsisr.metrics(truth + 1, truth, band_peak=True).mpsnr == pytest.approx(30)
    assert hsisr.metrics(truth + 1, truth, peak=1000).psnr == pytest.approx(60)


def test_gaps_in_either_cube_count_in_no_metric():
    result, truth = pair()
    expected = hsisr.metrics(result[7:, :30, 1:], truth[7:, :30, 1:]).seven()
    truth[:7], truth[..., 0], result[:, 30:] = np.nan, -32768, -9999
    scores = hsisr.metrics(result, truth, peak=truth[7:, :30, 1:].max(), allow_missing=True)
    assert scores.seven() == pytest.approx(expected, rel=1e-6)
    assert scores.bands_left_out["mpsnr"] == 1


def test_undefined_bands_are_left_out_and_counted():
    result, truth = pair()
    truth[..., 0], truth[..., 1] = 0, 500
    scores = hsisr.metrics(result, truth)
    assert scores.bands_left_out == {"mpsnr": 0, "ssim": 0, "cc": 2, "ergas": 1}
    assert scores.cc == pytest.approx(hsisr.metrics(result[..., 2:], truth[..., 2:]).cc)


def test_sam_skips_all_zero_spectra():
    result, truth = np.array([[[1.0, 0], [0, 0], [2, 5]]]), np.array([[[1.0, 1], [3, 4], [0, 0]]])
    assert hsisr.metrics(result, truth).sam == pytest.approx(45)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_only_rmse_depends_on_the_unit(unit):
    result, truth = pair(dtype="float32")
    expected = hsisr.metrics(result, truth).seven()
    expected["rmse"] *= unit
    assert hsisr.metrics(result * unit, truth * unit).seven() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("fill", [0, 500, 65535])
def test_undeclared_dead_bands_change_no_score_of_an_evaluation(fill):
    truth = scene(48, 48, 6, "uint16")
    with_dead = np.insert(truth, [2] * 5, fill, 2)
    clean, dead = (
        hsisr.evaluate(cube, 4, degrade="gaussian", precision="float32").first
        for cube in (truth, with_dead)
    )
    assert dead.scores.seven() == pytest.approx(clean.scores.seven(), rel=1e-2)

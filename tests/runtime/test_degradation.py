import numpy as np
import pytest

from hsisr import Cube
from hsisr.runtime import degradation
from hsisr.runtime.degradation import Degradation, degrade
from hsisr.sensor.blur import BLURS, Blur
from hsisr.sensor.resample import reduce
from tests.support import scene


def degraded(values, *how):
    with degrade(Cube(values), Degradation(*how)) as coarse:
        return coarse.read(coarse.bounds)


@pytest.mark.parametrize("blur", [Blur(kind) for kind in BLURS])
def test_tiles_give_the_whole_reduction_of_the_cropped_scene(blur, monkeypatch):
    monkeypatch.setattr(degradation, "FINE_TILE", 12)
    values = scene(43, 37, 3)
    np.testing.assert_allclose(degraded(values, 4, blur), reduce(values[:40, :36], 4, blur), 1e-5)


def test_noise_is_each_bands_mean_over_the_snr_and_follows_the_seed():
    values = np.ones((200, 200, 2)) * [10, 1000]
    noisy = degraded(values, 2, Blur("box"), 20, 1)
    np.testing.assert_allclose(noisy.std((0, 1)), [0.5, 50], 0.03)
    assert (noisy == degraded(values, 2, Blur("box"), 20, 1)).all()
    assert (noisy != degraded(values, 2, Blur("box"), 20, 2)).any()


def test_a_gap_takes_its_own_coarse_pixel_and_tints_no_other():
    values = np.full((16, 16, 2), 50, "int16")
    values[5, 9, 1] = -9999
    expected = np.full((4, 4, 2), 50.0)
    expected[1, 2, 1] = np.nan
    np.testing.assert_allclose(degraded(values, 4, Blur("gaussian")), expected, 1e-6)

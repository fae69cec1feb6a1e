import numpy as np
import pytest

import hsisr
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce
from tests.support import blocks, scene, slanted_border


@pytest.mark.parametrize("blur", ["auto", "gaussian"])
def test_a_hole_stays_its_own_size(blur):
    values = scene()
    values[5:8, 6:10], values[15, 3, 7], values[1, 1, 0] = np.nan, np.nan, np.inf
    result = hsisr.upscale(values, 4, blur=blur)
    assert (np.isnan(result) == blocks(np.isnan(values), 4)).all()
    assert (np.isinf(result) == blocks(np.isinf(values), 4)).all()


@pytest.mark.parametrize(
    ("nodata", "declared"), [(0, True), (32767, True), (-9999, False), (-32768, False)]
)
def test_what_lies_in_the_gaps_never_reaches_a_valid_pixel(nodata, declared):
    values, gaps = scene(dtype="int16"), np.zeros((24, 20, 12), bool)
    gaps[slanted_border(24, 20)] = gaps[..., 4] = gaps[10:, 12:, 9] = True
    result = hsisr.upscale(
        np.where(gaps, nodata, values).astype("int16"), 4, nodata=nodata if declared else None
    )
    with_nan = hsisr.upscale(np.where(gaps, np.nan, values).astype("float32"), 4)
    assert ((result == nodata) == blocks(gaps, 4)).all()
    assert np.nanmax(np.abs(result - with_nan)) <= 0.51


def test_there_is_no_dark_rim_along_a_border():
    values = np.full((24, 20, 4), 3000, "int16") + (scene(bands=4) / 400).astype("int16")
    values[slanted_border(24, 20)] = 0
    result = hsisr.upscale(values, 4, nodata=0)
    assert 2990 < result[result != 0].min() <= result.max() < 3020


def test_pixels_near_a_border_still_beat_bicubic():
    truth, border = scene(128, 128), slanted_border(32, 32)
    coarse = np.where(border[..., None], np.nan, reduce(truth, 4, Blur("gaussian")))
    near = blocks(np.roll(border, 2, 1) & ~border, 4)
    ours, plain = (hsisr.upscale(coarse, 4, model=model) for model in ("cssfenet", "bicubic"))
    assert np.square(ours - truth)[near].mean() < np.square(plain - truth)[near].mean()


def test_dead_bands_change_nothing_in_the_others():
    values = scene()
    dead = np.insert(values, [0, 5], -32768, 2)
    live = np.delete(hsisr.upscale(dead, 4, precision="float32"), [0, 6], 2)
    np.testing.assert_allclose(live, hsisr.upscale(values, 4, precision="float32"), atol=0.5)


def test_a_cube_with_no_data_at_all_stays_so():
    assert np.isnan(hsisr.upscale(np.full((5, 4, 3), np.nan), 2, blur="box")).all()


def test_a_small_valid_area_is_found_and_sharpened():
    values = np.full((300, 300, 6), np.nan, "float32")
    values[260:280, 10:30] = scene(20, 20, 6)
    result = hsisr.upscale(values, 2, window=(260, 10, 20, 20))
    plain = hsisr.upscale(values, 2, window=(260, 10, 20, 20), model="bicubic")
    assert np.abs(np.diff(result, axis=0)).max() > 1.1 * np.abs(np.diff(plain, axis=0)).max()


@pytest.mark.parametrize(
    ("dtype", "nodata"), [("uint8", 0), ("uint8", 255), ("uint8", 100), ("float32", 0)]
)
def test_a_valid_pixel_never_becomes_nodata(dtype, nodata):
    values = np.random.default_rng(0).choice([1, 99, 101, 254], (12, 12, 3)).astype(dtype)
    assert (hsisr.upscale(values, 4, nodata=nodata) != nodata).all()


def test_overshoot_is_clipped_and_does_not_wrap():
    values = np.zeros((12, 12, 3), "uint16")
    values[:, 6:] = 65535
    result = hsisr.upscale(values, 4)
    assert result[:, :22].max() < 20_000 < 45_000 < result[:, 26:].min()


def test_nan_becomes_a_declared_value_in_an_integer_output():
    values = scene()
    values[2, 3] = np.nan
    result = hsisr.upscale(hsisr.Cube(values), 2, dtype="uint16")
    assert ((result.data == result.metadata.nodata) == blocks(np.isnan(values), 2)).all()

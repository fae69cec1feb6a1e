"""Inputs on which a sharpener can give absurd values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.ndimage import distance_transform_cdt, maximum_filter, minimum_filter

import hsisr
from hsisr.evaluation.demo_scene import make_scene
from hsisr.sensor.blur import BLURS, Blur
from hsisr.sensor.resample import enlarge, reduce
from tests.support import (
    MODELS,
    SHARED,
    blocks,
    chart,
    gain,
    needs_shared,
    scene,
    slanted_border,
)

both_networks = pytest.mark.parametrize("model", MODELS)
ENMAP = SHARED / "data" / "validation" / "enmap_potsdam.mat"
GAUSSIAN = Blur("gaussian")


def assert_within_limits(result, values, scale):
    least, most = (
        blocks(extreme(values.astype(float), (3, 3, 1)), scale)
        for extreme in (minimum_filter, maximum_filter)
    )
    rounding = 1e-6 * np.maximum(abs(least), abs(most))
    assert np.isfinite(result).all()
    assert (result >= least - 2 * (most - least) - rounding).all()
    assert (result <= most + 2 * (most - least) + rounding).all()
    assert (result[least >= 0] >= 0).all()


@settings(max_examples=150)
@given(
    st.data(),
    st.sampled_from(["float32", "float64", "int16", "uint8", "int32"]),
    st.sampled_from(MODELS),
    st.sampled_from(["auto", "auto", "gaussian:0.1", "box"]),
    st.integers(2, 9),
)
def test_any_finite_input_gives_a_finite_result_within_the_limits(data, dtype, model, blur, scale):
    shape = data.draw(st.tuples(st.integers(1, 12), st.integers(1, 12), st.integers(1, 30)))
    finite = {"allow_nan": False, "allow_infinity": False} if "float" in dtype else None
    values = data.draw(arrays(dtype, shape, elements=finite))
    if dtype == "float64":  # The test's own arithmetic must not overflow.
        values = values / 8
    if data.draw(st.booleans()):  # The drawn values, as defects in an ordinary scene.
        usual = scene(*shape, dtype, peak=250)
        values = np.where(values == values.flat[-1], usual, values)
    result = hsisr.upscale(values, scale, model=model, blur=blur, band_axis=2)
    assert_within_limits(result, values, scale)


@both_networks
@pytest.mark.parametrize("blur", ["auto", "gaussian"])
def test_a_square_on_a_plain_ground_stays_within_the_limits(model, blur):
    values = np.full((48, 48, 40), 100.0)
    values[20:26, 20:26] = 4000
    result = hsisr.upscale(values, 4, model=model, blur=blur)
    assert_within_limits(result, values, 4)
    assert result.max() < 5000


@both_networks
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("blur", BLURS)
def test_a_drawn_chart_beats_bicubic(request, model, grey, blur):
    if (model, grey, blur) == ("cssfenet", False, "none"):
        request.applymarker(pytest.mark.xfail(reason="these weights are 0.04 dB below bicubic"))
    truth = chart(grey=grey)
    coarse = reduce(truth, 4, Blur(blur))
    result = hsisr.upscale(coarse, 4, model=model)
    assert_within_limits(result, coarse, 4)
    assert gain(result, enlarge(coarse, 4), truth) > (0 if blur == "none" else 2)


@pytest.mark.parametrize("model", [*MODELS, "bicubic"])
def test_the_floor_is_local_and_at_the_physical_zero(model):
    values = np.full((16, 40, 2), 1000, "int16")
    values[:, 6:12] = values[:, 26:32] = 5000
    values[:, 20:26] = 990
    metadata = hsisr.Metadata(scales=(1e-4,) * 2, offsets=(-0.1,) * 2)
    result = hsisr.upscale(hsisr.Cube(values, metadata), 4, model=model).data
    assert result[:, :64].min() == 1000
    assert result[:, 96:104].min() < 990


@needs_shared
@both_networks
def test_a_few_negative_values_make_no_others_negative(model):
    values = hsisr.read(ENMAP).data
    assert values.min() < 0
    assert_within_limits(hsisr.upscale(values, 4, model=model, dtype="float32"), values, 4)


def checkerboard(fine):
    """The amplitude at the coarse Nyquist frequency of both axes, over that at a quarter of it."""
    spectrum = np.abs(np.fft.fft2(fine.mean(2)))
    down, across = (8 * abs(np.fft.fftfreq(side)) for side in spectrum.shape)
    near = [np.ix_(abs(down - at) < 0.15, abs(across - at) < 0.15) for at in (1, 0.25)]
    return spectrum[near[0]].mean() / spectrum[near[1]].mean()


@needs_shared
@both_networks
@pytest.mark.parametrize("blur", ["gaussian", "gaussian:0.1"])
def test_naming_too_strong_a_blur_draws_no_checkerboard(model, blur):
    values = hsisr.read(ENMAP).data
    result = hsisr.upscale(values, 4, model=model, blur=blur)
    # Even ground whose spectrum falls as slowly as 1/f has a quarter.
    assert checkerboard(result) < 0.25
    assert 3 * values.min() < result.min() < result.max() < 1.4 * values.max()


@both_networks
@pytest.mark.parametrize("count", [1, 16])
@pytest.mark.parametrize("bands", [slice(None), slice(12)])
def test_saturated_blocks_spoil_neither_their_surroundings_nor_the_rest(model, count, bands):
    truth = make_scene(384).data[..., ::4].astype("float32") * 0.6
    clean, saturated = reduce(truth, 4, GAUSSIAN), np.zeros((96, 96), bool)
    for index in range(count):
        saturated[10 + index // 4 * 23 :, 12 + index % 4 * 22 :][:3, :3] = True
    values, distance = clean.copy(), blocks(distance_transform_cdt(~saturated), 4)
    values[saturated, bands] = 65535
    result = hsisr.upscale(values, 4, model=model)
    for ring in (2, 3, 4):
        assert gain(result, enlarge(values, 4), truth, distance == ring) > 0
    assert gain(result, hsisr.upscale(clean, 4, model=model), truth, distance > 4) > -0.1


@both_networks
def test_an_undeclared_border_of_zeros_stays_zero_and_feeds_no_neighbour(model):
    truth, border = scene(128, 128), slanted_border(32, 32)
    values = np.where(border[..., None], 0, reduce(truth, 4, GAUSSIAN))
    result = hsisr.upscale(hsisr.Cube(values), 4, model=model)
    assert (result.data == hsisr.upscale(values, 4, model=model, nodata=0)).all()
    assert (result.data.any(2) == ~blocks(border, 4)).all()
    assert result.metadata.nodata is None
    assert hsisr.metrics(result, truth).rmse > 0.1 * truth.mean()
    rim = blocks(distance_transform_cdt(~border) == 1, 4)
    assert gain(result.data, hsisr.upscale(values, 4, model="bicubic", nodata=0), truth, rim) > -1


def test_a_black_pixel_of_a_few_bands_is_real():
    values = scene(bands=7)
    values[5:7, 5:7] = 0
    assert hsisr.upscale(values, 4)[20:28, 20:28].any()


def calm_water(side, bands, rng):
    return (200 + rng.normal(0, 3, (side, side, bands))).astype("float32")


@both_networks
@pytest.mark.parametrize("blur", ["auto", "box"])
def test_a_boat_within_one_coarse_pixel_is_sharpened(model, blur):
    truth, near = calm_water(128, 40, np.random.default_rng(0)), np.s_[52:72, 56:76]
    truth[61:63, 65:68] = np.linspace(2000, 3000, 40)
    coarse = reduce(truth, 4, Blur("box"))
    result = hsisr.upscale(coarse, 4, model=model, blur=blur)
    assert gain(result, enlarge(coarse, 4), truth, near) > 0
    assert gain(result, blocks(coarse, 4), truth, near) > 0


@both_networks
@pytest.mark.parametrize("bands", [[7], [7, 8, 20]])
def test_a_defect_in_a_few_bands_is_contained(model, bands):
    values = calm_water(32, 40, np.random.default_rng(0))
    values[15, 16, bands] += 5000
    result = hsisr.upscale(values, 4, model=model)
    assert ((result > 250) == blocks(values > 250, 4)).all()
    assert (result[60:64, 64:68, bands] == values[15, 16, bands]).all()


@both_networks
@pytest.mark.parametrize("seed", range(3))
def test_a_small_island_gains_as_much_as_it_would_alone(model, seed):
    land, rng = make_scene(160, seed).data[40:120, 40:120, ::4], np.random.default_rng(seed)
    (row, column), truth = rng.integers(5, 135, 2), np.full((640, 640, 30), 150, "float32")
    truth[4 * row :, 4 * column :][:80, :80] = land
    values = reduce(truth, 4, GAUSSIAN) + rng.normal(0, 8, (160, 160, 30))
    alone = hsisr.upscale(values[row:, column:][:20, :20], 4, model=model)
    result = hsisr.upscale(values, 4, model=model, window=(row, column, 20, 20))
    assert gain(result, alone, land, np.s_[8:-8, 8:-8]) > -0.3

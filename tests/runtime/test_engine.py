import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hsisr
from hsisr.model import limits
from hsisr.model.coarse import Coarse
from hsisr.model.module import Model
from hsisr.runtime import plan
from hsisr.sensor.blur import BLURS, Blur
from hsisr.sensor.resample import enlarge, reduce
from tests.support import MODELS, close, scene, slanted_border

EXACT = {"precision": "float32"}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("blur", "scale", "bands"), [("auto", 2, 20), ("gaussian", 2, 30), ("auto", 5, 30)]
)
def test_no_seams_whatever_the_tiles_strips_and_chunks(model, blur, scale, bands, monkeypatch):
    values = scene(70, 44, bands)
    values[slanted_border(70, 44)] = values[40:45, 30:33, 3] = np.nan
    whole = hsisr.upscale(values, scale, model=model, blur=blur, **EXACT)
    monkeypatch.setattr(plan, "STRIP_BYTES", 1)
    monkeypatch.setattr(plan, "STRIP_ROWS", (23, 23))
    monkeypatch.setattr(plan, "CPU_CHUNK_VALUES", 5000)
    close(hsisr.upscale(values, scale, model=model, blur=blur, tile=17, **EXACT), whole)


@pytest.mark.parametrize(("seed", "blur"), [*enumerate(["auto", "box", "gaussian"] * 2)])
@pytest.mark.filterwarnings("ignore:Some pixels repeat")
def test_defects_are_found_and_filled_alike_in_any_pieces(seed, blur):
    rng, values = np.random.default_rng(seed), scene(26, 30, 12)
    for mark in (np.nan, 0, -5.0):
        values[rng.random(values.shape[:2]) < 0.05] = mark
    values[rng.random(values.shape) < 0.002] = 1e6
    values[5:17, 9:20, 4] = np.nan
    whole = hsisr.upscale(values, 2, blur=blur, **EXACT)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan.Plan, "pieces", lambda self, window, bands: window.even_tiles(7))
        pieces = hsisr.upscale(values, 2, blur=blur, **EXACT)
    np.testing.assert_allclose(pieces, whole, atol=0.05)


@pytest.mark.parametrize("suffix", [".bsq", ".bip", ".mat"])
@pytest.mark.parametrize(("scale", "border"), [(4, -9999), (4, 0), (3, -9999), (2, 0)])
def test_empty_ends_are_not_rendered_and_keep_their_value(suffix, scale, border, monkeypatch):
    values, rendered, render = scene(20, 40, 10, "int16"), [], Model.render
    values[:, :9] = values[:, 30:] = border
    cube = hsisr.Cube(values, hsisr.Metadata(nodata=-9999))

    def recording(self, synthesis, window, *rest):
        rendered.append(window.columns)
        return render(self, synthesis, window, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Model, "render", recording)
        hsisr.upscale(cube, scale, f"out{suffix}", **EXACT)
    assert max(rendered) == 21
    monkeypatch.setattr(Coarse, "occupied", lambda self, window: window)
    everywhere = hsisr.upscale(cube, scale, **EXACT).data
    assert (everywhere[:, : 9 * scale] == border).all()
    np.testing.assert_allclose(hsisr.read(f"out{suffix}").data, everywhere, atol=1)


@given(
    st.integers(1, 40),
    st.integers(1, 7),
    st.integers(1, 9),
    st.integers(5, 30),
    st.integers(2, 16),
)
def test_any_size_and_any_tile_give_one_result(rows, columns, bands, tile, scale):
    values = scene(rows, columns, bands)
    whole = hsisr.upscale(values, scale, **EXACT)
    assert whole.shape == (rows * scale, columns * scale, bands)
    close(hsisr.upscale(values, scale, tile=tile, **EXACT), whole)


@pytest.mark.parametrize("options", [{}, {"blur": "bicubic"}, {"model": "frlgn", "ensemble": True}])
def test_a_window_gives_the_whole_runs_pixels(options):
    values = scene(60, 12, 6)
    part = hsisr.upscale(values, 2, window=(45, 3, 9, 7), **options, **EXACT)
    close(part, hsisr.upscale(values, 2, **options, **EXACT)[90:108, 6:20])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("gain", "offset"), [(1e-4, 0), (1e-30, 0), (1e25, 0), (3, -5e4), (1e-3, 1e7)]
)
def test_any_unit_and_offset_give_the_same_result_in_that_unit(model, gain, offset):
    values = scene(16, 14, 20, "float64") - 1500
    moved = hsisr.upscale(values * gain + offset, 4, model=model, **EXACT)
    close((moved - offset) / gain, hsisr.upscale(values, 4, model=model, **EXACT))


def test_each_band_may_have_its_own_unit():
    values, gains = scene(16, 14, 8), np.geomspace(1, 1e-3, 8, dtype="float32")
    close(hsisr.upscale(values * gains, 4, **EXACT) / gains, hsisr.upscale(values, 4, **EXACT))


@pytest.mark.parametrize("model", [*MODELS, "bicubic"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 30), (5, 3, 20)])
@pytest.mark.parametrize("value", [np.uint8(0), np.float32(0.1), np.int32(2**30 + 1)])
def test_a_constant_cube_stays_exactly_constant(model, shape, value):
    assert (hsisr.upscale(np.full(shape, value), 4, model=model, blur="box") == value).all()


@pytest.mark.parametrize("scale", [2, 3, 8, 13])
def test_the_bicubic_model_is_plain_interpolation(scale):
    values = scene(9, 7, 3)
    close(hsisr.upscale(values, scale, model="bicubic"), enlarge(values, scale), 1e-6)


@pytest.mark.parametrize("blur", [*BLURS, "gaussian:0.15", "gaussian:0.25,0.16"])
@pytest.mark.parametrize("bands", [3, 40, 300])
def test_a_named_blur_gives_the_input_back_but_for_what_the_limits_cut(blur, bands, monkeypatch):
    coarse = reduce(scene(80, 72, bands), 4, Blur.parse(blur))

    def again():
        result = hsisr.upscale(hsisr.Cube(coarse), 4, blur=blur)
        undone = result.metadata.provenance.get("blur_undone", blur)
        return reduce(result.data, 4, Blur.parse(undone))

    assert (again() - coarse).std() < 2e-4 * coarse.max()
    monkeypatch.setattr(limits, "OVERSHOOT", 1000)
    close(again(), coarse)


def test_consistency_does_not_sharpen_the_noise():
    truth = scene(96, 96, 60)
    told, blind = (
        hsisr.evaluate(truth, 4, snr=30, degrade="gaussian", blur=blur).means
        for blur in ("gaussian", "auto")
    )
    assert told["cssfenet"].scores.sam < 1.05 * blind["cssfenet"].scores.sam


def test_the_ensemble_is_nearly_indifferent_to_turning_the_scene():
    values = reduce(scene(64, 64, 6), 4, Blur("box"))

    def disagreement(ensemble):
        turned = hsisr.upscale(np.rot90(values), 4, model="frlgn", blur="box", ensemble=ensemble)
        plain = hsisr.upscale(values, 4, model="frlgn", blur="box", ensemble=ensemble)
        return np.abs(np.rot90(plain) - turned).mean()

    assert disagreement(True) < 0.3 * disagreement(False)


def test_half_precision_stays_close_to_float32():
    values = scene(24, 24, 20)
    exact = hsisr.upscale(values, 4, **EXACT)
    assert (
        np.abs(hsisr.upscale(values, 4) - exact).mean()
        < 0.03 * np.abs(enlarge(values, 4) - exact).mean()
    )

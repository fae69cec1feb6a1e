import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hsisr import UsageError
from hsisr.sensor.blur import BLURS, Blur
from hsisr.sensor.resample import SCALES, enlarge, reduce, restoration, separable

blurs = st.sampled_from([*BLURS, "gaussian:0.15", "gaussian:0.6"]).map(Blur.parse)
scales, sides = st.sampled_from(SCALES), st.integers(1, 20)


def noise(*shape):
    return np.random.default_rng(0).random(shape)


@given(sides, sides, scales, blurs)
def test_a_constant_survives_both_ways(rows, columns, scale, blur):
    fine = enlarge(np.full((rows, columns, 2), 7.0), scale)
    np.testing.assert_allclose(fine, np.full((rows * scale, columns * scale, 2), 7), 1e-6)
    np.testing.assert_allclose(reduce(fine, scale, blur), 7, 1e-6)


@given(scales, blurs)
def test_samples_lie_at_pixel_centres(scale, blur):
    ramp = ((np.arange(16 * scale) + 0.5) / scale)[:, None, None].repeat(scale, 1)
    coarse = reduce(ramp, scale, blur)
    np.testing.assert_allclose(coarse[4:12, 0, 0], np.arange(4, 12) + 0.5, 1e-6)
    np.testing.assert_allclose(
        enlarge(coarse, scale)[6 * scale : 10 * scale], ramp[6 * scale : 10 * scale], 1e-6
    )


@given(sides, sides, scales, blurs)
def test_reducing_commutes_with_flips_and_turns(rows, columns, scale, blur):
    fine = noise(rows * scale, columns * scale, 1)
    turned = reduce(np.rot90(fine), scale, blur)
    np.testing.assert_allclose(turned, np.rot90(reduce(fine, scale, blur)), atol=1e-6)


@given(sides, sides, scales, blurs)
def test_restoration_undoes_enlarging_and_reducing(rows, columns, scale, blur):
    coarse = noise(rows, columns, 1)
    restored = separable(coarse, restoration(rows, scale, blur), restoration(columns, scale, blur))
    np.testing.assert_allclose(reduce(enlarge(restored, scale), scale, blur), coarse, atol=2e-3)


@pytest.mark.parametrize("scale", SCALES)
def test_bicubic_agrees_with_pillow_away_from_the_edges(scale):
    fine = noise(12 * scale, 12 * scale).astype("float32")
    theirs = Image.fromarray(fine).resize((12, 12), Image.Resampling.BICUBIC)
    ours = reduce(fine[..., None], scale, Blur("bicubic"))[..., 0]
    np.testing.assert_allclose(ours[2:-2, 2:-2], np.array(theirs)[2:-2, 2:-2], atol=1e-5)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(("blur", "mode"), [("none", "bicubic"), ("box", "area")])
def test_none_and_box_are_what_torch_does(scale, blur, mode):
    fine = noise(5 * scale, 3 * scale)
    theirs = torch.nn.functional.interpolate(torch.tensor(fine)[None, None], (5, 3), mode=mode)
    np.testing.assert_allclose(
        reduce(fine[..., None], scale, Blur(blur))[..., 0], theirs[0, 0], atol=1e-6
    )


@pytest.mark.parametrize("mtf", [0.1, 0.3, 0.5])
def test_a_gaussian_has_its_mtf_at_the_coarse_nyquist_frequency(mtf):
    wave = np.sin(np.pi * (np.arange(80) + 0.5) / 4)[:, None, None].repeat(4, 1)
    assert reduce(wave, 4, Blur("gaussian", mtf))[10, 0, 0] == pytest.approx(mtf, abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "lanczos",
        "box:3",
        "gaussian:",
        "gaussian:1",
        "gaussian:nan",
        "gaussian:0.3,",
        "gaussian:.3,.3,.3",
    ],
)
def test_a_wrong_blur_is_refused(text):
    with pytest.raises(UsageError):
        Blur.parse(text)


def test_two_mtfs_are_for_x_and_then_y():
    blur, wave = Blur.parse("gaussian:0.25,0.16"), np.sin(np.pi * (np.arange(80) + 0.5) / 4)
    along_x = np.tile(wave, (80, 1))[..., None]
    assert reduce(along_x, 4, blur)[10, 10, 0] == pytest.approx(0.25, abs=1e-3)
    assert reduce(along_x.swapaxes(0, 1), 4, blur)[10, 10, 0] == pytest.approx(0.16, abs=1e-3)
    assert str(blur) == "gaussian:0.25,0.16"
    assert [axis.response(4) for axis in blur.axes] == pytest.approx([0.16, 0.25], abs=1e-3)

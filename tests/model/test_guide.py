"""What a guide adds, and that a bad one does no harm."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import hsisr
from hsisr.core.window import Window
from hsisr.model import calibration
from hsisr.model.guide.pair import measure_pair
from hsisr.model.guide.warp import Sheet, Warp, reader_of
from hsisr.runtime import plan
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce
from tests.support import MODELS, blocks, close, gain, guided_case, scene, slanted_border

TRUTH, COARSE, GUIDE = guided_case()
INNER = np.s_[24:-24, 24:-24]


def guided(guide=GUIDE, coarse=COARSE, **how):
    """The result, and the report on the guide."""
    done = hsisr.upscale(coarse, 4, "out.hdr", guide=guide, overwrite=True, **how)
    return hsisr.read("out.hdr").data, done.guide


@pytest.fixture(scope="module")
def clean():
    return hsisr.upscale(COARSE, guide=GUIDE)


@pytest.fixture(scope="module")
def unguided():
    return hsisr.upscale(COARSE, 4, blur="gaussian")


@pytest.mark.parametrize("model", [*MODELS, "bicubic"])
@pytest.mark.parametrize(("bands", "least"), [([1], 2), ([0, 1, 2], 6)])
def test_a_guide_adds_to_either_network(model, bands, least):
    result = hsisr.upscale(COARSE, guide=GUIDE[..., bands], model=model)
    assert gain(result, hsisr.upscale(COARSE, 4, model=model, blur="gaussian"), TRUTH) > least


def test_what_it_adds_reduces_to_zero():
    coarse = COARSE - 1e4  # Negative values have no floor.
    result, report = guided(coarse=coarse)
    added = result - hsisr.upscale(coarse, 4, blur=report.blur)
    assert abs(reduce(added, 4, Blur.parse(report.blur))).max() < 2e-3 * abs(added).max()


def test_only_the_floor_limits_it():
    truth = np.full((128, 128, 6), 50, "float32") * (scene(128, 128, 6) > 1500)
    truth[62, 61] = truth[90, 30] = 4000
    coarse = reduce(truth, 4, Blur("gaussian"))
    result = hsisr.upscale(coarse, guide=truth.mean(2))
    assert result.min() == 0
    assert result[62, 61].min() > 4 * coarse.max()


def test_its_unit_and_its_gamma_do_not_matter(clean):
    close(hsisr.upscale(COARSE, guide=GUIDE * [1e-9, -3, 1e7] + [0, 500, 0]), clean, 0.01)
    result, report = guided(
        (255 * (GUIDE / GUIDE.max()).clip(0) ** (1 / 2.2)).round().astype("uint8")
    )
    assert report.gamma == 2.2
    assert gain(result, clean, TRUTH) > -1.5


@pytest.mark.parametrize("shift", [(0, 0), (0.3, -1.6), (-13.2, 12.7)])
def test_a_shift_is_found_to_a_tenth_of_a_fine_pixel(shift, unguided):
    result, report = guided(ndimage.shift(GUIDE, (*shift, 0), mode="reflect"))
    assert report.shift == pytest.approx(shift, abs=0.1)
    assert gain(result, unguided, TRUTH, INNER) > 4


@pytest.mark.parametrize(("side", "degrees", "zoom"), [(192, 3, 1.03), (768, -4, 0.96)])
def test_a_second_cameras_turn_and_zoom_are_found(side, degrees, zoom):
    truth = scene(side, side, 6)
    coarse, guide = reduce(truth, 4, Blur("gaussian")), truth
    middle, turn = (side - 1) / 2, zoom * np.exp(1j * np.radians(degrees))
    rows, columns = np.indices(guide.shape[:2]) - middle
    places = (columns + 1j * rows) / turn + middle * (1 + 1j)
    turned = ndimage.map_coordinates(guide[..., 1], [places.imag, places.real], cval=np.nan)
    result, report = guided(turned, coarse)
    assert (report.rotation, 100 * report.zoom) == pytest.approx((degrees, 100 * zoom), abs=0.05)
    assert gain(result, hsisr.upscale(coarse, 4), truth, INNER) > 1


def test_a_shift_may_vary_smoothly_over_a_large_scene():
    truth = scene(768, 768, 6)
    rows, columns = np.indices(truth.shape[:2])
    down, across = 3 * np.cos(columns / 768 * np.pi), 12 * (rows / 768 - 0.5) ** 2
    bent = ndimage.map_coordinates(truth[..., 1], [rows + down, columns + across], mode="reflect")
    cubes = reduce(truth, 4, Blur("gaussian")), bent[..., None]
    readers, whole = [reader_of(torch.from_numpy(x)[None]) for x in cubes], Window(0, 0, 192, 192)
    pair = measure_pair(*readers, Warp.none(whole, 4), whole, hsisr.Metadata(), None)
    assert abs(4 * pair.registration.warp.shifts(whole, 4).numpy() + [down, across]).max() < 0.1


@pytest.mark.parametrize("blur", ["gaussian:0.45,0.2", "gaussian:0.6", "box", "bicubic"])
def test_the_pair_shows_the_blur(blur):
    found = Blur.parse(guided(coarse=reduce(TRUTH, 4, Blur.parse(blur)))[1].blur)
    assert found.kind == Blur.parse(blur).kind
    assert [a.mtf for a in found.axes] == pytest.approx(
        [a.mtf for a in Blur.parse(blur).axes], abs=0.02
    )


def test_the_blur_that_the_pair_shows_is_undone_whatever_the_cube_alone_suggests(monkeypatch):
    coarse = reduce(TRUTH, 4, Blur.parse("gaussian:0.4,0.15"))
    monkeypatch.setattr(calibration, "expected_mtf", lambda *_: torch.full((1, 2), 0.8))
    result, report = guided(coarse=coarse, precision="float32")
    assert hsisr.read("out.hdr").metadata.provenance["blur_undone"] == report.blur
    assert abs(reduce(result, 4, Blur.parse(report.blur)) - coarse).mean() < 0.005 * coarse.mean()
    cube, guide = (torch.tensor(x).movedim(2, 0)[None] for x in (coarse, GUIDE))
    close(hsisr.load_model()(cube, guide=guide)[0].detach().movedim(0, 2), result, 1e-3)


@pytest.mark.parametrize("fault", ["cloud", "shadow", "change", "hole", "zeros"])
def test_a_bad_tenth_of_the_guide_does_no_harm(fault, clean, unguided):
    bad = np.zeros(GUIDE.shape[:2], bool)
    bad[50:111, 70:131] = True
    faults = {"cloud": 6000 + 0.3 * np.flip(GUIDE), "change": np.roll(GUIDE, (90, 70), (0, 1))}
    faults |= {"shadow": 0.3 * GUIDE, "hole": np.nan, "zeros": 0}
    result = hsisr.upscale(COARSE, guide=np.where(bad[..., None], faults[fault], GUIDE))
    distance = ndimage.distance_transform_cdt(~bad)
    assert gain(result, unguided, TRUTH, bad) > -0.3
    assert gain(result, unguided, TRUTH, (distance > 0) & (distance <= 16)) > -0.3
    assert gain(result, clean, TRUTH, distance > 16) > -0.5


@pytest.mark.parametrize("kind", ["noise", "elsewhere", "upside down", "blank"])
def test_a_guide_of_something_else_is_refused(kind):
    guides = {"noise": np.random.default_rng(0).random(GUIDE.shape), "blank": 0 * GUIDE + 7,
              "elsewhere": scene(192, 192, 2), "upside down": GUIDE[::-1]}  # fmt: skip
    with pytest.raises(hsisr.HsisrError, match=r"cannot guide.*(same ground|blank)"):
        hsisr.upscale(COARSE, guide=guides[kind])


def test_bands_that_the_guide_says_nothing_about_keep_the_unguided_result():
    truth = np.dstack([TRUTH[..., :20], scene(192, 192, 20, seed=3)])
    coarse = reduce(truth, 4, Blur("gaussian"))
    result, report = guided(coarse=coarse)
    alone = hsisr.upscale(coarse, 4, blur=report.blur)
    assert gain(result[..., 20:], alone[..., 20:], truth[..., 20:]) > -0.05
    first, *_, last = report.explained.values()
    assert last < 0.1 < 0.9 < first


@pytest.mark.parametrize("output", ["a.bsq", "a.mat"])
def test_tiles_strips_and_windows_give_the_same_pixels(monkeypatch, output):
    _, coarse, guide = guided_case(384)
    coarse, guide = coarse[..., :6], ndimage.shift(guide, (2.5, -1, 0), cval=np.nan)
    guide[100:140, 200:260] = np.nan
    whole = hsisr.upscale(coarse, guide=guide, precision="float32")
    monkeypatch.setattr(plan, "STRIP_ROWS", (16, 16))
    hsisr.upscale(
        coarse, 4, output, guide=guide, precision="float32", tile=30, window=(20, 40, 32, 20)
    )
    close(hsisr.read(output).data, whole[80:208, 160:240], 3e-4)


def test_the_cubes_gaps_and_type_are_kept():
    border, coarse = slanted_border(48, 48), COARSE.astype("int16")
    coarse[border] = coarse[..., 7] = -9999
    result = hsisr.upscale(coarse, guide=GUIDE)
    assert result.dtype == "int16"
    assert ((result == -9999) == blocks(coarse == -9999, 4)).all()
    rim = blocks(ndimage.distance_transform_cdt(~border) == 1, 4)
    assert (
        gain(
            result[..., 8:], hsisr.upscale(coarse, 4, blur="gaussian")[..., 8:], TRUTH[..., 8:], rim
        )
        > -0.1
    )


def test_the_module_gives_the_tilers_result_and_passes_gradients():
    cube, guide = (torch.tensor(x).movedim(2, 0)[None].requires_grad_() for x in (COARSE, GUIDE))
    fine = hsisr.load_model()(cube, guide=guide)
    close(
        fine[0].detach().movedim(0, 2),
        hsisr.upscale(COARSE, guide=GUIDE, precision="float32"),
        3e-4,
    )
    fine.square().mean().backward()
    assert all(x.grad.isfinite().all() and x.grad.any() for x in (cube, guide))


def test_the_uncertainty_is_lower_where_the_guide_helps():
    guide = GUIDE.copy()
    guide[:, 96:] = np.nan
    hsisr.upscale(COARSE, 4, "a.tif", guide=guide, uncertainty="guided.tif")
    hsisr.upscale(COARSE, 4, "b.tif", blur="gaussian", uncertainty="alone.tif")
    ours, alone = (hsisr.read(name).data for name in ("guided.tif", "alone.tif"))
    assert ours[:, :88].mean() < alone[:, :88].mean()
    close(ours[:, 150:], alone[:, 150:], 0.02)


def test_bands_of_noise_and_stray_values_in_a_guide_do_no_harm():
    pan, noise = GUIDE[..., :1].copy(), np.random.default_rng(0).normal(size=(192, 192, 2))
    expected = hsisr.upscale(COARSE, guide=pan)
    pan[50, 50] = 1e30
    assert gain(hsisr.upscale(COARSE, guide=np.dstack([pan, noise])), expected, TRUTH) > -0.2


@pytest.mark.parametrize(("snr", "least"), [(10, 1), (3, -0.3)])
def test_a_guides_noise_is_not_printed(unguided, snr, least):
    noisy = GUIDE + np.random.default_rng(0).normal(0, GUIDE.mean() / snr, GUIDE.shape)
    assert gain(hsisr.upscale(COARSE, guide=noisy), unguided, TRUTH) > least


def test_a_subset_of_the_bands_keeps_its_colours_and_most_of_its_gain(unguided):
    """GDAL #1413: Brovey's ratio makes a band's colour depend on the other bands given."""
    pan, chosen = TRUTH[..., :10].mean(2), [1, 3, 5]
    among_all = hsisr.upscale(COARSE / 1e4, guide=pan)[..., chosen] * 1e4
    alone = hsisr.upscale(COARSE[..., chosen] / 1e4, guide=pan) * 1e4
    assert (
        abs(reduce(alone - among_all, 4, Blur("gaussian"))).mean()
        < 0.01 * COARSE[..., chosen].mean()
    )
    assert alone.mean((0, 1)) == pytest.approx(among_all.mean((0, 1)), rel=1e-3)
    gains = [gain(x, unguided[..., chosen], GUIDE) for x in (alone, among_all)]
    assert gains[0] > max(gains[1] - 1, 1.5)


@pytest.mark.parametrize("shift", [(0, 0), (6.5, -3)])
def test_another_instruments_colours_sharpen_a_single_thermal_band(shift):
    """GDAL #12448. The band follows a contrast of the colours, and hardly their brightness."""
    brightness = GUIDE.mean(2, keepdims=True)
    greenness = GUIDE[..., 1:2] - GUIDE[..., 2:]
    greenness -= np.polyfit(brightness.ravel(), greenness.ravel(), 1)[0] * brightness
    kelvin = 300 - 3 * greenness / greenness.std()
    coarse = reduce(kelvin, 4, Blur("gaussian"))
    result, report = guided(ndimage.shift(GUIDE, (*shift, 0), mode="reflect"), coarse)
    assert report.shift == pytest.approx(shift, abs=0.1)
    assert [axis.mtf for axis in Blur.parse(report.blur).axes] == pytest.approx([0.3] * 2, abs=0.05)
    assert gain(result, hsisr.upscale(coarse, 4), kelvin, INNER) > 2
    with pytest.raises(hsisr.HsisrError, match="same ground"):
        guided(GUIDE[::-1], coarse)


@pytest.mark.parametrize("shift", [(0.125, 0), (0.3, -0.45)])
def test_a_moved_guide_keeps_its_fine_waves(shift):
    def waves(down=0, across=0):
        rows, columns = np.indices((128, 128)) + 4 * np.reshape([down, across], (2, 1, 1))
        return torch.from_numpy(np.sin(1.5 * rows) + np.cos(1.2 * columns)).float()[None, ..., None]

    warp, window = Warp.none(Window(0, 0, 32, 32), 4), Window(12, 12, 8, 8)
    warp.terms[:, 0, 0] = torch.tensor(shift)
    moved, _ = Sheet(reader_of(waves()), warp, window).moved(warp)
    np.testing.assert_allclose(moved, waves(*shift)[:, *window.scaled(4).slices], atol=0.06)

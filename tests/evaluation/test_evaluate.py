"""The range of blurs, back-projection, and what may not inflate a gain."""

from pathlib import Path

import numpy as np
import pytest

import hsisr
from hsisr.evaluation import backprojection
from hsisr.evaluation.borders import without_fill
from hsisr.runtime.degradation import Degradation
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce
from tests.support import close, gain, scene, slanted_border

BLURS = ["gaussian:0.3", "gaussian:0.45", "gaussian:0.6"]


def textbook(coarse, blur):
    fine = enlarge(coarse, 4)
    for _ in range(backprojection.STEPS):
        fine += enlarge(coarse - reduce(fine, 4, blur), 4)
    return fine


def test_the_range_holds_what_each_blur_gives_alone_and_the_gain_is_the_first(cli):
    np.save("a.npy", truth := scene(48, 48, 5))
    record = cli("evaluate", "a.npy", "-s", 4, "--json").json
    alone = [hsisr.evaluate(truth, 4, degrade=blur) for blur in BLURS]
    assert [each["degrade"] for each in record["range"]] == BLURS
    assert [each["gain"] for each in record["range"]] == pytest.approx([e.gain for e in alone])
    assert record["gain"] == pytest.approx(alone[0].gain)
    assert [row["model"] for row in record["rows"]] == ["bicubic", "cssfenet"]
    assert "MTF 0.3, 0.45 and 0.6" in record["verdict"]
    for each, blur in zip(record["range"], map(Blur.parse, BLURS), strict=True):
        coarse = reduce(truth, 4, blur)
        expected = gain(textbook(coarse, blur), enlarge(coarse, 4), truth)
        assert each["mean"]["back-projection"]["gain"] == pytest.approx(expected, abs=1e-3)


def test_a_named_blur_is_the_only_one_and_the_output_names_it(cli):
    np.save("a.npy", scene(32, 32, 3))
    text = cli("evaluate", "a.npy", "-s", 2, "--degrade", "box", "--snr", 50).out
    assert "with the blur box, at an SNR of 50" in text
    assert "projection" not in text


def test_back_projection_is_the_same_in_tiles_and_does_not_ring_at_a_gap(monkeypatch):
    how = Degradation(4, Blur.parse("gaussian:0.3,0.6"))
    monkeypatch.setattr(backprojection, "TILE", 10)

    def projected(values):
        with backprojection.back_projected(hsisr.Cube(values), how) as cube:
            return cube.read(cube.bounds)

    coarse, flat = scene(60, 50, 2), np.full((20, 20, 2), 7, "float32")
    close(enlarge(projected(coarse), 4), textbook(coarse, how.blur))
    flat[slanted_border(20, 20)] = flat[9, 15, 1] = np.nan
    close(projected(flat), flat)


@pytest.mark.parametrize(
    ("bands", "fill", "dtype"),
    [(12, 0, "uint16"), (3, 0, "float32"), (12, -1, "int16"), (3, 65535, "uint16")],
)
def test_an_undeclared_border_gains_what_a_gap_does(bands, fill, dtype):
    values, border = scene(48, 48, bands, dtype), slanted_border(48, 48)
    masked = hsisr.evaluate(values, 4, degrade="gaussian", mask=border)
    values[border] = fill
    with pytest.warns(hsisr.HsisrWarning, match=f"{border.sum()} pixels"):
        filled = hsisr.evaluate(values, 4, degrade="gaussian")
    assert filled.gain == pytest.approx(masked.gain, abs=1e-3)


def test_only_areas_of_many_bands_are_a_fill_inside_a_scene():
    values = scene(24, 24, 8)
    values[4:9, 4:9] = values[15, 15] = 0
    source, _ = without_fill(hsisr.Cube(values))
    assert source.excluded(source.bounds).sum() == 25
    for real in (values[..., :3], -scene()):
        assert without_fill(hsisr.Cube(real))[1] == []


def test_own_outputs_are_left_out_of_a_folder_unless_named(cli):
    hsisr.write("d/a.tif", scene(32, 32, 5))
    cli("upscale", "d/a.tif", "-s", 2, "--format", "mat", "--preview", "d/look.png")
    cli("degrade", "d/a.tif", "-s", 2, "--format", "envi")
    words = ["-s", 2, "--model", "bicubic", "--json"]
    done = cli("evaluate", "d", *words)
    assert [row["scene"] for row in done.json["rows"]] == ["d/a.tif"]
    assert "d/a_lr2.hdr, d/a_x2.mat" in done.err
    assert len(cli("evaluate", "d", "d/a_x2.mat", *words).json["rows"]) == 2
    Path("d/a.tif").unlink()
    cli("evaluate", "d", *words).refused(1, "hsisr itself made", "name its file")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-s 2", "either cubes or --dataset"),
        ("a.npy", "--scale"),
        ("a.npy --dataset cave", "either cubes or --dataset"),
        ("a.npy -s 2 --data-dir .", "belongs with --dataset"),
        ("--dataset cave --data-dir . --degrade box", "protocol"),
        ("--dataset cave --data-dir . --bands 1-3", "protocol"),
        ("--dataset caves", "choose from"),
        ("a.npy -s 2 --csv t --latex t", "one file"),
    ],
)
def test_a_wrong_call_names_its_cause(cli, words, cause):
    cli("evaluate", *words.split()).refused(2, cause)

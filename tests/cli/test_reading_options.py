"""Reading options, through the commands and the Python API."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import savemat

import hsisr
from hsisr.formats.base import StoredCube
from tests.support import ROOT, blocks, scene, write_envi

BICUBIC = ["--scale", 2, "--model", "bicubic", "-o", "out.tif"]


def gaps_of(path):
    cube = hsisr.read(path)
    return np.isnan(cube.data) | (cube.data == cube.metadata.nodata)


@pytest.mark.parametrize("declared", ["", "data ignore value = -9999"])
def test_no_data_values_add_up(cli, tmp_path, declared):
    values = scene(dtype="int16")
    values[:2], values[5], values[9, :, 3] = -9999, 0, 1
    write_envi(tmp_path / "a.img", values, extra=declared)
    assert cli("upscale", "a.hdr", *BICUBIC, "--nodata", 0, "--nodata", 1).code == 0
    assert (gaps_of("out.tif") == blocks(values <= 1, 2)).all()


def test_a_wrong_declaration_can_be_dropped(cli, tmp_path):
    values = scene(dtype="int16")
    values[3, 4] = 900
    write_envi(tmp_path / "a.img", values, extra="data ignore value = 900")
    assert cli("upscale", "a.hdr", *BICUBIC, "--nodata", "none").code == 0
    assert hsisr.read("out.tif").metadata.nodata is None
    assert (hsisr.read("out.tif").data == hsisr.upscale(values, 2, model="bicubic")).all()


def test_no_data_reaches_the_reference(cli):
    truth = scene(48, 40)
    truth[:, :9] = 0
    np.save("truth.npy", truth)
    np.save("a.npy", scene(48, 40)[::2, ::2])
    beside = cli("upscale", "a.npy", *BICUBIC, "--nodata", 0, "--reference", "truth.npy", "--json")
    alone = hsisr.metrics("out.tif", "truth.npy", nodata=0)
    assert beside.json["scores"]["result"]["mpsnr"] == pytest.approx(alone.mpsnr)
    assert alone.mpsnr > hsisr.metrics("out.tif", "truth.npy").mpsnr + 5


def test_masks_join_and_may_be_logical(cli):
    first, second = np.zeros((2, 24, 20), bool)
    first[:3], second[:, :2] = True, True
    np.save("a.npy", scene())
    np.save("first.npy", first)
    savemat("second.mat", {"cloud": second})
    assert (
        cli("upscale", "a.npy", *BICUBIC, "--mask", "first.npy", "--mask", "second.mat").code == 0
    )
    assert (gaps_of("out.tif")[..., 0] == blocks(first | second, 2)).all()
    assert (
        np.isnan(hsisr.read("a.npy", mask=[first, second]).data[..., 0]) == first | second
    ).all()


@pytest.mark.parametrize(
    "words",
    [
        ["--bands", 1, "--bands", 2],
        ["-s", 4],
        ["--output", "b.tif"],
        ["--variable", "a", "--variable=b"],
    ],
)
def test_an_option_of_one_value_may_not_be_repeated(cli, words):
    cli("upscale", "a.npy", *BICUBIC, *words).refused(2, "takes one value")


@pytest.mark.parametrize(
    ("values", "dtype", "cause"),
    [(scene(peak=1), "uint16", "round them away"), (scene(dtype="uint16"), "uint8", "clip them"),
     (scene() - 2000, "uint16", "clip them"), (scene(dtype=float) * 1e40, "float32", "clip them")],
)  # fmt: skip
def test_a_type_that_cannot_hold_the_data_is_refused(cli, values, dtype, cause):
    np.save("a.npy", values)
    for command in ("upscale", "degrade"):
        cli(command, "a.npy", "-s", 2, "-o", "out.tif", "--dtype", dtype).refused(1, cause)
    assert not Path("out.tif").exists()


@pytest.mark.parametrize("shape", [(64, 64, 31), (40, 50, 31), (30, 44, 100)])
@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_bands_first_is_refused_until_it_is_named(shape, kind):
    values = scene(*shape)
    turned = kind(values.transpose(2, 0, 1).copy())
    with pytest.raises(hsisr.HsisrError, match=r"band_axis.*most likely 0"):
        hsisr.upscale(turned, 2, model="bicubic")
    result = hsisr.upscale(turned, 2, model="bicubic", band_axis=0)
    assert type(result) is type(turned)
    expected = hsisr.upscale(values, 2, model="bicubic").transpose(2, 0, 1)
    np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-5)


def test_every_reading_option_works_in_every_function():
    values, mask = scene(48, 40, 6), np.indices((48, 40))[0] < 2
    savemat("a.mat", {"first": values.transpose(2, 0, 1), "second": values})
    reading = {"variable": "first", "band_axis": 0, "nodata": [0, 1], "mask": mask, "bands": "2-4",
               "wavelengths": [400, 500, 600, 700, 800, 900]}  # fmt: skip
    cube = hsisr.read("a.mat", **reading)
    assert (cube.shape, cube.metadata.wavelengths) == ((48, 40, 3), (500, 600, 700))
    hsisr.write("b.tif", "a.mat", **reading)
    np.testing.assert_array_equal(hsisr.read("b.tif").data, cube.data)
    np.testing.assert_array_equal(
        hsisr.upscale("a.mat", 2, **reading).data, hsisr.upscale(cube, 2).data
    )
    assert hsisr.evaluate("a.mat", 2, **reading).gain == hsisr.evaluate(cube, 2).gain
    assert len(hsisr.metrics("a.mat", "a.mat", **reading).per_band["psnr"]) == 3


def test_options_take_pythons_own_forms():
    weights = ROOT / "weights" / "frlgn.safetensors"
    result = hsisr.upscale(scene(dtype="int16"), 2, blur=None, dtype=np.float32, weights=weights)
    assert np.array_equal(
        result, hsisr.upscale(scene(dtype="int16"), 2, model="frlgn", dtype="float32")
    )


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_a_window_reads_a_small_part_of_the_file(tmp_path, monkeypatch, dtype):
    write_envi(tmp_path / "a.img", np.tile(scene(50, 50, 3, dtype), (40, 40, 1)))
    read, areas = StoredCube.read, []
    monkeypatch.setattr(StoredCube, "read", lambda c, w: areas.append(w.area) or read(c, w))
    hsisr.upscale("a.hdr", 2, "out.hdr", window=(900, 900, 16, 16))
    assert sum(areas) < 0.1 * 2000**2

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
from PIL import Image
from rasterio.transform import Affine
from scipy.io import loadmat, savemat

import hsisr
from hsisr.model import loading
from hsisr.model.card import digest, shipped_weights
from tests.support import V1, blocks, names, read_gdal, scene, write_envi, write_geotiff

VALUES = scene(12, 10, 6, "uint16")


@pytest.fixture(autouse=True)
def _cube():
    savemat("cube.mat", {"cube": VALUES})


def test_the_result_lies_beside_the_input_and_says_how_it_was_made(cli):
    done = cli("upscale", "cube.mat", "--scale", 4)
    assert (done.code, done.err) == (0, "")
    assert "means that the input's values are kept" in done.out
    assert (loadmat("cube_x4.mat")["cube"] == hsisr.upscale(VALUES, 4)).all()
    assert cli("info", "cube_x4.mat", "--json").json["provenance"] == {
        "version": hsisr.__version__, "model": "cssfenet", "scale": "4", "blur": "auto",
        "weights_sha256": digest(shipped_weights("cssfenet")),
    }  # fmt: skip


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["missing.mat", "-s", 4], 1, "does not exist"),
        (["cube.mat", "-s", 17], 2, "from 2 to 16"),
        (["cube.mat", "-s", 2, "--weights", V1 / "frlgn_x4.safetensors"], 2, "scale 4, not 2"),
        (["cube.mat", "-s", 4, "--blur", "motion"], 2, "not a blur"),
        (["cube.mat", "-s", 4, "--model", "edsr"], 2, "no model"),
        (["cube.mat", "-s", 4, "--device", "tpu"], 2, "not a device"),
        (["cube.mat", "-s", 4, "-o", "out.png"], 2, ".hdr, .mat, .nc or .tif"),
        (["cube.mat", "-s", 4, "-o", "cube.mat/out.tif"], 1, "could not be written"),
        (["cube.mat", "-s", 4, "--weights", V1 / "frlgn_x2.safetensors"], 2, "scale 2, not 4"),
        (["cube.mat", "-s", 4, "--weights", "cube.mat"], 1, "not a whole hsisr weights"),
        (["cube.mat", "-s", 4, "--reference", "cube.mat"], 1, "same shape"),
        (["cube.mat", "-s", 4, "--window", "0,0,99,1"], 2, "does not lie within"),
        (["cube.mat", "-s", 4, "--bands", "0-3"], 2, "within 1-6"),
        (["cube.mat", "-s", 4, "--mask", "cube.mat"], 1, "must be one band"),
        (
            ["cube.mat", "-s", 4, "--model", "bicubic", "--uncertainty", "u.tif"],
            2,
            "needs a network",
        ),
        (["cube.mat", "-s", 4, "-o", "a.hdr", "--uncertainty", "a.img"], 2, "share a file"),
        (["cube.mat", "-s", 4, "-o", "cube.mat", "--overwrite"], 1, "replace the input"),
    ],
)
def test_bad_input_gets_one_sentence_and_no_file(cli, tmp_path, arguments, code, words):
    cli("upscale", *arguments).refused(code, words)
    assert names(tmp_path) == ["cube.mat"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused(cli):
    cli("upscale", "cube.mat", "-s", 2, "--device", "cuda").refused(1, "--device cpu")


def test_an_output_is_replaced_only_when_asked(cli):
    Path("cube_x2.mat").write_text("mine")
    cli("upscale", "cube.mat", "-s", 2).refused(1, "--overwrite")
    assert Path("cube_x2.mat").read_text() == "mine"
    assert cli("upscale", "cube.mat", "-s", 2, "--overwrite").code == 0


def test_an_input_is_spared_under_any_name(cli, tmp_path):
    write_envi(tmp_path / "a.img", VALUES)
    Path("link.mat").symlink_to("cube.mat")
    for source, output in (("a.img", "a.dat"), ("a.hdr", "a.img"), ("cube.mat", "link.mat")):
        cli("upscale", source, "-s", 2, "-o", output, "--overwrite").refused(1, "replace the input")


def test_a_reference_gives_scores_beside_bicubics(cli):
    savemat("truth.mat", {"cube": scene(96, 96)})
    assert cli("degrade", "truth.mat", "-s", 4).code == 0
    record = cli(
        "upscale",
        "truth_lr4.mat",
        "-s",
        4,
        "--blur",
        "bicubic",
        "--reference",
        "truth.mat",
        "--json",
    ).json
    assert record["scores"]["result"]["mpsnr"] > record["scores"]["bicubic"]["mpsnr"] + 1
    assert record["match"]["relative"] < 1e-3
    scores = cli("metrics", record["output"], "truth.mat", "--json").json
    assert record["scores"]["result"].items() <= scores.items()
    assert (scores["scale"], scores["scale_from"]) == (4, "provenance")


def test_bands_take_their_metadata_with_them(cli, tmp_path):
    write_envi(tmp_path / "a.img", VALUES, extra="wavelength = {1,2,3,4,5,6}\ngain = {a,b,c,d,e,f}")
    assert cli("upscale", "a.hdr", "-s", 2, "--bands", "2-3,6", "--dtype", "float32").code == 0
    result = hsisr.read("a_x2.hdr")
    assert (result.metadata.wavelengths, result.metadata.tags["gain"]) == ((2, 3, 6), "{b, c, f}")
    assert (result.data == hsisr.upscale(VALUES[..., [1, 2, 5]], 2, dtype="float32")).all()


def test_masked_clouds_become_nodata_and_touch_nothing(cli):
    cloud = np.zeros((12, 10, 1), "uint8")
    cloud[3:6, 4:8] = 1
    write_geotiff("mask.tif", cloud)
    savemat("cloudy.mat", {"cube": np.where(cloud, 60_000, VALUES).astype("uint16")})
    assert (
        cli(
            "upscale", "cube.mat", "cloudy.mat", "-s", 2, "--mask", "mask.tif", "--format", "tif"
        ).code
        == 0
    )
    result = hsisr.read("cloudy_x2.tif")
    assert ((result.data == result.metadata.nodata) == blocks(cloud, 2)).all()
    assert (result.data == read_gdal("cube_x2.tif")).all()


def test_a_preview_and_a_georeferenced_uncertainty_map(cli):
    values = scene()
    values[:3, :3] = np.nan
    write_geotiff("a.tif", values, crs="EPSG:32611", transform=Affine(30, 0, 5e5, 0, -30, 4e6))
    assert (
        cli("upscale", "a.tif", "-s", 4, "--preview", "p.png", "--uncertainty", "u.tif").code == 0
    )
    with rasterio.open("u.tif") as spread, rasterio.open("a_x4.tif") as result:
        assert (spread.count, spread.transform, spread.crs) == (1, result.transform, result.crs)
        assert ((spread.read(1) > 0) == np.isfinite(result.read(1))).all()
    with Image.open("p.png") as picture:
        assert picture.width > 1000


def test_one_bad_file_does_not_stop_a_batch_and_it_can_be_continued(cli, tmp_path, monkeypatch):
    loads, load = [], loading.read_weights
    monkeypatch.setattr(loading, "read_weights", lambda path: loads.append(path) or load(path))
    Path("bad.mat").write_text("not a cube")
    write_envi(tmp_path / "a.img", VALUES)
    inputs = ["bad.mat", "cube.mat", "a.hdr", "a.img", "-s", 2, "-o", "out"]
    done = cli("upscale", *inputs)
    assert (done.code, len(loads)) == (1, 1)
    assert "1 of 3 files failed" in done.err
    assert names(tmp_path / "out") == ["a_x2.hdr", "a_x2.img", "cube_x2.mat"]
    savemat("bad.mat", {"cube": VALUES})
    records = cli("upscale", *inputs, "--skip-existing", "--json").json
    assert [record.get("skipped") for record in records] == [None, True, True]


def test_two_inputs_never_share_an_output(cli, tmp_path):
    Path("other").mkdir()
    savemat("other/cube.mat", {"cube": VALUES})
    cli("upscale", "cube.mat", "other/cube.mat", "-s", 2, "-o", "out").refused(
        2, "would both become"
    )
    cli("upscale", "cube.mat", "other/cube.mat", "-s", 2, "-o", "a.tif").refused(2, "one file")
    assert names(tmp_path) == ["cube.mat", "other"]


def test_a_batch_does_not_sharpen_or_replace_its_own_outputs(cli, tmp_path):
    assert cli("upscale", "cube.mat", "-s", 2).code == 0
    cli("upscale", *names(tmp_path), "-s", 2, "--overwrite").refused(2, "replace the input")
    assert cli("upscale", *names(tmp_path), "-s", 2, "--skip-existing").code == 0
    assert names(tmp_path) == ["cube.mat", "cube_x2.mat"]


def test_torchrun_shares_the_files_out(tmp_path):
    for name in "ab":
        savemat(f"{name}.mat", {"cube": VALUES})
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-port=29517",
    ]
    command = [*launch, "-m", "hsisr", "upscale", *names(tmp_path), "-s", "2", "-o", "out"]
    output = subprocess.check_output(command, text=True, env=os.environ, timeout=120)
    assert names(tmp_path / "out") == ["a_x2.mat", "b_x2.mat", "cube_x2.mat"]
    assert output.count("24 x 20 x 6") == 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of resident memory")
def test_memory_is_bounded_whatever_the_size_of_the_output(tmp_path):
    write_envi(tmp_path / "a.img", np.tile(scene(50, 50, 100, "int16"), (6, 6, 1)))
    # The libraries' own size depends on torch's build, so the peak counts from after their import.
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    code = (
        f"import hsisr, hsisr.runtime.job; {peak};"
        f"hsisr.upscale('a.hdr', 8, 'b.hdr', model='bicubic'); {peak}"
    )
    idle, working = map(int, subprocess.check_output([sys.executable, "-c", code]).split())
    size = Path("b.img").stat().st_size
    Path("b.img").unlink()
    assert 1024 * (working - idle) < 0.5 * size


@pytest.mark.parametrize("scale", [3, 7, 12])
def test_any_whole_scale_is_degraded_restored_and_scored(cli, scale):
    hsisr.write("truth.tif", scene(8 * scale, 6 * scale))
    assert cli("degrade", "truth.tif", "-s", scale, "-o", "low.tif").code == 0
    record = cli("upscale", "low.tif", "-s", scale, "--reference", "truth.tif", "--json").json
    assert record["shape"] == [8 * scale, 6 * scale, 12]
    assert any("cubic" in note for note in record["notes"]) == (scale > 8)
    assert cli("metrics", record["output"], "truth.tif", "--json").json["scale"] == scale
    assert cli("evaluate", "truth.tif", "-s", scale, "--json").json["scale"] == scale


def test_a_blur_that_the_scene_rules_out_is_weakened_with_a_note(cli):
    savemat("sharp.mat", {"cube": scene(192, 192)[::4, ::4]})
    record = cli("upscale", "sharp.mat", "-s", 4, "--blur", "gaussian:0.2", "--json").json
    assert record["match"]["blur"] != "gaussian:0.2"
    assert f"only {record['match']['blur']} was undone" in record["notes"][0]
    assert (
        hsisr.read(record["output"]).metadata.provenance["blur_undone"] == record["match"]["blur"]
    )


@pytest.mark.parametrize("window", [None, (3, 2, 12, 9)])
@pytest.mark.parametrize("output", ["b.bsq", "b.tif", "b.mat"])
def test_the_match_is_that_of_the_written_values(output, window):
    values = scene(24, 20, 6, "int16")
    done = hsisr.upscale(values, 4, output, blur="box", window=window)
    row, column, rows, columns = window or (0, 0, 24, 20)
    reduced = hsisr.degrade(output, 4, blur="box", dtype="float32").data
    side = np.s_[row : row + rows, column : column + columns]
    assert done.match.rmse == pytest.approx(np.sqrt(np.mean((reduced - values[side]) ** 2)), 1e-3)


def test_a_window_at_which_the_blur_reaches_outside_still_has_a_match():
    done = hsisr.upscale(scene(40, 40), 2, "b.tif", blur="bicubic", window=(10, 10, 3, 3))
    assert done.match.relative < 0.02

"""No failure leaves something that looks finished, or harms an earlier output."""

import resource
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

import hsisr
from hsisr.formats.mat import writer as mat_writer
from hsisr.model.module import Model
from hsisr.runtime import plan
from tests.support import names, scene, spawn, write_envi

OUTPUTS = ["out.hdr", "out.tif", "out.mat"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_failed_tile_fails_the_run(tmp_path, monkeypatch, output):
    hsisr.write(output, scene())
    before, predict, calls = contents(tmp_path), Model.detail, iter(range(99))

    def failing(*arguments):
        if next(calls) == 4:
            raise RuntimeError("the fifth tile")
        return predict(*arguments)

    monkeypatch.setattr(Model, "detail", failing)
    monkeypatch.setattr(plan, "STRIP_ROWS", (4, 4))
    with pytest.raises(RuntimeError, match="fifth tile"):
        hsisr.upscale(scene(), 2, output, tile=8, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("share", [0.01, 0.5, 0.999])
@pytest.mark.parametrize("output", [*OUTPUTS, "v73.mat", "out.nc", "cog.tif"])
def test_a_disk_that_fills_up_is_a_clear_error(tmp_path, monkeypatch, output, share):
    if output == "v73.mat":
        monkeypatch.setattr(mat_writer, "LARGEST_CLASSIC", 0)
    how = {"model": "bicubic", "cog": output == "cog.tif"}
    hsisr.upscale(scene(64, 64), 4, output, **how)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(
        resource.RLIMIT_FSIZE, (int(share * max(map(len, before.values()))), limits[1])
    )
    try:
        with pytest.raises(hsisr.HsisrError, match=r"could not be written.*free space"):
            hsisr.upscale(scene(64, 64, seed=1), 4, output, overwrite=True, **how)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_too_little_free_space_is_refused_before_the_work(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    monkeypatch.delattr(Model, "detail")
    with pytest.raises(hsisr.HsisrError, match="MB free"):
        hsisr.upscale(scene(), 2, "out.tif")
    assert names(tmp_path) == []


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_leaves_the_earlier_output_and_the_next_clears_up(tmp_path, stop):
    hsisr.write("in.tif", scene(400, 400, 3))
    hsisr.write("out.hdr", scene())
    before = contents(tmp_path)
    process = spawn("upscale", "in.tif", "--scale", 2, "-o", "out.hdr", "--ensemble", "--overwrite")
    while not list(tmp_path.glob(".out.img.*.partial")):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    if stop == signal.SIGKILL:
        assert {n: c for n, c in contents(tmp_path).items() if not n.startswith(".")} == before
        hsisr.write("out.hdr", scene(), overwrite=True)
    assert contents(tmp_path) == before


def test_replacing_a_file_drops_gdals_notes_on_the_old_one(tmp_path):
    for name in ("out.tif", "out.tif.aux.xml", "out.tif.ovr"):
        Path(name).write_text("old")
    hsisr.write("out.tif", scene(), overwrite=True)
    assert names(tmp_path) == ["out.tif"]


@pytest.mark.parametrize("output", ["o.tif", "o.mat", "o.img"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_the_header_of_a_cube_named_after_the_output_is_spared(tmp_path, output, overwrite):
    write_envi(tmp_path / f"{output}.img", scene())
    before = contents(tmp_path)
    with suppress(hsisr.HsisrError):
        hsisr.write(output, scene(8, 8, 3), overwrite=overwrite)
    assert before.items() <= contents(tmp_path).items()
    assert not Path(output).exists() or hsisr.read(output).shape == (8, 8, 3)


@pytest.mark.parametrize(
    ("existing", "output"), [("x.img", "x.bil"), ("x.dat", "x.hdr"), ("x", "x.img")]
)
def test_an_output_may_not_take_the_header_of_other_data(tmp_path, existing, output):
    write_envi(tmp_path / existing, scene())
    before = contents(tmp_path)
    with pytest.raises(hsisr.HsisrError, match=r"would share x\.hdr"):
        hsisr.write(output, scene(8, 8, 3), overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("sidecar", ["o.tfw", "o.TFW", "o.wld", "o_rpc.txt"])
def test_a_stale_map_file_does_not_stay_beside_a_new_output(tmp_path, sidecar):
    Path(sidecar).write_text("30\n0\n0\n-30\n500\n900\n")
    with pytest.raises(hsisr.HsisrError, match=f"{sidecar} exists"):
        hsisr.write("o.tif", scene())
    hsisr.write("o.tif", scene(), overwrite=True)
    assert names(tmp_path) == ["o.tif"]


@pytest.mark.parametrize("output", OUTPUTS)
def test_of_two_runs_to_one_name_the_first_to_finish_stays(tmp_path, output):
    second = scene(seed=1)

    def meanwhile(stage, done):
        if not Path(output).exists():
            unfinished = list(tmp_path.glob(".out.*"))
            hsisr.write(output, second)
            assert unfinished
            assert all(file.exists() for file in unfinished)

    with pytest.raises(hsisr.HsisrError, match="exists already"):
        hsisr.upscale(scene(), 2, output, model="bicubic", progress=meanwhile)
    assert (hsisr.read(output).data == second).all()
    assert not list(tmp_path.glob(".*"))

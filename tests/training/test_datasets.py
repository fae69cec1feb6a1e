"""The real download and unpacking code, against a local server with small stand-ins."""

import hashlib
import io
import math
import shutil
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat

import hsisr
from hsisr.core.gaps import as_floats
from hsisr.core.progress import silent
from hsisr.core.window import Window
from hsisr.training import datasets
from hsisr.training.datasets import CAVE_TEST, DATASETS
from hsisr.training.download import cache_folder
from tests.support import names, scene, write_envi

PAVIA_SHAPE = (80, 70, 5)


def pavia(variable):
    buffer = io.BytesIO()
    savemat(buffer, {variable: scene(*PAVIA_SHAPE, "uint16")})
    return [buffer.getvalue()]


def packed(folder, kind):
    return Path(shutil.make_archive(f"{folder}-packed", kind, folder)).read_bytes()


def cave():
    for seed, name in enumerate([*CAVE_TEST, "flowers", "balloons", "watercolors"]):
        (folder := Path("cave", f"{name}_ms", f"{name}_ms")).mkdir(parents=True)
        values = scene(32, 32, 5, "uint16", seed, 60_000)
        for band in range(5):
            image = Image.fromarray(values[..., band])
            if name == "watercolors":
                image = Image.fromarray((values[..., band] >> 8).astype("uint8")).convert("RGBA")
            image.save(folder / f"{name}_ms_{band + 1:02}.png")
        Image.new("RGB", (32, 32), "red").save(folder / f"{name}_RGB.bmp")
        (folder / "Thumbs.db").write_bytes(b"x")
    return [packed("cave", "zip")]


def harvard():
    for part in ("CZ_hsdb", "CZ_hsdbi"):
        (folder := Path(part, part)).mkdir(parents=True)
        for seed in range(5):
            labels = np.ones((32, 40))
            labels[:4, :4] = 0
            savemat(
                folder / f"img{part[-1]}{seed}.mat",
                {"ref": scene(32, 40, 5, "f8", seed), "lbl": labels},
            )
    return [packed(part, "gztar") for part in ("CZ_hsdb", "CZ_hsdbi")]


def chikusei():
    (folder := Path("chikusei", "Chikusei_ENVI")).mkdir(parents=True)
    write_envi(folder / "HyperspecVNIR_Chikusei_20140729.bsq", scene(120, 140, 5, "int16"))
    return [packed("chikusei", "zip")]


STAND_INS = {
    "pavia": lambda: pavia("pavia"),
    "paviau": lambda: pavia("paviaU"),
    "cave": cave,
    "harvard": harvard,
    "chikusei": chikusei,
}


@pytest.fixture
def server():
    """Serves `files` under /good, /forbidden, /cut and /wrong."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, how, name = self.path.split("/")
            host.requests.append(how)
            body = b"<html>Sign in</html>" if how == "wrong" else host.files[name]
            self.send_response(403 if how == "forbidden" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write({"cut": body[: len(body) // 2], "forbidden": b""}.get(how, body))

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as host:
        host.files, host.requests = {}, []
        threading.Thread(target=host.serve_forever, args=(0.01,)).start()
        yield host
        host.shutdown()


@pytest.fixture
def stand_in(server, monkeypatch):
    """Points a data set at the local server, and shrinks its regions to the stand-in's size."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    for name, value in {"PAVIA_TEST": 32, "FRLGN_TEST": 32, "CHIKUSEI_VALIDATION_ROWS": 24,
                        "CHIKUSEI_CROP": Window(6, 7, 104, 128)}.items():  # fmt: skip
        monkeypatch.setattr(datasets, name, value)

    def serve(name, *ways):
        real, files = DATASETS[name], []
        for remote, content in zip(real.files, STAND_INS[name](), strict=True):
            server.files[remote.name] = content
            urls = [f"http://127.0.0.1:{server.server_port}/{way}/{remote.name}" for way in ways]
            sha256 = remote.sha256 and hashlib.sha256(content).hexdigest()
            files.append(replace(remote, urls=urls, sha256=sha256))
        monkeypatch.setitem(
            DATASETS, name, replace(real, files=files, shape=real.shape and PAVIA_SHAPE)
        )
        return DATASETS[name]

    return serve


def share_pixels(first, second):
    whole = Window(0, 0, 10**6, 10**6)
    return (
        first.path == second.path and (first.window or whole).clipped(second.window or whole).area
    )


@pytest.mark.parametrize(
    ("name", "tests"), [("pavia", 1), ("paviau", 1), ("cave", 7), ("harvard", 2), ("chikusei", 4)]
)
def test_each_set_downloads_once_and_splits_without_overlap(stand_in, server, name, tests):
    dataset, stages = stand_in(name, "forbidden", "good"), set()
    split = dataset.split(None, lambda stage, done: stages.add(stage.split()[0]))
    assert "Downloading" in stages
    assert (len(split.test), bool(split.training), bool(split.validation)) == (tests, True, True)
    regions = [*split.training, *split.validation, *split.test]
    for index, region in enumerate(regions):
        assert not any(share_pixels(region, other) for other in regions[:index])
        with region.open() as source:
            assert source.shape[2] == 5
            assert np.isnan(as_floats(source, source.bounds)).any() == (name == "harvard")
    assert dataset.split(None, silent) == split
    assert server.requests == ["forbidden", "good"] * len(dataset.files)


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize(
    ("way", "words"),
    [("forbidden", "403"), ("cut", "connection"), ("wrong", "checksum|another file")],
)
def test_a_failed_download_says_what_to_get_and_caches_nothing(stand_in, name, way, words):
    dataset = stand_in(name, way)
    with pytest.raises(hsisr.HsisrError, match=words) as failure:
        dataset.split(None, silent)
    assert dataset.files[0].urls[0] in str(failure.value)
    assert str(cache_folder()) in str(failure.value)
    assert names(cache_folder()) == []


def test_a_data_dir_may_be_the_archive_or_hold_it_or_be_unpacked(stand_in, server):
    dataset = stand_in("cave", "good")
    (archive := Path("downloads", "complete_ms_data.zip")).parent.mkdir()
    archive.write_bytes(server.files[archive.name])
    for place in (archive, archive.parent, Path("cave")):
        assert [r.path.name for r in dataset.split(place, silent).test] == [
            f"{n}_ms" for n in CAVE_TEST
        ]
    assert server.requests == []
    with pytest.raises(hsisr.HsisrError, match=r"put complete_ms_data\.zip there"):
        dataset.split(Path("nowhere"), silent)


@pytest.mark.parametrize("name", ["pavia", "cave", "harvard"])
def test_training_on_a_set_ends_in_its_table(stand_in, cli, name):
    stand_in(name, "good")
    done = cli(
        "train",
        "--dataset",
        name,
        "--steps",
        2,
        "--model",
        "frlgn" if name == "harvard" else "cssfenet",
    )
    rows = {line.split()[0]: line.split()[1:] for line in done.out.splitlines()}
    assert all(math.isfinite(float(cell)) for cell in rows["bicubic"])
    assert (
        rows.get("paper", [None])[0] == {"pavia": "29.12", "cave": "39.39", "harvard": None}[name]
    )
    weights = rows["Weights:"][0]
    again = hsisr.evaluate(dataset=name, weights=weights).first
    assert f"{again.scores.mpsnr:.2f}" == rows["frlgn" if name == "harvard" else "cssfenet"][1]
    assert hsisr.upscale(scene(), 4, model=hsisr.load_model(weights=weights)).shape == (
        96,
        80,
        12,
    )


@pytest.mark.parametrize(
    ("name", "scenes", "published"),
    [("paviau", 1, [30.509, 35.688]), ("cave", 7, [40.33, 46.757]), ("chikusei", 4, [])],
)
def test_a_set_is_evaluated_without_training_beside_its_published_rows(
    stand_in, cli, name, scenes, published
):
    stand_in(name, "good")
    record = cli("evaluate", "--dataset", name, "-s", 2, "--json", "--markdown", "t.md").json
    assert len({row["scene"] for row in record["rows"]}) == scenes
    assert (record["degrade"], record["range"], record["gain"] > 0) == ("bicubic", [], True)
    assert [row["psnr"] for row in record["published"].values()] == published
    assert Path("t.md").read_text().count("| published |") == len(published)
    assert DATASETS[name].caveat in record["verdict"]


def test_caves_protocol_clips_a_foreign_module_to_its_peak(stand_in):
    stand_in("cave", "good")
    bright = torch.nn.Sequential(torch.nn.Upsample(scale_factor=4), torch.nn.Threshold(2, 9))
    row = hsisr.evaluate(dataset="cave", models=bright).rows[1]
    error = 1 - scene(32, 32, 5, "uint16", 0, 60_000) / 65535
    assert row.scores.psnr == pytest.approx(-10 * np.log10(np.square(error).mean()), abs=1e-3)

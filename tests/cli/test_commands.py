import csv
import subprocess
import sys
from pathlib import Path

import pytest

import hsisr
from hsisr.evaluation.metrics import NAMES
from tests.support import names, scene


@pytest.fixture(autouse=True)
def _cube():
    hsisr.write("cube.tif", scene(50, 49, 5, "uint16"))


@pytest.mark.parametrize(
    "arguments",
    [
        "--help",
        "upscale --help",
        "info cube.tif",
        "models",
        "metrics . . --latex table.tex",
        "degrade . -s 3 -o coarse/",
    ],
)
def test_light_commands_do_not_import_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hsisr", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "hsisr.cli" in done.stderr
    assert " torch\n" not in done.stderr


def test_json_holds_null_where_a_metric_is_infinite(cli):
    scores = cli("metrics", "cube.tif", "cube.tif", "--json", "--per-band").json
    assert set(NAMES) <= scores.keys()
    assert (scores["psnr"], scores["rmse"], scores["per_band"]["psnr"]) == (None, 0, [None] * 5)


def test_metrics_refuses_cubes_of_different_shapes(cli):
    hsisr.write("other.tif", scene())
    cli("metrics", "cube.tif", "other.tif").refused(1, "50 x 49 x 5", "24 x 20 x 12")


def test_metrics_writes_a_report(cli):
    hsisr.write("other.tif", scene(50, 49, 5, seed=1))
    done = cli("metrics", "other.tif", "cube.tif", "--report", "r.html", "--per-band")
    assert "scale 4 (assumed)" in done.out
    assert "Left: reference" in Path("r.html").read_text("utf-8")
    cli("metrics", "other.tif", "cube.tif", "--report", "r.html").refused(1, "--overwrite")


def test_evaluate_gives_the_first_models_gain_and_the_rows(cli):
    hsisr.write("other.mat", scene(48, 48, 9))
    arguments = [
        "evaluate",
        "cube.tif",
        "other.mat",
        "-s",
        4,
        "--model",
        "frlgn",
        "--model",
        "cssfenet",
    ]
    record = cli(*arguments, "--json", "--csv", "rows.csv").json
    rows = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [row["model"] for row in rows] == ["bicubic", "frlgn", "cssfenet"] * 2
    gains = [float(rows[i + 1]["mpsnr"]) - float(rows[i]["mpsnr"]) for i in (0, 3)]
    assert record["gain"] == pytest.approx(sum(gains) / 2)
    assert record["degrade"] == "gaussian"
    assert cli(*arguments, "--per-band", "--csv", "bands.csv").out.rstrip().endswith("differently.")
    assert len(Path("bands.csv").read_text().splitlines()) == 1 + 3 * (5 + 9)


def test_degrade_crops_and_keeps_the_type(cli):
    done = cli("degrade", "cube.tif", "-s", 4, "--blur", "box")
    assert "cropped" in done.err
    means = hsisr.read("cube.tif").data[:48, :48].reshape(12, 4, 12, 4, 5).mean((1, 3))
    coarse = hsisr.read("cube_lr4.tif").data
    assert coarse.dtype == "uint16"
    assert abs(coarse - means).max() <= 0.5


def test_a_files_name_stays_text_in_the_terminal(cli):
    name = "[bold]x\x1b[2J:smile:.tif"
    Path("cube.tif").rename(name)
    for done in (cli("info", name), cli("metrics", name, name), cli("info", name + "x")):
        assert "[bold]x\\x1b[2J:smile:" in done.out + done.err


def test_models_lists_both_networks_with_their_tails(cli):
    found = [(record["model"], record["scales"]) for record in cli("models", "--json").json]
    assert found == [(name, [2, 3, 4, 8]) for name in ("cssfenet", "frlgn")]


def test_the_demo_beats_bicubic_and_takes_a_new_folder(cli, tmp_path):
    Path("hsisr-demo").mkdir()
    lines = cli("demo").out.splitlines()
    plain, ours, guided = (
        float(line.split()[-6]) for line in lines if line.startswith(("bicubic", "cssfenet"))
    )
    assert guided - 6 > ours > plain + 2
    assert "before_after.png" in names(tmp_path / "hsisr-demo-2")

"""`metrics` on folders, and `degrade` on many files."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hsisr
from hsisr.evaluation.markup import latex_text, markdown_text
from hsisr.evaluation.metrics import NAMES
from tests.support import names, scene

PAIRS = {
    "a": ("sr/a.mat", "hr/a.tif"),
    "b_x2": ("sr/b_x2.hdr", "hr/b_x2.mat"),
    "c.v2": ("sr/deep/c.v2_lr4_x4.tif", "hr/c.v2.hdr"),
}


def write_pair(result, reference, seed=0):
    truth = scene(16 + seed, 20, 5, seed=seed, peak=10 ** (seed + 1))
    hsisr.write(reference, truth)
    hsisr.write(result, truth * np.random.default_rng(seed).normal(1, 0.02, truth.shape))


@pytest.fixture
def folders():
    for seed, pair in enumerate(PAIRS.values()):
        write_pair(*pair, seed)


def test_the_means_agree_with_scores_computed_one_by_one(cli, folders):
    write_pair("sr/extra.tif", "hr/b.tif")
    done = cli("metrics", "sr", "hr", "--json", "--band-peak", "--csv", "t.csv")
    singles = [cli("metrics", *pair, "--json", "--band-peak").json for pair in PAIRS.values()]
    mean = {name: np.mean([single[name] for single in singles]) for name in NAMES}
    assert done.json["mean"] == pytest.approx(mean, rel=1e-12)
    assert done.json["rows"] == [
        {"scene": name, "result": result, "reference": reference} | single
        for (name, (result, reference)), single in zip(PAIRS.items(), singles, strict=True)
    ]
    assert done.json["unpaired"] == ["sr/extra.tif", "hr/b.tif"]
    assert "sr/extra.tif, hr/b.tif" in done.err
    *_, last = csv.DictReader(Path("t.csv").read_text().splitlines())
    assert last.pop("scene") == "mean"
    assert {name: float(cell) for name, cell in last.items()} == done.json["mean"]


def test_the_terminal_markdown_latex_and_the_report_show_one_table(cli, folders):
    done = cli(
        "metrics", "sr", "hr", "--markdown", "t.md", "--latex", "t.tex", "--report", "t.html"
    )
    (mean,) = (line.split() for line in done.out.splitlines() if line.startswith("mean"))
    assert mean[1] == f"{hsisr.metrics('sr', 'hr').psnr:.2f}"
    assert Path("t.md").read_text().endswith(f"| {' | '.join(mean)} |\n")
    assert " & ".join(mean) + r" \\" in Path("t.tex").read_text()
    assert Path("t.html").read_text("utf-8").count("<h2>") == 3
    cli("metrics", "sr", "hr", "--latex", "t.tex").refused(1, "--overwrite")
    cli("metrics", "sr", "hr", "--csv", "hr/c.v2.hdr", "--overwrite").refused(1, "the input")


def test_names_stay_text_in_markdown_and_latex():
    cells = [["Scene", "PSNR"], ["[a]_|<b>\n\\input{x}%", "-inf"]]
    assert markdown_text(cells, 1).splitlines()[1:] == [
        "|---|--:|",
        r"| \[a\]\_\|\<b\> \\input{x}% | -inf |",
    ]
    assert latex_text(cells, 1).splitlines()[4] == (
        r"{[}a]\_\textbar{}\textless{}b\textgreater{} \textbackslash{}input\{x\}\% & $-$$\infty$ \\"
    )


def test_a_mean_names_the_pair_that_it_leaves_out(cli, folders):
    hsisr.write("sr/a.mat", "hr/a.tif", overwrite=True)
    assert "leaves out a: no finite PSNR" in cli("metrics", "sr", "hr").err


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ("sr/a_x4.tif", "both results for hr/a.tif"),
        ("hr/a.mat", "both be the reference of sr/a.mat"),
        ("hr/a.tif", "same shape"),
    ],
)
def test_an_unclear_or_bad_pair_gives_no_mean(cli, folders, extra, words):
    hsisr.write(extra, scene(), overwrite=True)
    cli("metrics", "sr", "hr", "--csv", "t.csv").refused(1, words)
    assert not Path("t.csv").exists()


def test_folders_without_a_pair_are_refused(cli):
    write_pair("sr/a.tif", "hr/b.tif")
    Path("empty").mkdir()
    cli("metrics", "sr", "hr").refused(1, "stem")
    cli("metrics", "sr", "empty").refused(1, "no cubes in empty")
    cli("metrics", "sr", "nowhere").refused(1, "nowhere does not exist")


def test_subfolders_settle_a_repeated_stem_and_results_may_lie_among_the_references():
    for seed, part in enumerate("pq"):
        write_pair(f"hr/sr/{part}/cube.tif", f"hr/{part}/cube.mat", seed)
    scores = hsisr.metrics("hr/sr", "hr")
    assert [(row.scene, row.reference) for row in scores.rows] == [
        ("p/cube", "hr/p/cube.mat"),
        ("q/cube", "hr/q/cube.mat"),
    ]
    assert scores.unpaired == []


def test_a_folder_of_bands_is_one_cube(cli):
    for name in ("a", "b"):
        (folder := Path("hr", name, name)).mkdir(parents=True)
        for band, plane in enumerate(scene(16, 16, 3, "uint16").T):
            Image.fromarray(plane).save(folder / f"{band}.png")
    assert cli("metrics", "hr/a", "hr/b", "--json").json["rmse"] == 0
    assert cli("degrade", "hr/a", "-s", 2).code == 0
    assert cli("degrade", "hr", "-s", 2, "-o", "lr/").code == 0
    assert names(Path("hr")) == ["a", "a_lr2.tif", "b"]
    assert names(Path("lr")) == ["a_lr2.tif", "b_lr2.tif"]


def test_what_degrade_and_upscale_make_of_a_folder_pairs_with_it(cli, folders):
    cli("degrade", "hr", "-s", 4, "-o", "lr/", "--format", "tif")
    cli("upscale", *Path("lr").iterdir(), "-s", 4, "-o", "up/", "--model", "bicubic")
    done = cli("metrics", "up", "hr", "--json")
    assert [(row["scene"], row["scale"]) for row in done.json["rows"]] == [(n, 4) for n in PAIRS]
    assert done.err.count("cropped") == 2


def test_degrade_goes_on_after_a_bad_file_and_gives_each_what_it_gets_alone(cli, folders):
    Path("bad.tif").write_bytes(b"no image")
    words = ["hr/a.tif", "bad.tif", "hr/b_x2.mat", "-s", 2, "--snr", 20, "-o", "lr/"]
    done = cli("degrade", *words)
    assert (done.code, names(Path("lr"))) == (1, ["a_lr2.tif", "b_x2_lr2.mat"])
    assert "1 of 3 files failed" in done.err
    with pytest.warns(hsisr.HsisrWarning, match="cropped"):
        alone = hsisr.degrade(hsisr.read("hr/b_x2.mat").data, 2, snr=20)
    assert (hsisr.read("lr/b_x2_lr2.mat").data == alone).all()
    assert cli("degrade", *words, "--skip-existing").err.count("Skipped") == 2
    cli("degrade", "hr", "-s", 2, "-o", "one.tif").refused(2, "give a folder")


def test_a_coarse_cube_beside_a_result_or_a_reference_is_neither(cli):
    hsisr.write("hr/a.tif", scene())
    hsisr.degrade("hr/a.tif", 2, "hr/a_lr2.tif")
    hsisr.degrade("hr/a.tif", 2, "sr/a_lr2.tif")
    cli("upscale", "sr/a_lr2.tif", "-s", 2, "--model", "bicubic")
    record = cli("metrics", "sr", "hr", "--json").json
    assert [(r["result"], r["reference"]) for r in record["rows"]] == [
        ("sr/a_lr2_x2.tif", "hr/a.tif")
    ]
    assert record["unpaired"] == ["sr/a_lr2.tif", "hr/a_lr2.tif"]

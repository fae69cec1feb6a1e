"""Guides as users hold them: on other grids, in several files, covering a part."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.transform import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject
from scipy import ndimage

import hsisr
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce
from tests.support import SHARED, close, gain, guided_case, needs_shared, read_gdal, write_geotiff

TRUTH, COARSE, GUIDE = guided_case()
UTM, FINE = "EPSG:32633", Affine(5, 0, 400000, 0, -5, 5800000)
UPSCALE = ["upscale", "cube.tif", "-o", "out.tif", "--json"]


@pytest.fixture(autouse=True)
def _pair():
    write_geotiff("cube.tif", COARSE, crs=UTM, transform=FINE @ Affine.scale(4))
    write_geotiff("guide.tif", GUIDE, crs=UTM, transform=FINE)


@pytest.fixture(scope="module")
def unguided():
    return hsisr.upscale(COARSE, 4, blur="gaussian")


def test_the_guide_sets_the_scale_and_is_reported(cli):
    report = cli(*UPSCALE, "--guide", "guide.tif", "--preview", "look.png").json["guide"]
    assert (report["blur"], report["coverage"]) == ("gaussian:0.3", 1)
    assert len(report["explained"]) == 4
    with rasterio.open("out.tif") as file:
        assert (file.crs, file.transform) == (UTM, FINE)
    provenance = hsisr.read("out.tif").metadata.provenance
    assert (provenance["guide"], provenance["guide_shift"]) == ("guide.tif", "0.00 0.00")
    words = ["--guide", "guide.tif", "--overwrite"]
    assert "The guide was off by" in cli("upscale", "cube.tif", *words).out
    cli("upscale", "cube.tif", "-o", "guide.tif", *words).refused(1, "replace the input")


@pytest.mark.parametrize(
    ("step", "offset", "more"), [(1, -0.5, 0), (1, 0, 3), (1, -9, 30), (0.7, 2.2, 0)]
)
def test_any_origin_extent_and_pixel_size_is_placed_by_its_map(cli, unguided, step, offset, more):
    places = (np.arange(int(192 / step) + more) + 0.5) * step + offset - 0.5
    guide = ndimage.map_coordinates(
        GUIDE[..., 1], np.meshgrid(places, places, indexing="ij"), mode="reflect"
    )
    grid = FINE @ Affine.translation(offset, offset) @ Affine.scale(step)
    write_geotiff("other.tif", guide[..., None], crs=UTM, transform=grid)
    report = cli(*UPSCALE, "--guide", "other.tif", "-s", 4).json["guide"]
    assert report["shift"] == pytest.approx([0, 0], abs=0.05)
    assert gain(read_gdal("out.tif"), unguided, TRUTH) > 1.5


def test_another_crs_is_warped_and_every_window_agrees(cli, unguided):
    with rasterio.open("guide.tif") as file:
        grid, columns, rows = calculate_default_transform(UTM, "EPSG:4326", 500, 500, *file.bounds)
        values = np.full((3, rows, columns), np.nan, "float32")
        reproject(rasterio.band(file, file.indexes), values, dst_transform=grid, dst_nodata=np.nan,
                  dst_crs="EPSG:4326", resampling=Resampling.lanczos)  # fmt: skip
    write_geotiff("other.tif", values.transpose(1, 2, 0), crs="EPSG:4326", transform=grid)
    report = cli(*UPSCALE, "--guide", "other.tif", "-s", 4, "--precision", "float32").json["guide"]
    assert [*report["shift"], report["rotation"]] == pytest.approx([0, 0, 0], abs=0.1)
    assert gain(read_gdal("out.tif"), unguided, TRUTH) > 4
    part = hsisr.upscale(
        "cube.tif", 4, guide="other.tif", precision="float32", window=(30, 5, 9, 9)
    )
    close(part.data, read_gdal("out.tif")[120:156, 20:56], 3e-4)


def test_a_missing_crs_is_taken_from_the_other_file(cli):
    write_geotiff("other.tif", GUIDE, transform=FINE)
    assert "other.tif has no CRS" in cli(*UPSCALE, "--guide", "other.tif").err


def test_a_guide_of_a_part_names_its_window(cli, unguided):
    write_geotiff(
        "part.tif", GUIDE[40:136, 96:], crs=UTM, transform=FINE @ Affine.translation(96, 40)
    )
    done = cli(*UPSCALE, "--guide", "part.tif")
    assert "covers 25% of the cube" in done.err
    assert "--window 10,24,24,24" in done.err
    result = read_gdal("out.tif")
    assert gain(result, unguided, TRUTH, np.s_[40:136, 96:]) > 4
    assert gain(result, unguided, TRUTH, np.s_[:, :96]) > -0.05


def test_bands_may_come_in_several_files_and_be_chosen_and_masked(cli):
    np.save("junk.npy", np.dstack([GUIDE[..., 0], np.flip(GUIDE[..., 0])]))
    write_geotiff("rest.tif", GUIDE[..., 1:], crs=UTM, transform=FINE)
    np.save("mask.npy", mask := np.indices((192, 192))[0] < 50)
    words = ["--guide", "junk.npy", "--guide", "rest.tif", "--guide-bands", "1,3-4"]
    assert cli(*UPSCALE, *words, "--guide-mask", "mask.npy", "--bands", "1-9").code == 0
    expected = hsisr.upscale(COARSE[..., :9], guide=np.where(mask[..., None], np.nan, GUIDE))
    close(read_gdal("out.tif"), expected, 1e-3)


@pytest.mark.parametrize(
    ("name", "driver"), [("a.jp2", "JP2OpenJPEG"), ("a.vrt", "VRT"), ("a.img", "HFA")]
)
def test_what_gdal_opens_is_read(name, driver):
    values = GUIDE.clip(0).astype("uint16")
    write_geotiff("b.tif", values, crs=UTM, transform=FINE)
    lossless = {"quality": 100, "reversible": True} if name == "a.jp2" else {}
    rasterio.shutil.copy("b.tif", name, driver, **lossless)
    cube = hsisr.read(name)
    assert np.array_equal(cube.data, values)
    assert cube.metadata.georeference.transform == FINE.to_gdal()


def test_a_folder_pairs_by_stem(cli):
    Path("guides").mkdir()
    for name, turns in (("a", 0), ("b", 1), ("c", 2)):
        np.save(f"{name}.npy", np.rot90(COARSE[..., :4], turns))
        hsisr.write(f"guides/{name * (1 + turns // 2)}.hdr", np.rot90(GUIDE, turns))
    done = cli("upscale", "a.npy", "b.npy", "c.npy", "--guide", "guides", "--json")
    first, second, third = json.loads(done.out)
    assert (done.code, first["guide"]["name"], second["guide"]["name"]) == (1, "a.hdr", "b.hdr")
    assert "0 guides called c" in third["error"]


@pytest.mark.parametrize(
    ("guide", "grid", "code", "cause"),
    [
        (GUIDE[:, :100], None, 1, "cannot cover the same ground"),
        (GUIDE, FINE @ Affine.translation(900, 0), 1, "does not overlap"),
        (GUIDE, FINE @ Affine.scale(0.2), 2, "20 times as fine"),
        (TRUTH, FINE, 2, "--guide-bands"),
    ],
)
def test_a_guide_that_cannot_serve_is_refused(cli, guide, grid, code, cause):
    write_geotiff("other.tif", guide, transform=grid)
    cli(*UPSCALE, "--guide", "other.tif").refused(code, cause)
    assert not Path("out.tif").exists()


def test_a_guide_must_be_finer_than_the_cube(cli):
    cli(*UPSCALE, "--guide", "cube.tif", "--guide-bands", 1, "-s", 2).refused(1, "no finer")


def test_an_aligned_guide_needs_no_rasterio():
    np.save("a.npy", COARSE)
    np.save("g.npy", GUIDE.transpose(2, 0, 1))
    code = (
        "import sys, hsisr; sys.modules['rasterio'] = None; hsisr.upscale('a.npy', guide='g.npy')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_evaluate_says_what_the_guide_adds(cli):
    write_geotiff(
        "half.tif", reduce(TRUTH, 2, Blur("gaussian")), crs=UTM, transform=FINE @ Affine.scale(2)
    )
    record = cli(
        "evaluate", "half.tif", "-s", 3, "--guide", "guide.tif", "--json", "--report", "r.html"
    ).json
    gains = {name: row["gain"] for name, row in record["mean"].items()}
    assert list(gains) == ["bicubic", "cssfenet + guide", "cssfenet"]
    assert record["gain"] > gains["cssfenet"] + 4
    assert "The guide adds +" in record["verdict"]
    assert "cssfenet + guide" in Path("r.html").read_text("utf-8")


@needs_shared
@pytest.mark.parametrize(
    ("name", "scale", "shift"),
    [("landsat8_ms_pan", 2, (0, 0)), ("paris_hyperion_ali_pan", 3, (0.14, -0.16)),
     ("spain_trees_photo", 4, (1.86, -1.71)), ("neon_osbs", 10, (0.2, -0.11)),
     ("neon_sjer", 10, (-0.32, 0.49))],
)  # fmt: skip
def test_real_pairs_run_as_they_are(cli, name, scale, shift):
    folder = SHARED / "data" / "pairs" / name
    done = cli(
        "upscale", folder / "cube.tif", "--guide", folder / "guide.tif", "-o", "out.hdr", "--json"
    ).json
    assert done["shape"][0] == scale * hsisr.read(folder / "cube.tif").shape[0]
    assert np.divide(done["guide"]["shift"], scale) == pytest.approx(shift, abs=0.15)
    assert done["match"]["relative"] < 0.05

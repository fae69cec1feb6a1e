"""The files of ../shared/reported, which were made from other programs' bug reports."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

import hsisr
from hsisr.core.gaps import as_floats
from tests.support import SHARED, blocks, needs_shared, read_gdal

pytestmark = needs_shared
FOLDER = SHARED / "reported"
LISTED = json.loads((FOLDER / "cases.json").read_text("utf-8")) if FOLDER.is_dir() else []
PATHS = {case["name"]: FOLDER / case["path"] for case in LISTED}
REFUSED = {
    "envi_spectral_library": "a spectral library, not an image",
    "gcp_local_crs_traceback": "write a .tif",
    "ome_multifile": "multi-file OME set; give the folder",
    "tiff_bands_last_misread": "--band-axis",
}
READ = [case for case in LISTED if case["name"] not in REFUSED]


@pytest.mark.parametrize(("name", "cause"), REFUSED.items())
def test_it_is_refused_with_the_cause(cli, name, cause):
    cli("upscale", PATHS[name], "--scale", 2, "-o", "out.hdr").refused(1, cause)


def test_the_remedies_work():
    assert hsisr.read(PATHS["ome_multifile"].parent).shape == (24, 18, 5)
    assert hsisr.read(PATHS["tiff_bands_last_misread"], band_axis=2).shape == (40, 50, 100)
    hsisr.upscale(PATHS["gcp_local_crs_traceback"], 2, "out.tif")
    assert hsisr.read("out.tif").metadata.georeference.gcps


@pytest.mark.parametrize("case", READ, ids=[case["name"] for case in READ])
def test_it_is_read_right_and_its_metadata_reach_the_result(case):
    expected, cube = case["expected"], hsisr.read(PATHS[case["name"]])
    assert list(cube.shape) == expected.get("shape", list(cube.shape))
    if "probe" in expected:
        *place, value = expected["probe"]
        assert (cube.dtype, cube.data[tuple(place)]) == (expected["dtype"], value)
    if "transform" in expected:
        assert list(cube.metadata.georeference.transform) == expected["transform"]
    for output in ("out.hdr", "out2.tif"):
        hsisr.upscale(PATHS[case["name"]], 2, output)
        result = hsisr.read(output)
        assert result.shape == blocks(cube.data, 2).shape
        for key in set(expected) & {"wavelengths", "fwhm", "good_bands", "scales", "offsets"}:
            assert list(getattr(result.metadata, key)) == pytest.approx(expected[key]), key
    assert "read procedures" not in Path("out.hdr").read_text("utf-8")


def test_alpha_is_repeated_and_masks_the_other_bands():
    hsisr.upscale(PATHS["last_band_alpha"], 2, "out.tif")
    with rasterio.open("out.tif") as file:
        assert file.colorinterp[8] == ColorInterp.alpha
    assert (
        read_gdal("out.tif")[..., 8] == blocks(read_gdal(PATHS["last_band_alpha"])[..., 8], 2)
    ).all()
    result = hsisr.read("out.tif")
    values = as_floats(result, result.bounds)[..., :8]
    assert np.isnan(values[:, :16]).all()
    assert values[:, 16].min() > 0.9 * read_gdal(PATHS["last_band_alpha"])[:, 8:10, :8].min()


def test_a_fill_that_differs_by_band_is_not_sharpened(cli):
    done = cli("upscale", PATHS["per_band_fill"], "--scale", 2, "-o", "out.tif")
    coarse, fine = hsisr.read(PATHS["per_band_fill"]).data, read_gdal("out.tif")
    assert "--mask" in done.err
    assert (fine[:, :16] == blocks(coarse[:, :8], 2)).all()
    assert fine[20, 16, 4] == pytest.approx(coarse[10, 8, 4], rel=0.1)


def test_each_band_has_its_own_mask():
    cube = hsisr.read(PATHS["per_band_mask"])
    assert np.isnan(as_floats(cube, cube.bounds)).sum() == 900


def test_rpcs_with_units_are_refined():
    hsisr.upscale(PATHS["rpc_with_units"], 2, "out.tif")
    with rasterio.open("out.tif") as file:
        rpcs = file.rpcs
    assert (rpcs.line_off, rpcs.samp_off, rpcs.line_scale, rpcs.samp_scale) == (19.5, 23.5, 20, 24)


def test_survey_feet_stay_survey_feet():
    hsisr.upscale(PATHS["us_survey_foot"], 2, "out.hdr")
    with rasterio.open("out.img") as file:
        assert file.crs.linear_units_factor[1] == pytest.approx(1200 / 3937, rel=1e-9)

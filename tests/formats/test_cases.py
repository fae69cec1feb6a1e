"""The files of ../shared/files, against their right readings."""

import json

import numpy as np
import pytest
import rasterio
import spectral
from scipy.io import loadmat

import hsisr
from tests.support import SHARED, blocks, needs_shared

pytestmark = needs_shared
FILES = SHARED / "files"
CASES = json.loads((FILES / "cases.json").read_text("utf-8")) if FILES.is_dir() else []


def cases(expect):
    chosen = [case for case in CASES if case["expect"] == expect]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


@cases("refuse")
def test_a_bad_file_is_refused_with_its_cause(case, cli):
    cause = case["cause"].removesuffix(" the file").removeprefix("data file ")
    cli("upscale", FILES / case["path"], "--scale", 2, "-o", "out.tif").refused(1, cause)


@cases("read")
def test_a_file_is_read_right(case, cli):
    values = hsisr.read(FILES / case["path"]).data
    assert values[np.isfinite(values)].sum(dtype=float) == pytest.approx(case["sum"])
    assert values[tuple(case["probe"][:3])] == pytest.approx(case["probe"][3])
    info = cli("info", FILES / case["path"], "--json").json
    info["wavelengths"] = info["wavelengths"] and [info["wavelengths"][i] for i in (0, -1)]
    for key in ("shape", "dtype", "nodata", "wavelengths", "transform"):
        assert info[key] == pytest.approx(case.get(key)), key


def reopened(path):
    """Values, no-data, wavelengths and transform, by readers that are not hsisr's."""
    if path.endswith(".mat"):
        variables = loadmat(path)
        (values,) = (v for v in variables.values() if np.ndim(v) == 3)
        nodata, wavelengths = (
            variables.get(name, [[None]])[0] for name in ("nodata", "wavelengths")
        )
        return values, nodata[0], wavelengths, None
    with rasterio.open(path) as file:
        wavelengths = [file.tags(band).get("wavelength") for band in file.indexes]
        if path.endswith(".img"):
            wavelengths = spectral.open_image("out.hdr").bands.centers or [None]
        return file.read().transpose(1, 2, 0), file.nodata, wavelengths, file.transform.to_gdal()


@cases("read")
@pytest.mark.parametrize("output", ["out.img", "out.tif", "out.mat"])
def test_its_enlargement_opens_elsewhere_with_its_metadata(case, output):
    source, (rows, columns, _) = hsisr.read(FILES / case["path"]), case["shape"]
    rows, columns = min(rows, 32), min(columns, 32)
    hsisr.upscale(
        FILES / case["path"], 2, output, window=(0, 0, rows, columns), geotiff=True, model="frlgn"
    )
    values, nodata, wavelengths, transform = reopened(output)
    coarse = source.data[:rows, :columns]
    assert (values.shape, values.dtype) == (blocks(coarse, 2).shape, case["dtype"])
    assert nodata == case.get("nodata")
    gaps = [np.isnan(cube) | (cube == float(nodata or -32768)) for cube in (values, coarse)]
    assert (gaps[0] == blocks(gaps[1], 2)).all()
    assert values[~gaps[0]].mean() == pytest.approx(coarse[~gaps[1]].mean(), rel=0.05)
    if case.get("wavelengths"):
        assert [float(wavelengths[i]) for i in (0, -1)] == pytest.approx(case["wavelengths"])
    if case.get("transform") and transform:
        assert transform == pytest.approx(
            np.divide(case["transform"], [1, 2, 2, 1, 2, 2]), rel=1e-9
        )

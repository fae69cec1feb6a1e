"""The manual's recipes, as they are written there, on stand-ins."""

import re
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio import Affine

import hsisr
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce
from tests import standins
from tests.formats.products.test_capture import REFLECTANCE, capture
from tests.support import ROOT, gain, scene

MANUAL = (ROOT / "docs" / "products.md").read_text("utf-8").replace("\\\n", "")
TRUTH = scene(144, 144, 12) + 100


@pytest.fixture
def recipe(cli):
    """Runs the command that writes a file, with its patterns expanded as by a shell."""

    def run(output):
        words = re.search(rf"^hsisr (.* {output})$", MANUAL, re.M)[1].split()
        words = [path for w in words for path in (Path().glob(w) if "*" in w else [w])]
        assert cli(*words).code == 0
        return hsisr.read(output)

    return run


def test_enmap_with_sentinel_2(recipe):
    coarse = reduce(TRUTH, 3, Blur("gaussian"))
    standins.enmap(coarse.round().astype("i2")).parent.rename(standins.ENMAP.format("L2A"))
    folder, grid = standins.new_folder("R10m"), standins.GRID @ Affine.scale(1 / 3)
    for index, band in enumerate(["B02", "B03", "B04", "B08"]):
        with rasterio.open(
            folder / f"T33UUU_20220724T102559_{band}_10m.jp2", "w", "JP2OpenJPEG", 144, 144, 1,
            standins.UTM, grid, "uint16", quality=100, reversible=True,
        ) as file:  # fmt: skip
            file.write(TRUTH[..., index].astype("u2") + 1000, 1)
    result = recipe("enmap-10m.tif")
    assert result.metadata.georeference.transform == pytest.approx(grid.to_gdal())
    assert gain(result.data, enlarge(coarse, 3), TRUTH) > 8


def test_prisma_with_its_pan_band(recipe):
    coarse = reduce(TRUTH, 6, Blur("gaussian")).astype("u2")
    main = standins.prisma(coarse, pan=TRUTH[..., :4].mean(2).astype("u2"))
    main.rename(main.name)
    result = recipe("prisma-5m.tif")
    assert (result.shape, result.metadata.georeference.transform[1]) == ((144, 144, 4), 5)


def test_an_emit_granule_without_its_clouds(recipe):
    values, clouds = TRUTH[:40, :40] / 1e4, np.zeros((40, 40))
    clouds[10:20, 10:20] = values[10:20, 10:20] = 1
    for part in [*standins.emit(values, values < 0, clouds).parent.iterdir()]:
        part.rename(part.name)
    result = recipe("emit.tif")
    assert result.metadata.georeference.transform[1] == pytest.approx(standins.EMIT_CELL / 2)
    assert 0.1 < result.data.max() < 0.5


def test_a_laboratory_capture(recipe):
    capture()
    result = recipe("leaf-x2.hdr").data
    assert result.mean((0, 1)) == pytest.approx(REFLECTANCE.mean((0, 1)), abs=0.005)

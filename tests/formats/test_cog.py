from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile

import hsisr
from hsisr.core.georeference import Georeference
from hsisr.core.window import Window
from hsisr.formats.base import OutputProfile
from hsisr.formats.tiff import geotiff
from hsisr.formats.writer import create_cube
from tests import standins
from tests.support import FULL, scene

METADATA = replace(FULL, georeference=Georeference(standins.UTM.wkt, standins.GRID.to_gdal()))


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("dtype", "big"), [("int16", False), ("float32", True), ("int64", False)])
def test_a_cog_has_the_values_and_metadata_of_a_geotiff(dtype, big, compress, monkeypatch):
    monkeypatch.setattr(geotiff, "CLASSIC_BYTES", 0 if big else 2**32)
    values = scene(601, 270, 3, dtype)
    values[:101, :33] = -9999
    for name in ("cog", "plain"):
        hsisr.write(
            f"{name}.tif", hsisr.Cube(values, METADATA), cog=name == "cog", compress=compress
        )
    cog = hsisr.read("cog.tif")
    np.testing.assert_array_equal(cog.data, values)
    assert cog.metadata == hsisr.read("plain.tif").metadata
    assert sorted(path.name for path in Path().iterdir()) == ["cog.tif", "plain.tif"]
    with rasterio.open("cog.tif") as file:
        assert (file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], file.overviews(3)) == ("COG", [2, 4])
    with rasterio.open("cog.tif", overview_level=0) as file:
        half = file.read().transpose(1, 2, 0)
    means = values[:600].reshape(300, 2, 135, 2, 3).mean((1, 3))
    np.testing.assert_allclose(half[51:300], means[51:], atol=0.5)
    np.testing.assert_allclose(half[300], values[600].reshape(135, 2, 3).mean(1), atol=0.5)
    np.testing.assert_array_equal(half[:51, :17], -9999)
    assert half[:, 17:].min() > 0

    content = Path("cog.tif").read_bytes()
    with tifffile.TiffFile("cog.tif") as tiff:
        assert tiff.is_bigtiff == big
        pages = [*tiff.pages][::-1]
        tiles = [t for p in pages for t in zip(p.dataoffsets, p.databytecounts, strict=True)]
    end = tiles[0][0] - 4
    assert end > max(tag.valueoffset for page in pages for tag in page.tags)
    for start, length in tiles:
        assert (start, int.from_bytes(content[end:start], "little")) == (end + 4, length)
        end = start + length + 4
        assert content[end - 8 : end - 4] == content[end - 4 : end]
    assert end == len(content)


def test_windows_may_cut_tiles_and_labels_are_not_averaged():
    values = np.dstack([scene(300, 40, 1, "uint16"), 10 * (np.indices((300, 40), "u2")[0] % 2)])
    metadata = hsisr.Metadata(band_names=("red", "classes"))
    with create_cube(
        Path("a.tif"), OutputProfile(values.shape, values.dtype, metadata, cog=True)
    ) as sink:
        for window in reversed([*Window(0, 0, 300, 40).tiles(70, 25)]):
            sink.write(window, values[window.slices])
    np.testing.assert_array_equal(hsisr.read("a.tif").data, values)
    with rasterio.open("a.tif", overview_level=0) as file:
        assert not file.read(2).any()


def test_a_swaths_cog_keeps_its_geolocation():
    hsisr.upscale(standins.pace(scene(24, 20, 4, "int16")), 3, "a.tif", cog=True, model="bicubic")
    with rasterio.open("a.tif") as file:
        assert file.tags(ns="GEOLOCATION")["X_DATASET"] == "a.tif.geolocation.tif"
    assert hsisr.read("a.tif").metadata.georeference.geolocation


@pytest.mark.parametrize("cog", [False, True])
def test_a_tile_of_all_bands_is_bounded(monkeypatch, cog):
    values = scene(300, 200, 5, "float64")
    monkeypatch.setattr("hsisr.formats.base.TILE_BYTES", values[:100, :100].nbytes)
    hsisr.write("a.tif", values, cog=cog)
    with rasterio.open("a.tif") as file:
        assert max(file.block_shapes[0]) <= 100
        np.testing.assert_array_equal(file.read().transpose(1, 2, 0), values)

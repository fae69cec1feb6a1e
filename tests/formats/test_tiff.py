import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

import hsisr
from hsisr.formats.tiff import geotiff
from hsisr.formats.tiff import reader as tiff
from tests.support import blocks, read_gdal, scene, slanted_border, write_geotiff

VALUES = scene(24, 20, 6, "uint16")
PAGES = VALUES.transpose(2, 0, 1)


def page_by_page(path):
    with tifffile.TiffWriter(path) as file:
        for page in PAGES:
            file.write(page)
            file.write(page[::2, ::2], subfiletype=1)


def with_pillow(path):
    first, *rest = map(Image.fromarray, PAGES)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


def with_overviews(path):
    with rasterio.open(write_geotiff(path, VALUES), "r+") as file:
        file.build_overviews([2, 4])


@pytest.mark.parametrize(
    "save",
    [
        page_by_page,
        with_pillow,
        with_overviews,
        lambda path: tifffile.imwrite(path, PAGES, byteorder=">"),
        lambda path: tifffile.imwrite(path, PAGES, compression="zlib", bigtiff=True),
        lambda path: tifffile.imwrite(path, PAGES, imagej=True),
        lambda path: tifffile.imwrite(path, PAGES, imagej=True, truncate=True),
        lambda path: tifffile.imwrite(path, PAGES, ome=True, metadata={"axes": "CYX"}),
        lambda path: tifffile.imwrite(
            path, VALUES, photometric="minisblack", planarconfig="contig"
        ),
        lambda path: write_geotiff(path, VALUES, compress="lzw", interleave="band"),
        lambda path: write_geotiff(path, VALUES, compress="deflate", interleave="pixel"),
    ],
)
def test_every_kind_of_tiff_reads_alike(save, monkeypatch):
    monkeypatch.setattr(tiff, "TALLEST_STRIP", 4)
    save("a.tif")
    np.testing.assert_array_equal(hsisr.read("a.tif").data, VALUES, strict=True)


def test_a_bare_array_with_its_bands_last_is_not_misread():
    tifffile.imwrite("a.tif", VALUES)
    with pytest.raises(hsisr.FormatError, match="--band-axis"):
        hsisr.read("a.tif")
    assert (hsisr.read("a.tif", band_axis=2).data == VALUES).all()


def test_a_time_series_of_cubes_is_refused():
    tifffile.imwrite("a.tif", np.stack([PAGES, PAGES]), imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(hsisr.FormatError, match="more than one cube"):
        hsisr.read("a.tif")


def test_the_fourth_of_four_bytes_is_data_and_not_alpha():
    values = scene(bands=4, dtype="uint8", peak=250)
    values[:5, :, 3] = 0
    hsisr.upscale(write_geotiff("a.tif", values), 2, "b.tif")
    with rasterio.open("b.tif") as file:
        assert file.read_masks().all()
        assert file.profile["tiled"]


def test_an_internal_mask_becomes_nodata():
    with rasterio.open(write_geotiff("a.tif", VALUES), "r+") as file:
        file.write_mask(~slanted_border(24, 20))
    hsisr.upscale("a.tif", 2, "b.tif")
    with rasterio.open("b.tif") as file:
        assert ((file.read_masks(1) == 0) == blocks(slanted_border(24, 20), 2)).all()


def test_band_tags_are_kept_and_stale_statistics_dropped():
    with rasterio.open(write_geotiff("a.tif", VALUES), "r+") as file:
        file.update_tags(2, detector="SWIR", STATISTICS_MAXIMUM=5)
        file.descriptions = [f"{400 + 50 * band} nm" for band in range(6)]
    hsisr.upscale("a.tif", 2, "b.tif")
    with rasterio.open("b.tif") as file:
        assert file.tags(2) == {
            "detector": "SWIR",
            "wavelength": "450.0",
            "wavelength_units": "Nanometers",
        }


def test_a_large_result_is_bigtiff_from_the_start(monkeypatch):
    monkeypatch.setattr(geotiff, "CLASSIC_BYTES", VALUES.nbytes)
    hsisr.write("a.tif", VALUES)
    with tifffile.TiffFile("a.tif") as file:
        assert file.is_bigtiff
    assert (read_gdal("a.tif") == VALUES).all()

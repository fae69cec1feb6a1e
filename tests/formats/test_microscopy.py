import numpy as np
import pytest
import tifffile

import hsisr
from tests.support import read_gdal, scene

PAGES = scene(24, 20, 5, "uint16").transpose(2, 0, 1)
NAMES = ["a < b", 'say "c"', "R&D", "Böden", "e"]


@pytest.mark.parametrize("compress", [False, True])
def test_an_imagej_stack_comes_back_as_one_in_strips(compress):
    described = {"axes": "CYX", "unit": "micron", "Labels": NAMES}
    tifffile.imwrite("a.tif", PAGES, imagej=True, resolution=(2, 4), metadata=described)
    hsisr.upscale("a.tif", 4, "b.tif", compress=compress)
    hsisr.upscale("a.tif", 4, "c.bsq")  # Another layout may round differently.
    with tifffile.TiffFile("b.tif") as tiff:
        assert np.array_equal(tiff.asarray().transpose(1, 2, 0), hsisr.read("c.bsq").data)
        assert (tiff.pages.first.is_tiled, tiff.pages.first.resolution) == (False, (8, 16))
        assert (tiff.imagej_metadata["unit"], tiff.imagej_metadata["Labels"]) == ("micron", NAMES)


@pytest.mark.parametrize("compress", [False, True])
def test_an_ome_stack_keeps_its_channels_and_gets_the_finer_pixel_size(compress):
    channels = {"EmissionWavelength": [450, 500, 550, 600, 650]}
    described = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25, "Channel": channels}
    tifffile.imwrite("a.ome.tif", PAGES, metadata=described)
    cube = hsisr.read("a.ome.tif")
    cube.metadata = cube.metadata.completed(hsisr.Metadata(band_names=tuple(NAMES)))
    hsisr.upscale(cube, 2, "b.tif", compress=compress)
    with tifffile.TiffFile("b.tif") as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert tiff.series[0].shape == (5, 48, 40)
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeY"]) == (0.25, 0.125)
    assert [channel["Name"] for channel in pixels["Channel"]] == NAMES
    assert [c["EmissionWavelength"] for c in pixels["Channel"]] == channels["EmissionWavelength"]
    result = hsisr.read("b.tif").metadata
    assert (result.band_names, result.provenance["scale"]) == (tuple(NAMES), "2")


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "float32", "float64"])
def test_a_stack_of_any_type_keeps_its_values_and_its_no_data(dtype):
    values = scene(dtype=dtype, peak=100)
    hsisr.write("a.tif", hsisr.Cube(values, hsisr.Metadata(stack="imagej", nodata=7)))
    cube = hsisr.read("a.tif")
    assert (cube.dtype, cube.metadata.nodata) == (dtype, 7)
    assert np.array_equal(cube.data, values)


def test_geotiff_can_be_asked_for(cli):
    tifffile.imwrite("a.tif", PAGES, imagej=True)
    assert cli("upscale", "a.tif", "--scale", 2, "--geotiff").code == 0
    assert read_gdal("a_x2.tif").shape == (48, 40, 5)

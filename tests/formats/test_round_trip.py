import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import spectral
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import hsisr
from hsisr.core.encoding import DTYPES
from hsisr.core.window import Window
from hsisr.formats.mat import writer as mat_writer
from hsisr.formats.reader import open_cube
from hsisr.formats.tiff import geotiff
from hsisr.runtime import plan
from tests.support import FULL, read_gdal, scene, write_envi

NAMES = ["a.hdr", "a.bil", "a.bip", "a.tif", "a.mat", "v73.mat"]


def saved(path, cube, **options):
    with pytest.MonkeyPatch.context() as patch:
        if Path(path).stem == "v73":
            patch.setattr(mat_writer, "LARGEST_CLASSIC", 0)
        hsisr.write(path, cube, **options)
    return Path(path)


@pytest.mark.parametrize("name", NAMES)
@given(
    arrays(st.sampled_from([*DTYPES, "int64"]), array_shapes(min_dims=3, max_dims=3, max_side=19)),
    st.data(),
)
def test_any_array_and_any_window_of_it_come_back(name, values, data):
    row, column = (data.draw(st.integers(0, side - 1)) for side in values.shape[:2])
    with (
        tempfile.TemporaryDirectory() as folder,
        open_cube(saved(Path(folder, name), hsisr.Cube(values))) as cube,
    ):
        np.testing.assert_array_equal(cube.read(cube.bounds), values)
        window = Window(row, column, 5, 3).clipped(cube.bounds)
        np.testing.assert_array_equal(cube.read(window), values[window.slices])
        assert cube.dtype == values.dtype or values.dtype == "int8"


@pytest.mark.parametrize("second", NAMES[:1] + NAMES[3:])
@pytest.mark.parametrize("first", NAMES[:1] + NAMES[3:])
def test_metadata_passes_from_any_format_to_any_other(first, second):
    path = saved(Path("in", first), hsisr.Cube(scene(bands=3, dtype="int16"), FULL))
    metadata = hsisr.read(saved(Path("out", second), path)).metadata
    assert replace(metadata, interleave=None, variable=None) == FULL


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("scale", "dtype"), [(2, "uint16"), (4, "uint8"), (4, "int16"), (8, "f8")])
def test_streaming_in_small_pieces_gives_the_same_file(name, scale, dtype, monkeypatch):
    values, how = scene(21, 37, 3, dtype, peak=200), {"blur": "box", "precision": "float32"}
    values[3:6, 8:12] = 255
    expected = hsisr.upscale(values, scale, nodata=255, **how)
    for module, constant, value in [
        (plan, "STRIP_BYTES", 1), (plan, "STRIP_ROWS", (16, 16)), (plan, "CPU_BLOCK_BYTES", 1),
        (geotiff, "BLOCK", 32), (mat_writer, "LARGEST_CLASSIC", 0 if "v73" in name else 1e9),
        (mat_writer, "CHUNK", 32),
    ]:  # fmt: skip
        monkeypatch.setattr(module, constant, value)
    hsisr.upscale(values, scale, name, nodata=255, **how)
    assert np.abs(hsisr.read(name).data - expected.astype(float)).max() <= 1


@pytest.mark.parametrize("name", ["a.tif", "a.mat", "v73.mat"])
def test_compression_shrinks_the_file_and_loses_nothing(name):
    values = scene(200, 200, 3, "uint16") // 100
    packed = saved(Path("packed", name), values, compress=True)
    assert packed.stat().st_size < saved(name, values).stat().st_size / 2
    assert (hsisr.read(packed).data == values).all()


@pytest.mark.parametrize("name", ["a.img", "a.tif"])
def test_gdal_keeps_all_of_two_thousand_wavelengths(name):
    wavelengths = tuple(np.linspace(400, 2500, 2000).tolist())
    hsisr.write(name, hsisr.Cube(scene(2, 2, 2000), hsisr.Metadata(wavelengths)))
    with rasterio.open(name) as file:
        assert float(file.tags(2000)["wavelength"]) == 2500


def test_users_text_cannot_add_keys_to_a_header():
    attack = "x}\nbands = 1\n{y, z"
    metadata = hsisr.Metadata(
        band_names=(attack,) * 3, tags={"description": attack, attack: attack, "lines": "1"}
    )
    values = scene(bands=3)
    hsisr.write("a.hdr", hsisr.Cube(values, metadata))
    image = spectral.open_image("a.hdr")
    assert (image.shape, len(image.metadata["band names"])) == (values.shape, 3)
    assert (read_gdal("a.img") == values).all()


def test_dtype_rounds():
    hsisr.write("a.tif", np.array([[[-0.3, 41.4, 41.6, 255.2]]]), dtype="uint8")
    assert read_gdal("a.tif").ravel().tolist() == [0, 41, 42, 255]


@pytest.mark.parametrize("nodata", [-(2**63), -(2**53)])
def test_a_wide_no_data_value_reads_back_as_itself(nodata):
    values = scene(dtype="int64")
    values[0] = nodata
    hsisr.write("a.tif", hsisr.Cube(values, hsisr.Metadata(nodata=nodata)))
    assert hsisr.read("a.tif").metadata.nodata == nodata
    with rasterio.open("a.tif") as file:
        assert ((file.read_masks(1) == 0) == (values[..., 0] == nodata)).all()


def test_a_reflectance_scale_factor_comes_back_from_geotiff(tmp_path):
    values = scene(dtype="int16")
    write_envi(tmp_path / "a.img", values, extra="reflectance scale factor = 10000")
    hsisr.write("b.tif", "a.hdr")
    hsisr.write("c.hdr", "b.tif")
    with rasterio.open("b.tif") as file:
        assert file.scales[0] == 1e-4
    np.testing.assert_allclose(spectral.open_image("c.hdr")[:, :], values / 1e4, rtol=1e-6)
    assert "gain" not in (tmp_path / "c.hdr").read_text()

import itertools
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import spectral
import xarray as xr
from rasterio.crs import CRS
from rasterio.transform import Affine

import hsisr
from hsisr.core.georeference import Georeference
from hsisr.core.window import Window
from hsisr.formats.base import ReadOptions
from hsisr.formats.reader import open_cube
from tests.standins import GRID, UTM, centres, geolocation, swath_places
from tests.support import FULL, scene

VALUES = scene(24, 20, 6, "int16")
ORDERS = list(itertools.permutations(("y", "x", "wavelength")))


def data_array(values=VALUES, dtype="f8"):
    coords = {
        "y": (GRID.f - 30 * (np.arange(24) + 0.5)).astype(dtype),
        "x": (GRID.c + 30 * (np.arange(20) + 0.5)).astype(dtype),
        "wavelength": ("wavelength", centres(6), {"units": "nm"}),
        "spatial_ref": (
            (),
            0,
            {"crs_wkt": UTM.wkt, "GeoTransform": " ".join(map(str, GRID.to_gdal()))},
        ),
    }
    attrs = {"long_name": "reflectance", "grid_mapping": "spatial_ref"}
    return xr.DataArray(values, coords, ("y", "x", "wavelength"), "rho", attrs)


def ground(cube):
    found = cube.metadata.georeference
    return CRS.from_wkt(found.crs), Affine.from_gdal(*found.transform)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("engine", "rising"), [("netcdf4", True), ("scipy", False)])
def test_any_order_of_dimensions_is_read_north_up(order, engine, rising):
    array = data_array(dtype="f4").transpose(*order).expand_dims("time")
    (array.sortby("y") if rising else array).to_netcdf("a.nc", engine=engine)
    cube = hsisr.read("a.nc")
    np.testing.assert_array_equal(cube.data, VALUES)
    assert ground(cube)[0] == UTM
    assert ground(cube)[1].almost_equals(GRID)
    assert cube.metadata.nanometres == tuple(centres(6))


def test_a_crop_is_placed_by_its_coordinates_and_not_its_old_transform():
    data_array()[3:, 2:].to_netcdf("a.nc")
    assert ground(hsisr.read("a.nc"))[1] == GRID @ Affine.translation(2, 3)


def test_packed_values_and_a_crs_without_wkt_are_read():
    array = data_array(VALUES * 1e-4 + 0.1).where(VALUES[0, 0, 0] != VALUES)
    array.spatial_ref.attrs = {
        "grid_mapping_name": "transverse_mercator", "longitude_of_central_meridian": 15.0,
        "false_easting": 5e5, "false_northing": 0.0, "latitude_of_projection_origin": 0.0,
        "scale_factor_at_central_meridian": 0.9996, "semi_major_axis": 6378137.0,
        "inverse_flattening": 298.257223563,
    }  # fmt: skip
    packing = {"dtype": "i2", "scale_factor": 1e-4, "add_offset": 0.1, "_FillValue": -5}
    array.to_netcdf("a.nc", encoding={"rho": packing})
    cube = hsisr.read("a.nc")
    assert (cube.metadata.scales[0], cube.metadata.offsets[0]) == (1e-4, 0.1)
    assert cube.data[0, 0, 0] == cube.metadata.nodata == -5
    assert ground(cube)[0].to_dict()["zone"] == 33


def test_longitudes_and_latitudes_make_a_grid_in_degrees():
    coords = {"lat": 50 - np.arange(24) / 10, "lon": 3 + np.arange(20) / 10}
    xr.DataArray(VALUES, coords, ("lat", "lon", "band")).to_netcdf("a.nc")
    crs, grid = ground(hsisr.read("a.nc"))
    assert crs.to_epsg() == 4326
    assert grid.almost_equals(Affine(0.1, 0, 2.95, 0, -0.1, 50.05))


@pytest.mark.parametrize(
    "packing", [{}, {"compression": 1, "chunks": (1, 24, 20)}, {"chunks": (6, 2, 2)}]
)
def test_any_hdf5_array_is_read_by_its_name(packing, cli):
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file.create_dataset("scan/data", data=VALUES.transpose(2, 0, 1).astype(">i2"), **packing)
        file["scan/other"], file["scan/wavelengths"] = VALUES, centres(6)
    cli("info", "a.h5").refused(1, "--variable", "scan/data", "scan/other")
    cube = hsisr.read("a.h5", variable="scan/data", band_axis=0)
    np.testing.assert_array_equal(cube.data, VALUES)
    assert cube.metadata.wavelengths == tuple(centres(6))
    cli("info", "a.h5", "--variable", "data").refused(1, "--band-axis")


@pytest.mark.parametrize(("dtype", "shuffle"), [("<i2", False), (">i2", True), ("<f4", True)])
def test_deflated_chunks_are_read_as_hdf5_reads_them(dtype, shuffle):
    with h5py.File("a.h5", "w") as file:
        packing = {"chunks": (20, 14, 30), "compression": 1, "shuffle": shuffle, "fillvalue": 7}
        data = file.create_dataset("data", (170, 150, 40), dtype, **packing)
        data[:150] = scene(150, 150, 40)
        expected = data[...]
    with open_cube(Path("a.h5"), ReadOptions(band_axis=2)) as cube:
        for window in (cube.bounds, Window(139, 13, 30, 17)):
            np.testing.assert_array_equal(cube.read(window), expected[window.slices])


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("grid", [GRID, GRID @ Affine.rotation(20), None])
def test_xarray_and_gdal_open_what_is_written(grid, compress):
    values, place = VALUES.copy(), Georeference(UTM.wkt, grid.to_gdal()) if grid else Georeference()
    values[0, 0] = -9999
    metadata = hsisr.Metadata(tuple(centres(6)), "Nanometers", scales=(1e-4,) * 6, nodata=-9999)
    cube = hsisr.Cube(values, replace(metadata, georeference=place))
    hsisr.upscale(cube, 2, "a.nc", compress=compress)
    expected = hsisr.upscale(cube, 2).data
    with rasterio.open("a.nc") as file:
        np.testing.assert_array_equal(file.read().transpose(1, 2, 0), expected)
        assert (file.nodata, file.scales[0], file.crs) == (-9999, 1e-4, grid and UTM)
        assert not grid or file.transform.almost_equals(grid @ Affine.scale(0.5))
    with xr.open_dataset("a.nc") as file:
        physical = np.where(expected == -9999, np.nan, expected * 1e-4)
        np.testing.assert_allclose(file.cube.transpose("y", "x", "wavelength"), physical)
        assert not grid or hsisr.upscale(file.cube, 2, model="bicubic").crs.crs_wkt == UTM.wkt
        assert grid != GRID or (file.x[0], file.y[0]) == GRID @ (0.25, 0.25)
    back = hsisr.read("a.nc")
    np.testing.assert_array_equal(back.data, expected)
    assert back.metadata.georeference.transform == place.regridded(2).transform


def test_all_metadata_come_back():
    with pytest.warns(hsisr.HsisrWarning, match="one scale for all bands"):
        hsisr.write("a.nc", hsisr.Cube(VALUES[..., :3], FULL))
    assert replace(hsisr.read("a.nc").metadata, variable=None) == FULL


@pytest.mark.parametrize("order", ORDERS)
def test_a_data_array_comes_back_on_finer_coordinates(order):
    result = hsisr.upscale(data_array().transpose(*order), 3)
    assert (result.dims, result.name, result.long_name) == (order, "rho", "reflectance")
    np.testing.assert_array_equal(result.transpose(*ORDERS[0]), hsisr.upscale(VALUES, 3))
    np.testing.assert_allclose(result.x, GRID.c + 10 * (np.arange(60) + 0.5), rtol=1e-14)
    np.testing.assert_allclose(result.y, GRID.f - 10 * (np.arange(72) + 0.5), rtol=1e-14)
    assert result.spatial_ref.crs_wkt == UTM.wkt
    assert result.spatial_ref.GeoTransform.split()[1] == "10.0"


def test_a_data_array_takes_an_area_and_wavelengths_and_can_be_saved():
    bbox = (*GRID @ (2, 13), *GRID @ (12, 3))
    result = hsisr.upscale(data_array().sortby("y"), resolution=15, bbox=bbox, bands="400-900nm")
    assert (result.shape, result.wavelength.values.tolist()) == ((20, 20, 2), [420, 816])
    assert (result.x[0], result.y[0]) == pytest.approx((bbox[0] + 7.5, bbox[1] + 7.5), abs=1e-6)
    result.to_netcdf("a.nc")
    assert ground(hsisr.read("a.nc"))[1] == GRID @ Affine.translation(2, 3) @ Affine.scale(0.5)


def test_a_swaths_coordinates_are_refined():
    lon, lat = ((("line", "pixel"), plane) for plane in geolocation(VALUES))
    array = xr.DataArray(VALUES, {"lon": lon, "lat": lat}, ("line", "pixel", "band"))
    result = hsisr.upscale(array, 2)
    expected = swath_places(*(np.indices((48, 40)) + 0.5) / 2)
    np.testing.assert_allclose([result.lon, result.lat], expected, atol=2e-6, rtol=0)


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_an_image_of_spectrals_is_taken_with_its_metadata(interleave):
    place, tags = Georeference(UTM.wkt, GRID.to_gdal()), {"reflectance scale factor": "10000"}
    metadata = hsisr.Metadata(tuple(centres(6)), georeference=place, tags=tags)
    hsisr.write(f"a.{interleave}", hsisr.Cube(VALUES, metadata))
    image, expected = spectral.envi.open("a.hdr", f"a.{interleave}"), hsisr.upscale("a.hdr", 2)
    opened, loaded = hsisr.upscale(image, 2), hsisr.upscale(image.load(), 2)
    np.testing.assert_array_equal(opened.data, expected.data)
    np.testing.assert_allclose(loaded.data, expected.data / 1e4, atol=2e-3)
    assert (opened.metadata.divisor, loaded.metadata.divisor) == (1e4, None)
    assert ground(opened) == ground(loaded) == ground(expected)
    assert opened.metadata.wavelengths == loaded.metadata.wavelengths == metadata.wavelengths
    part = spectral.io.spyfile.SubImage(image, (3, 20), (2, 12))
    assert ground(hsisr.upscale(part, 2))[1] @ (0, 0) == GRID @ (2, 3)

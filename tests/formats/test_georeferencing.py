"""A marked point must lie at one map coordinate before and after, as GDAL sees it."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine, GCPTransformer, RPCTransformer
from rasterio.warp import transform as reproject

import hsisr
from tests.support import names, scene, write_envi, write_geotiff

UTM = "EPSG:32611"
NORTH_UP = Affine(30, 0, 500_000, 0, -30, 4_100_000)
TURNED = NORTH_UP @ Affine.rotation(25)
GCPS = [GroundControlPoint(r, c, *(TURNED @ (c, r))) for r in (0, 24) for c in (0, 20)]
ONE, EAST, SOUTH = ([0.0] * 20 for _ in range(3))
ONE[0], EAST[1], EAST[2], SOUTH[2] = 1, 1, 0.2, -1
RPCS = RPC(0, 100, 37, 0.003, ONE, SOUTH, 11.5, 12, -117, 0.003, ONE, EAST, 9.5, 10)
MARKED = 100 + 1000 * np.exp(-((np.indices((24, 20)).T - [13, 8]) ** 2).sum(2).T / 3)[..., None]

POINT = {"AREA_OR_POINT": "Point"}
MAP_INFO = "map info = {UTM, 2.5, 1.5, 5e5, 41e5, 30, 30, 11, North, WGS-84, rotation=25}"
MAKERS = {
    "affine": lambda: write_geotiff("a.tif", MARKED, crs=UTM, transform=NORTH_UP),
    "rotation": lambda: write_geotiff("a.tif", MARKED, crs=UTM, transform=TURNED),
    "point": lambda: write_geotiff("a.tif", MARKED, POINT, crs=UTM, transform=NORTH_UP),
    "gcps": lambda: write_geotiff("a.tif", MARKED, crs=UTM, gcps=GCPS),
    "point gcps": lambda: write_geotiff("a.tif", MARKED, POINT, crs=UTM, gcps=GCPS),
    "rpcs": lambda: write_geotiff("a.tif", MARKED, rpcs=RPCS),
    "envi": lambda: write_envi(Path("a.img"), MARKED, extra=MAP_INFO).with_suffix(".img"),
}


def position_of_mark(path, floor=300):
    """In metres of UTM."""
    with rasterio.open(path) as file:
        weights = (file.read(1) - floor).clip(0)
        row, column = (
            np.average(index, weights=weights) + 0.5 for index in np.indices(weights.shape)
        )
        (points, crs), place = file.gcps, {"offset": "ul"}
        if file.rpcs:
            with RPCTransformer(file.rpcs, RPC_PIXEL_ERROR_THRESHOLD=1e-5) as transformer:
                x, y = transformer.xy(row, column, **place)
        elif points:
            with GCPTransformer(points) as transformer:
                x, y = transformer.xy(row, column, **place)
        else:
            crs, (x, y) = file.crs, file.transform @ (column, row)
    return np.ravel(reproject(crs or "EPSG:4326", UTM, [x], [y]))


@pytest.mark.parametrize("window", [None, (5, 2, 16, 14)])
@pytest.mark.parametrize("output", ["b.tif", "b.img", "b.mat"])
@pytest.mark.parametrize("kind", MAKERS)
def test_a_marked_point_stays_within_a_tenth_of_a_fine_pixel(kind, output, window):
    source = MAKERS[kind]()
    notes = hsisr.upscale(source, 4, output, window=window, model="bicubic").notes
    if output == "b.mat":
        assert "no georeferencing that a GIS reads" in notes[0]
        hsisr.write(output := "b.tif", "b.mat")
    assert np.linalg.norm(position_of_mark(output) - position_of_mark(source)) < 0.1 * 30 / 4


@pytest.mark.parametrize("kind", MAKERS)
def test_a_marked_point_survives_the_network_and_two_formats(kind):
    source = MAKERS[kind]()
    hsisr.upscale(source, 4, "b.hdr")
    hsisr.write("c.tif", "b.hdr")
    assert np.linalg.norm(position_of_mark("c.tif") - position_of_mark(source)) < 0.1 * 30 / 4


@pytest.mark.parametrize("kind", MAKERS)
def test_degrading_keeps_the_point_in_place(cli, kind):
    source = MAKERS[kind]()
    assert cli("degrade", source, "--scale", 2, "--blur", "gaussian", "-o", "b.tif").code == 0
    assert np.linalg.norm(position_of_mark("b.tif", 100) - position_of_mark(source, 100)) < 0.1 * 30


@pytest.mark.parametrize("transform", [NORTH_UP @ Affine.shear(10), TURNED @ Affine.scale(1, 2)])
def test_envi_refuses_a_grid_that_it_cannot_hold(tmp_path, transform):
    write_geotiff("a.tif", MARKED, crs=UTM, transform=transform)
    with pytest.raises(hsisr.FormatError, match="cannot hold"):
        hsisr.upscale("a.tif", 2, "b.hdr")
    assert names(tmp_path) == ["a.tif"]


@pytest.mark.parametrize("rotation", ["rotation = 30", "Rotation=30", "ROTATION =30.0"])
@pytest.mark.parametrize("units", ["units = Feet", "Units=feet"])
def test_map_info_is_read_however_its_words_are_spelt(tmp_path, rotation, units):
    def read(name, words):
        extra = f"map info = {{UTM, 1, 1, 500000, 4200000, 30, 30, 11, North, WGS-84, {words}}}"
        return hsisr.read(write_envi(tmp_path / name, scene(), extra=extra)).metadata.georeference

    place = read("a.img", f"{units}, {rotation}")
    assert place == read("b.img", "units=Feet, rotation=30")
    assert abs(place.transform[2]) == pytest.approx(15)
    assert "foot" in place.crs.lower()


@pytest.mark.parametrize("output", ["b.hdr", "b.tif", "b.mat"])
def test_geo_points_beside_map_info_are_kept(tmp_path, output):
    extra = (
        "map info = {UTM, 1, 1, 500000, 4200000, 30, 30, 11, North, WGS-84}\n"
        "geo points = {1, 1, 37.9, -117.0, 21, 1, 37.9, -116.9, 1, 25, 37.8, -117.0}"
    )
    hsisr.upscale(write_envi(tmp_path / "a.img", scene(), extra=extra), 2, output, model="bicubic")
    place = hsisr.read(output).metadata.georeference
    assert place.transform[1] == 15
    assert np.allclose(place.gcps[1][:4], (0, 40, -116.9, 37.9))

import http.server
import threading
from pathlib import Path

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio.transform import Affine
from rasterio.warp import transform
from scipy import ndimage

import hsisr
from hsisr.core.geolocation import Geolocation
from hsisr.core.window import Window
from hsisr.evaluation.view import View
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce
from tests import standins
from tests.standins import GRID, UTM, geotiff, swath_places
from tests.support import scene

VALUES = scene(48, 40, 10, "int16") + 1


def text(numbers):
    return ",".join(map(str, numbers))


def test_a_resolution_and_a_bbox_give_that_part_of_the_whole(cli):
    main, bbox = standins.neon(VALUES), (*GRID @ (4.5, 30), *GRID @ (20, 10.2))
    exact = "--precision", "float32"
    assert (
        cli("upscale", main, "--resolution", 10.1, "--bbox", text(bbox), "-o", "a.tif", *exact).code
        == 0
    )
    part, whole = hsisr.read("a.tif"), hsisr.upscale(main, 3, precision="float32")
    np.testing.assert_allclose(part.data, whole.data[30:90, 12:60], atol=1)
    assert part.metadata.georeference.transform[::3] == GRID @ (4, 10)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--resolution", 12], "15 m (x2) or 10 m (x3)"),
        (["--resolution", 10, "-s", 3], "not both"),
        (["-s", 2, "--bbox", "13,52,14,53"], "covers 365055,5805645,366255,5807085"),
        (["-s", 2, "--bbox", "3,2,1,4"], "west, south"),
        (["-s", 2, "--bbox", "1,2,x"], "four numbers"),
        (["-s", 2, "--bands", "3-4um"], "420 to 2400 nm"),
        (["-s", 2, "--preview", "a.png", "--at", "48,0"], "lies outside"),
        (["-s", 2, "--preview", "a.png", "--rgb", "1,2"], "three bands"),
        (["-s", 2, "--rgb", "1,2,3"], "give --preview"),
        (["-s", 2, "--cog", "-o", "a.hdr"], "--cog"),
    ],
)
def test_what_cannot_be_had_is_refused_with_what_can(options, words, cli):
    cli("upscale", standins.neon(VALUES), *options).refused(2, words)
    assert len([*Path().rglob("*.*")]) == 1


@pytest.mark.parametrize(
    ("bands", "numbers"),
    [("400-1000nm", "1-3"), ("0.6-1.1um,10", "2-4,10"), ("865nm", "3"), ("600nm-900nm", "2,3")],
)
def test_bands_are_chosen_by_wavelength(bands, numbers):
    main = standins.neon(VALUES)
    assert hsisr.read(main, bands=bands).metadata == hsisr.read(main, bands=numbers).metadata


@given(st.floats(-180, 180), st.floats(-89, 89), st.floats(0, 6.3), st.integers(1, 8))
def test_a_swaths_pixels_are_found_from_their_places_anywhere_on_earth(lon, lat, turn, scale):
    rows, columns = np.indices((30, 40))
    offsets = (columns + 1j * (rows + np.sin(columns / 9))) * np.exp(1j * turn) / 100
    places = np.stack([(lon + offsets.real + 180) % 360 - 180, lat + offsets.imag])
    swath = Geolocation(lambda: places).regridded(scale, 2, 3)
    pixels = np.random.default_rng(0).uniform(0, 25 * scale, (2, 50))
    np.testing.assert_allclose(swath.pixels(swath.places(pixels)), pixels, atol=0.02 * scale)


@pytest.mark.parametrize("output", ["a.tif", "a.bil", "a.mat", "a.nc"])
def test_a_swath_keeps_its_geolocation_in_every_format(output, cli):
    main = standins.pace(VALUES)
    assert cli("upscale", main, "-s", 2, "--window", "4,6,20,20", "-o", output).code == 0
    swath, pixels = (
        hsisr.read(output).metadata.georeference.geolocation,
        np.array([[0.5, 33], [9, 2]]),
    )
    expected = swath_places(pixels[0] / 2 + 4, pixels[1] / 2 + 6)
    np.testing.assert_allclose(swath.places(pixels), expected, atol=2e-6, rtol=0)
    hsisr.write(output, VALUES, overwrite=True)
    assert not [*Path().glob("*.geolocation.tif"), *Path().glob("*.aux.xml")]


def test_emit_is_mapped_unless_the_swath_is_asked_for(cli):
    main = standins.emit(VALUES.astype("f4"))
    lon, lat = swath_places(20, 20)
    bbox = (lon - 0.002, lat - 0.001, lon + 0.002, lat + 0.001)
    options = "upscale", main, "-s", 2, "--precision", "float32", "-o"
    assert cli(*options, "whole.tif", "--uncertainty", "u.tif").code == 0
    assert cli(*options, "part.tif", "--ensemble", "--bbox", text(bbox)).code == 0
    assert cli(*options, "swath.tif", "--swath", "--json").json["shape"] == [96, 80, 10]
    with rasterio.open("whole.tif") as whole, rasterio.open("part.tif") as part:
        assert part.bounds == pytest.approx(bbox, abs=standins.EMIT_CELL)
        window = whole.window(*part.bounds)
        np.testing.assert_allclose(
            part.read(), whole.read(window=window.round_offsets().round_lengths()), atol=0.5
        )
        gaps = whole.read_masks(1) == 0
    assert 0.3 < gaps.mean() < 0.6
    np.testing.assert_array_equal(np.isnan(hsisr.read("u.tif").data[..., 0]), gaps)


def test_a_mapped_guide_is_sampled_through_a_swaths_geolocation(cli):
    ground, grid = scene(400, 400, 10), Affine(6, 0, GRID.c - 1500, 0, -6, GRID.f + 500)
    geotiff("guide.tif", ground[..., :4].mean(2), grid)
    places = swath_places(*(np.indices((192, 160)) + 0.5) / 4).reshape(2, -1)
    index = np.array(~grid @ np.array(transform("EPSG:4326", UTM, *places)))[::-1] - 0.5
    truth = np.dstack(
        [ndimage.map_coordinates(b, index).reshape(192, 160) for b in ground.transpose(2, 0, 1)]
    )
    coarse = reduce(truth, 4, Blur("gaussian"))
    main = standins.tanager(coarse, ortho=False)
    report = cli("upscale", main, "--guide", "guide.tif", "-s", 4, "-o", "a.tif", "--json").json
    assert report["guide"]["shift"] == pytest.approx([0, 0], abs=0.1)
    errors = [(x - truth).std() for x in (hsisr.read("a.tif").data, enlarge(coarse, 4))]
    assert errors[0] < 0.65 * errors[1]


def tiles(overlap=0):
    values = VALUES.copy()
    values[:5, :7] = -9999
    geotiff("whole.tif", values, nodata=-9999)
    for row, column in np.ndindex(2, 2):
        top, left = 24 * row, 20 * column
        part = values[top : top + 24 + overlap, left : left + 20 + overlap]
        geotiff(f"t{row}{column}.tif", part, GRID @ Affine.translation(left, top), nodata=-9999)
    return sorted(Path().glob("t??.tif"))


@pytest.mark.parametrize("overlap", [0, 3])
def test_tiles_give_the_whole_scenes_result(overlap, cli):
    paths = tiles(overlap)
    assert (
        cli("upscale", *paths, "-s", 2, "--mosaic", "--precision", "float32", "-o", "out/").code
        == 0
    )
    whole = hsisr.upscale("whole.tif", 2, precision="float32").data
    for path, (row, column) in zip(paths, np.ndindex(2, 2), strict=True):
        part = hsisr.read(f"out/{path.stem}_x2.tif")
        expected = whole[48 * row :, 40 * column :][: part.shape[0], : part.shape[1]]
        np.testing.assert_allclose(part.data, expected, atol=1)
        assert part.metadata.georeference.transform[::3] == GRID @ (20 * column, 24 * row)
    alone = hsisr.upscale(paths[3], 2, mosaic=paths, precision="float32")
    np.testing.assert_array_equal(alone.data, part.data)


def test_a_bbox_takes_only_the_tiles_that_it_touches(cli):
    options = *tiles(), "-s", 2, "--mosaic", "--model", "bicubic", "-o", "out/", "--bbox"
    done = cli("upscale", *options, text((*GRID @ (5, 24), *GRID @ (30, 3))), "--json").json
    assert [record["shape"][:2] for record in done] == [[42, 30], [42, 20]]
    cli("upscale", *options, "1,2,3,4").refused(2, "covers 365055,5805645,366255,5807085")


def test_a_missing_tile_is_a_gap_and_a_foreign_one_is_refused(cli):
    paths = tiles()
    assert (hsisr.upscale(paths[1], 2, mosaic=paths[:3]).data > -9999).all()
    geotiff(paths[3], VALUES, GRID @ Affine.translation(20.5, 24))
    cli("upscale", *paths, "-s", 2, "--mosaic").refused(1, "t11.tif", "map grid")


def test_a_preview_shows_the_place_and_the_bands_that_are_asked_for(cli):
    values = scene(100, 40, 10, "int16")
    values[70:75, 20:25, [1, 8]] = 1, 30000
    main, options = standins.neon(values), ("--preview", "a.png", "--model", "bicubic")
    cli("upscale", main, "-s", 8, *options, "--rgb", "2180nm,2,1", "--at", "72,22")
    red, green, _ = np.asarray(Image.open("a.png")).astype(int)[36 + 256, 256]
    assert red > green + 50
    cli("evaluate", main, "-s", 2, "--report", "a.html", "--rgb", "9,2,1", "--at", "72,22")
    assert "from bands 9, 2, 1" in Path("a.html").read_text()


def test_a_place_is_given_in_the_cubes_crs_or_in_degrees():
    mapped, swath = hsisr.read(standins.neon(VALUES)), hsisr.read(standins.pace(VALUES))
    degrees = np.ravel(transform(UTM, "EPSG:4326", *zip(GRID @ (22.9, 31.1))))
    for cube, (x, y) in (
        (mapped, GRID @ (22.01, 31.99)), (mapped, degrees), (swath, swath_places(31.8, 22.2))
    ):  # fmt: skip
        assert View(f"{x}E,{y}N").pixel(cube, cube.bounds) == Window(31, 22, 1, 1)
        with pytest.raises(hsisr.HsisrError, match="lies outside"):
            View("70W,10S").pixel(cube, cube.bounds)


def vrt(source):
    return (
        '<VRTDataset rasterXSize="9" rasterYSize="9"><VRTRasterBand dataType="Byte" band="1">'
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>'
        "</VRTRasterBand></VRTDataset>"
    )


def test_no_file_makes_us_reach_a_server(cli):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(arguments)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.tif"
        service = (
            f'<GDAL_WMS><Service name="TMS"><ServerUrl>{url}</ServerUrl></Service><DataWindow>'
            "<UpperLeftX>0</UpperLeftX><UpperLeftY>9</UpperLeftY><LowerRightX>9</LowerRightX>"
            "<LowerRightY>0</LowerRightY><TileLevel>0</TileLevel><SizeX>9</SizeX><SizeY>9</SizeY>"
            "</DataWindow></GDAL_WMS>"
        )
        files = {
            "a.vrt": vrt(f"/vsicurl/{url}"), "b.vrt": vrt(url), "c.vrt": vrt("a.vrt"),
            "d.xml": service, "e.vrt": vrt("d.xml"),
            "f-METADATA.XML": f'<!DOCTYPE a [<!ENTITY e SYSTEM "{url}">]><a>&e;</a>',
        }  # fmt: skip
        for name, content in files.items():
            Path(name).write_text(content)
            cli("degrade", name, "-s", 2).refused(1)
        server.shutdown()
    assert not requests

import json
import shutil
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
from rasterio.warp import Resampling, reproject, transform
from scipy import ndimage

import hsisr
from hsisr.formats.reader import find_cubes
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import enlarge, reduce
from tests import standins
from tests.standins import GRID, UTM, swath_places
from tests.support import scene

PRODUCTS = {
    "EnMAP L2A": (standins.enmap, "int16", 1e-4),
    "EnMAP L1C": (partial(standins.enmap, level="L1C"), "uint16", 1e-6),
    "DESIS L2A": (standins.desis, "int16", 1e-4),
    "STAC item": (standins.stac, "uint16", None),
    "PRISMA L2D": (standins.prisma, "uint16", 1e-4),
    "PRISMA L2C": (partial(standins.prisma, level="L2C"), "uint16", 1e-4),
    "PRISMA L1": (partial(standins.prisma, level="L1"), "uint16", 0.01),
    "EMIT L2A": (standins.emit, "float32", None),
    "NEON reflectance": (standins.neon, "int16", 1e-4),
    "Tanager ortho surface reflectance": (standins.tanager, "float32", None),
    "Tanager basic surface reflectance": (partial(standins.tanager, ortho=False), "float32", None),
    "AVIRIS reflectance": (standins.aviris, "float32", None),
    "AVIRIS radiance": (partial(standins.aviris, ortho=False), "float32", None),
    "PACE OCI L2": (standins.pace, "int16", 2e-6),
    "PACE OCI L1B": (partial(standins.pace, level="L1B"), "float32", None),
    "Hyperion L1T": (standins.hyperion, "int16", 1 / 40),
}
MARK = (17.3, 14.6)
"""A row and a column, from the corner."""


def values_for(name, rows=36, columns=30):
    return scene(rows, columns, 242 if "Hyperion" in name else 10, PRODUCTS[name][1]) + 1


def marked(name):
    rows, columns, bands = values_for(name).shape
    distance = np.hypot(*(np.indices((rows, columns)).T + 0.5 - MARK).T)
    spot = 500 + 9000 * np.exp(-0.5 * (distance / 2) ** 2)
    return (spot[..., None] * np.linspace(1, 2, bands)).round().astype(PRODUCTS[name][1])


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_is_read_from_its_file_or_its_folder(name, cli):
    (make, _, scale), values = PRODUCTS[name], values_for(name)
    main = make(values)
    for path in {main, main.parent, *main.parent.glob("*SPECTRAL*")}:
        cube = hsisr.read(path)
        np.testing.assert_array_equal(cube.data, values)
        assert (cube.dtype, cube.metadata.tags["product"]) == (values.dtype, name)
    assert (cube.metadata.scales or [None])[0] == pytest.approx(scale)
    if "Hyperion" not in name:
        assert cube.metadata.nanometres == pytest.approx(standins.centres(10))
        assert "PACE" in name or cube.metadata.fwhm == pytest.approx([8] * 10)
    assert name in cli("info", main).out
    assert "STAC" in name or [*find_cubes(Path())] == [main]


@pytest.mark.parametrize(
    ("name", "output"),
    [(name, "out.tif") for name in PRODUCTS]
    + [(name, f"out.{end}") for name in ("PRISMA L2D", "PRISMA L1") for end in ("bsq", "nc")],
)
def test_a_marked_point_lands_where_gdal_should_find_it(name, output):
    main = PRODUCTS[name][0](marked(name))
    hsisr.upscale(main, 4, output, bands="9-10")
    on_swath = hsisr.read(main, bands="9").metadata.georeference.geolocation
    place = swath_places(*np.array(MARK)[:, None]) if on_swath else None
    (x,), (y,) = transform("EPSG:4326", UTM, *place) if on_swath else zip(GRID @ MARK[::-1])
    grid = rasterio.Affine(2.5, 0, x - 250, 0, -2.5, y + 250)
    spot = np.zeros((200, 200))
    with rasterio.open(output) as file:
        reproject(rasterio.band(file, 1), spot, dst_transform=grid, dst_crs=UTM,
                  src_crs=file.crs or "EPSG:4326", resampling=Resampling.bilinear)  # fmt: skip
    middle = np.array(ndimage.center_of_mass((spot - spot.max() / 4).clip(0))) + 0.5
    assert np.hypot(*(middle - 100)) * 2.5 < 0.1 * 7.5


@pytest.mark.parametrize("name", ["EnMAP L2A", "DESIS L2A", "PRISMA L1", "EMIT L2A"])
def test_defects_are_gaps_unless_that_is_turned_off(name):
    values, defects = values_for(name), np.zeros((36, 30, 10), bool)
    defects[:, 7, 2], values[:, 7, 2] = True, 30000
    main = PRODUCTS[name][0](values, defects=defects, clouds=np.zeros((36, 30), bool))
    result = hsisr.upscale(main, 2, swath=True)
    np.testing.assert_array_equal((result.data == result.metadata.nodata)[::2, ::2], defects)
    assert result.data.max() < 9000
    np.testing.assert_array_equal(hsisr.read(main, mask="none").data, values)


@pytest.mark.parametrize(
    "name",
    ["EnMAP L2A", "DESIS L2A", "PRISMA L1", "EMIT L2A", "NEON reflectance", "PACE OCI L2",
     "Tanager ortho surface reflectance"],
)  # fmt: skip
def test_the_cloud_mask_keeps_clouds_from_every_other_pixel(name):
    (make, *_), clouds, results = PRODUCTS[name], np.zeros((36, 30), bool), []
    clouds[5:15, 5:12] = True
    if name.startswith(("DESIS", "EMIT")):
        make = partial(make, defects=np.zeros((36, 30, 10), bool))
    for brightness in (9000, 30000):
        values = values_for(name)
        values[clouds] = brightness
        main = make(values, clouds=clouds)
        np.testing.assert_array_equal(hsisr.read(main).data, values)
        results.append(hsisr.upscale(main, 2, mask="clouds", swath=True))
        shutil.rmtree(main.parent)
    np.testing.assert_array_equal(results[0].data, results[1].data)
    gaps = results[0].data[::2, ::2, 0] == results[0].metadata.nodata
    np.testing.assert_array_equal(gaps, clouds)


def test_a_zero_in_some_of_prismas_bands_is_a_measurement():
    values = values_for("PRISMA L2D")
    values[:4], values[20, 20, 3] = 0, 0
    main = standins.prisma(values)
    np.testing.assert_array_equal(hsisr.read(main).data, values)
    result = hsisr.upscale(main, 2).data
    assert result[:8].max() == 0 < result[8:].min()


@pytest.mark.parametrize("level", ["L2D", "L1"])
def test_prismas_own_pan_band_guides_it(level, cli):
    truth = scene(216, 180, 10) + 100
    coarse = reduce(truth, 6, Blur("gaussian")).astype("uint16")
    main = standins.prisma(coarse, level, pan=truth[..., :4].mean(2).astype("uint16"))
    report = cli("upscale", main, "--guide", "pan", "-o", "out.tif", "--json").json
    assert report["guide"]["shift"] == pytest.approx([0, 0], abs=0.1)
    errors = [(x - truth).std() for x in (hsisr.read("out.tif").data, enlarge(coarse, 6))]
    assert errors[0] < 0.65 * errors[1]


def test_enmaps_two_detectors_are_sharpened_apart():
    values = values_for("EnMAP L1C")
    main = standins.enmap(values, "L1B")
    with pytest.warns(hsisr.HsisrWarning, match="not co-registered"):
        whole = hsisr.upscale(main, 2)
    apart = [hsisr.upscale(next(main.parent.glob(f"*{name}*")), 2) for name in ("VNIR", "SWIR")]
    np.testing.assert_array_equal(whole.data, np.dstack([cube.data for cube in apart]))
    assert whole.metadata.scales == apart[0].metadata.scales + apart[1].metadata.scales
    assert not whole.metadata.georeference


def test_bad_bands_and_offsets_arrive():
    assert hsisr.read(standins.neon(values_for("NEON reflectance"))).metadata.good_bands[3:6] == (
        True, False, True,
    )  # fmt: skip
    assert hsisr.read(standins.prisma(values_for("PRISMA L1"), "L1")).metadata.offsets[0] == -2
    assert hsisr.read(standins.pace(values_for("PACE OCI L2"))).metadata.offsets[0] == 0.05


@pytest.mark.parametrize("name", ["PRISMA L2D", "EMIT L2A", "NEON reflectance"])
def test_a_truncated_product_is_refused(name, cli):
    main = PRODUCTS[name][0](values_for(name))
    main.write_bytes(main.read_bytes()[:-2000])
    cli("upscale", main, "-s", 2).refused(1, "check that it is whole")


def test_a_missing_part_or_an_unknown_level_is_named(cli):
    main = standins.enmap(values_for("EnMAP L2A"))
    assert "clouds" not in cli("info", main).out
    cli("info", main, "--mask", "clouds").refused(1, "without its cloud mask")
    cli("upscale", main, "--guide", "pan").refused(1, "no product with a pan band")
    (image,) = main.parent.glob("*SPECTRAL*")
    assert "without its METADATA.XML" in cli("info", image.rename(image.name)).err
    cli("info", main).refused(1, "without its spectral image")
    main.write_text(main.read_text().replace("L2A", "L0"))
    cli("info", main).refused(1, "level 'L0'")
    main = standins.prisma(values_for("PRISMA L2D"))
    with h5py.File(main, "r+") as file:
        del file["HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/SWIR_Cube"]
    cli("info", main).refused(1, "SWIR_Cube")
    main = standins.hyperion(values_for("Hyperion L1T", 4, 4))
    next(main.parent.glob("*B100*")).unlink()
    cli("info", main.parent).refused(1, "band 100")


def test_a_band_without_a_wavelength_leaves_the_others_their_unit():
    main = standins.stac(scene(8, 8, 6, "uint16"))
    expected, item = hsisr.read(main).metadata.nanometres, json.loads(main.read_text())
    item["assets"]["image"]["eo:bands"][0]["center_wavelength"] = np.nan
    main.write_text(json.dumps(item))
    assert hsisr.read(main).metadata.nanometres[1:] == expected[1:]

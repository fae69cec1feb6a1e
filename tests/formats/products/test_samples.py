"""The providers' real files and metadata. Where a sample has no cube, one is made to go with it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
from rasterio.crs import CRS
from rasterio.transform import Affine

import hsisr
from hsisr.formats.reader import open_cube
from tests import standins
from tests.support import SHARED, needs_shared

pytestmark = needs_shared
SAMPLES = SHARED / "products"


def empty_image(path, case, bands, dtype):
    grid = Affine.from_gdal(*case["transform"]) if case["transform"] else None
    crs = case["epsg"] and CRS.from_epsg(case["epsg"])
    size = case["shape"][1], case["shape"][0], bands
    rasterio.open(path, "w", "GTiff", *size, crs, grid, dtype, sparse_ok=True).close()


def completed(name, case):
    """The sample's main file, with whatever it lacks to be a product."""
    main, (rows, columns, bands) = SAMPLES / name / case["file"], case["shape"]
    if case["kind"] != "real metadata, no cube":
        return main
    if name.startswith("prisma"):
        attributes = json.loads(main.read_text()) | case.get("derived_corner_attributes", {})
        attributes = {
            k: v for k, v in attributes.items() if k.startswith(("List", "L2S", "Product_UL"))
        }
        level, attributes["Epsg_Code"] = name.split("_")[1].upper(), case["epsg"] or 0
        made = standins.prisma(np.ones((2, 2, bands), "u2"), level, attributes=attributes)
        with h5py.File(made, "r+") as file:
            fields = file[f"HDFEOS/SWATHS/PRS_{level}_HCO/Data Fields"]
            for key, slots in (("VNIR_Cube", 66), ("SWIR_Cube", 173)):
                del fields[key]
                fields.create_dataset(key, (rows, slots, columns), "u2", chunks=True)
        return made
    main = Path(shutil.copyfile(main, main.name))
    if name.startswith("hyperion"):
        for band in range(1, bands + 1):
            empty_image(main.name.replace("MTL", f"B{band:03}")[:-3] + "TIF", case, 1, "int16")
    elif name.endswith("stac"):
        empty_image(f"{main.stem}-SPECTRAL_IMAGE_COG.TIF", case, bands, "int16")
    else:
        detectors = {"_VNIR": case.get("vnir_bands"), "_SWIR": case.get("swir_bands")}
        for suffix, count in (detectors if "l1b" in name else {"": bands}).items():
            image = main.name.replace("METADATA.XML", f"SPECTRAL_IMAGE{suffix}.TIF")
            empty_image(image, case, count, "uint16")
    return main


@pytest.mark.parametrize("name", sorted(path.parent.name for path in SAMPLES.glob("*/case.json")))
def test_each_sample_is_read_as_its_case_says(name):
    case = json.loads((SAMPLES / name / "case.json").read_text())
    with open_cube(completed(name, case)) as cube:
        metadata, ground, bands = cube.metadata, cube.metadata.georeference, cube.shape[2]
        assert (list(cube.shape), metadata.nodata) == (case["shape"], case["nodata"])
        assert case["dtype"] in (None, cube.dtype.name)
        ends = metadata.nanometres and metadata.nanometres[:: bands - 1]
        expected = case["wavelength_first_nm"] and (
            case["wavelength_first_nm"],
            case["wavelength_last_nm"],
        )
        assert ends == pytest.approx(expected, abs=1e-3)
        assert ground.transform == pytest.approx(case["transform"], abs=1e-6)
        assert (ground.crs and CRS.from_wkt(ground.crs).to_epsg()) == case["epsg"]
        scales, offsets = metadata.scales or [1] * bands, metadata.offsets or [0] * bands
        for key, values in (("scale", scales), ("offset", offsets)):
            assert isinstance(case[key], str) or values == pytest.approx([case[key]] * bands)
        for example in case.get("worked_examples", ()):
            band = example["band"]
            assert metadata.nanometres[band] == example["wavelength_nm"]
            assert 1000 * scales[band] + offsets[band] == pytest.approx(
                example["value_for_dn_1000"]
            )
        if pixel := case["pixel"]:
            stored = cube.read(cube.bounds)[pixel["row"], pixel["col"], band := pixel["band"]]
            assert stored == pixel["stored"]
            assert stored * scales[band] + offsets[band] == pytest.approx(pixel["value"], 1e-5)


def test_hyperions_wavelengths_and_scales_are_those_of_the_usgs_table():
    case = json.loads((SAMPLES / "hyperion_l1t_metadata/case.json").read_text())
    table = np.loadtxt(
        SAMPLES / "hyperion_l1t_metadata/hyperion_bands.csv", delimiter=",", skiprows=1
    )
    with open_cube(completed("hyperion_l1t_metadata", case)) as cube:
        metadata = cube.metadata
    ours = np.c_[metadata.nanometres, metadata.fwhm, metadata.good_bands]
    np.testing.assert_allclose(ours, table[:, 1:], atol=0.1)
    assert metadata.scales[69:71] == (1 / 40, 1 / 80)


def test_emits_map_is_the_one_that_its_lookup_table_gives():
    case = json.loads((SAMPLES / "emit_mask_obs/case.json").read_text())
    main, ortho = SAMPLES / "emit_mask_obs" / case["file"], case["ortho"]
    result = hsisr.upscale(main, 2, model="bicubic", bands="7")
    assert result.shape[:2] == tuple(2 * side for side in ortho["shape"][:2])
    grid = result.metadata.georeference.regridded(1 / 2).transform
    assert grid == pytest.approx(ortho["transform"], abs=1e-12)
    assert (result.data != -9999).sum() / 4 == pytest.approx(ortho["valid_cells"], rel=0.01)
    pixel = ortho["pixel"]
    assert result.data[2 * pixel["row"], 2 * pixel["col"], 0] == pytest.approx(pixel["value"], 0.02)


def test_specims_folder_is_calibrated():
    case = json.loads((SAMPLES / "specim_fx10_assembled/case.json").read_text())
    pixel, cube = case["pixel"], hsisr.read(SAMPLES / "specim_fx10_assembled")
    value = cube.data[pixel["row"], pixel["col"], pixel["band"]]
    assert value == pytest.approx(case["reflectance"]["value"])


def test_the_rpcs_of_enmaps_detector_give_the_corners_in_its_metadata():
    case = json.loads((SAMPLES / "enmap_l1b_prelaunch/case.json").read_text())
    text = completed("enmap_l1b_prelaunch", case).read_text()
    with open_cube(next(Path().glob("*VNIR.TIF"))) as cube:
        rpcs = rasterio.rpc.RPC.from_gdal(dict(cube.metadata.georeference.rpcs))
    corner = text.partition("upper_left")[2]
    lon, lat = (
        float(corner.partition(f"</{k}")[0].rpartition(">")[2]) for k in ("longitude", "latitude")
    )
    found = rasterio.transform.RPCTransformer(rpcs).rowcol(lon, lat, zs=900, op=float)
    assert found == pytest.approx((0.5, 0.5), abs=0.2)

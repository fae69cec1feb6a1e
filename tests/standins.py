"""Small products, laid out as their providers describe them.

Each maker takes stored values (rows, columns, bands) in the order that `read` must give, writes a
product into a new folder, and returns its main file. All lie on the same ground.
"""

import json
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import rasterio
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.warp import transform

UTM = CRS.from_epsg(32633)
GRID = Affine(30, 0, 365055, 0, -30, 5807085)
SWATH = GRID @ Affine.rotation(25) @ Affine.scale(-1, 1)
ENMAP = "ENMAP01-____{}-DT0000001867_20220724T104526Z_008_V010302_20230628T165614Z"
EMIT_CELL = 0.00027


def centres(bands):
    return np.linspace(420, 2400, bands).round(2)


def swath_places(rows, columns):
    """The longitudes and latitudes of a turned and bent swath, at any pixels from its corner."""
    x, y = SWATH @ (columns + 2 * np.sin(rows / 15), rows + (columns / 40) ** 2)
    return np.reshape(transform(UTM, "EPSG:4326", np.ravel(x), np.ravel(y)), (2, *np.shape(x)))


def geolocation(values):
    return swath_places(*np.indices(values.shape[:2]) + 0.5)


def new_folder(name):
    Path(name).mkdir()
    return Path(name)


def geotiff(path, values, grid=GRID, crs=UTM, **profile):
    rows, columns, bands = (values := np.atleast_3d(values)).shape
    with rasterio.open(
        path, "w", "GTiff", columns, rows, bands, crs, grid, values.dtype.name, **profile
    ) as file:
        file.write(values.transpose(2, 0, 1))


def _elements(**texts):
    return "".join(f"<{name}>{text}</{name}>" for name, text in texts.items())


def enmap(values, level="L2A", defects=None, clouds=None):
    stem, bands = new_folder("enmap") / ENMAP.format(level), values.shape[2]
    table = "".join(
        _elements(bandID=_elements(
            wavelengthCenterOfBand=centre, FWHMOfBand=8,
            GainOfBand=1e-4 if level == "L2A" else 1e-6 * (1 + band), OffsetOfBand=0,
        ))
        for band, centre in enumerate(centres(bands))
    )  # fmt: skip
    specific = _elements(
        numberOfVNIRBands=bands // 2, backgroundValue=0, bandCharacterisation=table
    )
    main = Path(f"{stem}-METADATA.XML")
    main.write_text(_elements(level_X=_elements(base=_elements(level=level), specific=specific)))
    split = {"_VNIR": slice(bands // 2), "_SWIR": slice(bands // 2, None)}
    for suffix, part in (split if level == "L1B" else {"": slice(None)}).items():
        geotiff(f"{stem}-SPECTRAL_IMAGE{suffix}.TIF", values[..., part])
        if defects is not None:
            geotiff(f"{stem}-QL_PIXELMASK{suffix}.TIF", defects[..., part].astype("u1"))
    if clouds is not None:
        geotiff(f"{stem}-QL_QUALITY_CLOUD.TIF", clouds.astype("u1"))
    return main


def desis(values, defects=None, clouds=None):
    stem = new_folder("desis") / "DESIS-HSI-L2A-DT0483531728_001-20200804T234520-V0210"
    table = "".join(
        _elements(band=_elements(
            wavelengthCenterOfBand=centre, wavelengthWidthOfBand=8, gainOfBand=1e-4, offsetOfBand=0
        ))
        for centre in centres(values.shape[2])
    )  # fmt: skip
    specific = _elements(quality=_elements(band=1), bandCharacterisation=table)
    Path(f"{stem}-METADATA.xml").write_text(_elements(hsi_doc=_elements(specific=specific)))
    geotiff(f"{stem}-SPECTRAL_IMAGE.tif", values)
    if defects is not None:
        geotiff(f"{stem}-QL_QUALITY.tif", defects.astype("u1"))
        layers = np.ones((*values.shape[:2], 10), "u1")
        layers[..., 5], layers[..., 6] = clouds, 0
        geotiff(f"{stem}-QL_QUALITY-2.tif", layers)
    return Path(f"{stem}-METADATA.xml")


def stac(values):
    main = new_folder("stac") / "item.json"
    bands = [
        {"center_wavelength": centre / 1e3, "full_width_half_max": 0.008}
        for centre in centres(values.shape[2])
    ]
    image = {"href": "https://example.invalid/a/image.tiff?key=1", "eo:bands": bands}
    main.write_text(json.dumps({"assets": {"thumbnail": {"href": "a.png"}, "image": image}}))
    geotiff(main.with_name("image.tiff"), values)
    return main


def hyperion(values):
    main = new_folder("hyperion") / "EO1H0380352003173110PF_MTL_L1T.TXT"
    lines = ['PRODUCT_TYPE = "L1T"', "SCALING_FACTOR_VNIR = 40", "SCALING_FACTOR_SWIR = 80"]
    for band in range(242):
        name = main.name.replace("MTL", f"B{band + 1:03}").replace("TXT", "TIF")
        geotiff(main.with_name(name), values[..., band])
        lines.append(f'    BAND{band + 1}_FILE_NAME = "{name}"')
    main.write_text("\n".join(lines))
    return main


def prisma(values, level="L2D", defects=None, clouds=None, pan=None, attributes=None):
    """Each detector's cube falls in wavelength, and has unused slots that hold rubbish."""
    main, bands = new_folder("prisma") / f"PRS_{level}_STD_20240402102837_0001.he5", values.shape[2]
    root, vnir = f"HDFEOS/SWATHS/PRS_{level}_HCO", 63 if attributes else bands // 2
    with h5py.File(main, "w") as file:
        for name, part, slots in (("Vnir", np.s_[:vnir], (3, 0)), ("Swir", np.s_[vnir:], (0, 2))):

            def stored(cube, filler, part=part, slots=slots):
                padding = [(0, 0)] * (cube.ndim - 1) + [slots]
                return np.pad(cube[..., part][..., ::-1], padding, constant_values=filler)

            fields = f"{root}/Data Fields/{name.upper()}"
            file[f"{fields}_Cube"] = stored(values, 777).transpose(0, 2, 1)
            if defects is not None:
                errors = f"{fields}_PIXEL_{'SAT' if level == 'L1' else 'L2'}_ERR_MATRIX"
                file[errors] = stored(defects.astype("u1"), 1).transpose(0, 2, 1)
            file.attrs[f"List_Cw_{name}"] = stored(centres(bands).astype("f4"), 0)
            file.attrs[f"List_Fwhm_{name}"] = stored(np.full(bands, 8, "f4"), 0)
            file.attrs[f"List_Cw_{name}_Flags"] = stored(np.ones(bands, "u1"), 0)
        for name in ("Vnir", "Swir", "Pan"):
            file.attrs.update({f"L2Scale{name}Min": 0.0, f"L2Scale{name}Max": 6.5535})
            file.attrs.update({f"ScaleFactor_{name}": 100.0, f"Offset_{name}": 2.0})
        east, north = GRID @ (0.5, 0.5)
        file.attrs.update(
            Epsg_Code=32633, Product_ULcorner_easting=east, Product_ULcorner_northing=north
        )
        file.attrs.update(attributes or {})
        for name, plane in zip(("Longitude", "Latitude"), geolocation(values), strict=True):
            file[f"{root}/Geolocation Fields/{name}{'_VNIR' * (level == 'L1')}"] = plane
        if clouds is not None:
            file[f"{root}/Data Fields/Cloud_Mask"] = clouds.astype("u1")
        if pan is not None:
            file[f"HDFEOS/SWATHS/PRS_{level}_PCO/Data Fields/Cube"] = pan
    return main


def add_variable(file, path, dims, values, fill=None, **attrs):
    values = np.asarray(values)
    for dim, side in zip(dims, values.shape, strict=True):
        if dim not in file.dimensions:
            file.createDimension(dim, side)
    kind = str if values.dtype.kind == "U" else values.dtype
    variable = file.createVariable(path, kind, dims, fill_value=fill, zlib=values.ndim > 2)
    variable.set_auto_maskandscale(False)
    variable[...] = values.astype(object) if kind is str else values
    variable.setncatts(attrs)


def emit(values, defects=None, clouds=None):
    main, bands = (
        new_folder("emit") / "EMIT_L2A_RFL_001_20220827T060753_2223904_013.nc",
        values.shape[2],
    )
    (lon, lat), swath = geolocation(values), ("downtrack", "crosstrack")
    with netCDF4.Dataset(main, "w") as file:
        add_variable(file, "reflectance", (*swath, "bands"), values, -9999)
        for name, vector in (("wavelengths", centres(bands)), ("fwhm", np.full(bands, 8.0))):
            add_variable(
                file, f"sensor_band_parameters/{name}", ["bands"], vector.astype("f4"), units="nm"
            )
        add_variable(
            file, "sensor_band_parameters/good_wavelengths", ["bands"], np.ones(bands, "f4")
        )
        add_variable(file, "location/lon", swath, lon)
        add_variable(file, "location/lat", swath, lat)
        table = np.zeros([int(np.ptp(axis) / EMIT_CELL) + 1 for axis in (lat, lon)], "i4")
        add_variable(file, "location/glt_x", ("ortho_y", "ortho_x"), table)
        file.geotransform = [lon.min(), EMIT_CELL, 0, lat.max(), 0, -EMIT_CELL]
    if defects is not None:
        with netCDF4.Dataset(str(main).replace("RFL", "MASK"), "w") as file:
            add_variable(
                file, "mask", (*swath, "bands"), np.dstack([clouds, 0 * lon, 0.3 + 0 * lon])
            )
            names = ["Cloud flag", "Cirrus flag", "AOD550"]
            add_variable(file, "sensor_band_parameters/mask_bands", ["bands"], names)
            add_variable(file, "band_mask", (*swath, "packed"), np.packbits(defects, 2))
    return main


def neon(values, clouds=None):
    main, bands = new_folder("neon") / "NEON_D17_SJER_DP1_reflectance.h5", values.shape[2]
    with h5py.File(main, "w") as file:
        group = file.create_group("SJER/Reflectance")
        data = group.create_dataset("Reflectance_Data", data=values, chunks=True, compression=1)
        data.attrs.update(Scale_Factor=10000.0, Data_Ignore_Value=-9999.0, Interleave="BSQ")
        group.attrs["Band_Window_1_Nanometers"] = [1300, 1445]
        group["Metadata/Spectral_Data/Wavelength"] = centres(bands)
        group["Metadata/Spectral_Data/FWHM"] = np.full(bands, 8.0)
        group["Metadata/Coordinate_System/EPSG Code"] = "32633"
        group["Metadata/Coordinate_System/Map_Info"] = (
            f"UTM, 1, 1, {GRID.c}, {GRID.f}, 30, 30, 33, North"
        )
        if clouds is not None:
            name = "Metadata/Ancillary_Imagery/Haze_Cloud_Water_Map"
            group[name] = np.where(clouds, 3, 1).astype("u1")
            group[name].attrs["Class_Names"] = "background, cloud shadow, land, cloud land"
    return main


def tanager(values, ortho=True, clouds=None):
    main, (rows, columns, bands) = new_folder("tanager") / "20250510_sr.h5", values.shape
    with h5py.File(main, "w") as file:
        root = file.create_group(f"HDFEOS/{'GRIDS' if ortho else 'SWATHS'}/HYP")
        root["Data Fields/surface_reflectance"] = values.transpose(2, 0, 1)
        root["Data Fields/surface_reflectance"].attrs.update(
            wavelengths=centres(bands), fwhm=np.full(bands, 8.0), good_wavelengths=np.ones(bands)
        )
        for name in ("nodata_pixels", "beta_cloud_mask", "beta_cirrus_mask"):
            flagged = clouds if clouds is not None and "cloud" in name else 0 * values[..., 0]
            root[f"Data Fields/{name}"] = flagged.astype("u1")
        root.attrs["epsg_code"] = 32633
        corners = (f"({x:f},{y:f})" for x, y in (GRID @ (0, 0), GRID @ (columns, rows)))
        description = "GROUP=GRID_1\n\tUpperLeftPointMtrs={}\n\tLowerRightMtrs={}\n".format(
            *corners
        )
        file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(description)
        if not ortho:
            root["Geolocation Fields/Longitude"], root["Geolocation Fields/Latitude"] = geolocation(
                values
            )
    return main


def aviris(values, ortho=True):
    main, (rows, columns, bands) = new_folder("aviris") / "AV320231005t181518_ORT.nc", values.shape
    group, dims = (
        ("reflectance", ("northing", "easting")) if ortho else ("radiance", ("lines", "samples"))
    )
    with netCDF4.Dataset(main, "w") as file:
        cube = values.transpose(2, 0, 1)
        add_variable(file, f"{group}/{group}", ("wavelength", *dims), cube, -9999)
        add_variable(file, f"{group}/wavelength", ["wavelength"], centres(bands), units="nm")
        add_variable(file, f"{group}/fwhm", ["wavelength"], np.full(bands, 8.0), units="nm")
        declared = " ".join(map(str, GRID.to_gdal()))
        add_variable(file, "transverse_mercator", [], 0, GeoTransform=declared, spatial_ref=UTM.wkt)
        if ortho:
            add_variable(file, "easting", ["easting"], GRID.c + 30 * (np.arange(columns) + 0.5))
            add_variable(file, "northing", ["northing"], GRID.f - 30 * (np.arange(rows) + 0.5))
        else:
            add_variable(file, "geolocation_lookup_table/sample", ("n", "e"), np.ones((3, 3), "i4"))
            for name, plane in zip(("lon", "lat"), geolocation(values), strict=True):
                add_variable(file, name, dims, plane)
    return main


def pace(values, level="L2", clouds=None):
    main, bands = new_folder("pace") / f"PACE_OCI.20250305T160933.{level}.nc", values.shape[2]
    swath = ("number_of_lines", "pixels_per_line")
    with netCDF4.Dataset(main, "w") as file:
        group = "navigation_data" if level == "L2" else "geolocation_data"
        for name, plane in zip(("longitude", "latitude"), geolocation(values), strict=True):
            add_variable(file, f"{group}/{name}", swath, plane)
        if level == "L1B":
            parts = np.array_split(np.arange(bands), 3)
            for name, part in zip(("blue", "red", "SWIR"), parts, strict=True):
                cube = values[..., part].transpose(2, 0, 1)
                add_variable(file, f"observation_data/rhot_{name}", (name, *swath), cube, -32767)
                add_variable(
                    file, f"sensor_band_parameters/{name}_wavelength", [name], centres(bands)[part]
                )
            return main
        for name in ("Rrs", "Rrs_unc"):
            dims = (*swath, "wavelength_3d")
            add_variable(file, f"geophysical_data/{name}", dims, values, -32767,
                         scale_factor=np.float32(2e-6), add_offset=np.float32(0.05))  # fmt: skip
        add_variable(
            file, "sensor_band_parameters/wavelength_3d", ["wavelength_3d"], centres(bands)
        )
        flags = 2 + 4 * (0 * values[..., 0] if clouds is None else clouds).astype("i4")
        meanings = {"flag_masks": np.int32([1, 2, 4]), "flag_meanings": "ATMFAIL LAND CLDICE"}
        add_variable(file, "geophysical_data/l2_flags", swath, flags, **meanings)
    return main

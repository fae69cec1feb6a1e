"""EnMAP and DESIS, which DLR delivers as images beside a METADATA.XML."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, parse

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.georeference import Georeference
from hsisr.core.metadata import DETECTOR, Metadata
from hsisr.formats.envi.pairing import beside
from hsisr.formats.products.base import Opener, check_level, optional_part, part, product
from hsisr.formats.stack import Flags, Stacked

METADATA = re.compile(r"(.+)-METADATA\.XML", re.I)
IMAGE = re.compile(r"(.+)-SPECTRAL_IMAGE(?:_(VNIR|SWIR))?(_COG)?\.\w+", re.I)
ENDINGS = (".TIF", "_COG.TIF", "_COG.tiff", ".tiff", ".BSQ", ".BIL", ".BIP", ".JP2")
LEVELS = ("L1B", "L1C", "L2A")
DETECTORS = ("VNIR", "SWIR")
BAND_KEYS = {
    "EnMAP": ("wavelengthCenterOfBand", "FWHMOfBand", "GainOfBand", "OffsetOfBand"),
    "DESIS": ("wavelengthCenterOfBand", "wavelengthWidthOfBand", "gainOfBand", "offsetOfBand"),
}
RADIANCE = {"EnMAP": "W/m2/sr/nm", "DESIS": "mW/cm2/sr/um"}
DESIS_CLOUDS = slice(5, 7)
"""The layers for cloud over land and over water."""


def metadata_file(image: Path) -> Path | None:
    """The METADATA.XML of a spectral image, if it lies beside it."""
    named = IMAGE.fullmatch(image.name)
    found = beside(image, [f"{named[1]}-METADATA"], [".xml"]) if named else []
    return next(iter(found), None)


def is_one_detector(image: Path) -> bool:
    return bool((named := IMAGE.fullmatch(image.name)) and named[2])


def _rpcs(root: Element, bands: range) -> dict[str, str] | None:
    """The RPCs of the middle one of those bands that have their own."""
    listed = root.findall("product/navigation/RPC/bandID")
    if not (own := [band for band in listed if int(band.attrib["number"]) - 1 in bands]):
        return None
    band, rpcs = own[len(own) // 2], dict[str, str]()
    axes = {"LINE": "ROW", "SAMP": "COL", "LAT": "LAT", "LONG": "LONG", "HEIGHT": "HEIGHT"}
    for ours, theirs in axes.items():
        rpcs |= {f"{ours}_{k}": band.findtext(f"{theirs}_{k}", "") for k in ("OFF", "SCALE")}
        for kind in ("NUM", "DEN") if ours != theirs else ():
            terms = (band.findtext(f"{theirs}_{kind}_{n:02}", "") for n in range(1, 21))
            rpcs[f"{ours}_{kind}_COEFF"] = " ".join(terms)
    return rpcs


def open_dlr(path: Path, opener: Opener, image: Path | None = None) -> Source:
    """`path` is the METADATA.XML, and `image` the spectral image if that is what was named."""
    root, stem = parse(path).getroot(), path.name[: -len("-METADATA.XML")]
    enmap = root.findall("specific/bandCharacterisation/bandID")
    sensor, table = (
        ("EnMAP", enmap) if enmap else ("DESIS", root.findall(".//bandCharacterisation/band"))
    )
    if not table:
        raise FormatError(f"{path} lists no bands of EnMAP or DESIS; give the cube's own file.")
    level = root.findtext("base/level") or "".join(re.findall(r"L\d[A-Z]?(?=-)", stem)[:1])
    check_level(path, sensor, level, LEVELS)

    def names(kind: str) -> list[str]:
        return [f"{stem}-{kind}{ending}" for ending in ENDINGS]

    def stacked(files: list[Path]) -> Source:
        parts = [*map(opener, files)]
        return Stacked(
            str(image or path), parts, Metadata(georeference=parts[0].metadata.georeference)
        )

    suffixes, bands, tags = [""], range(len(table)), None
    if (sensor, level) == ("EnMAP", "L1B"):
        named = IMAGE.fullmatch(image.name) if image else None
        wanted = ((named and named[2]) or "").upper()
        vnir = int(root.findtext("specific/numberOfVNIRBands", ""))
        suffixes = [f"_{name}" for name in DETECTORS if wanted in ("", name)]
        bands = {"VNIR": bands[:vnir], "SWIR": bands[vnir:]}.get(wanted, bands)
        tags = [{DETECTOR: DETECTORS[band >= vnir]} for band in bands]
    files = (
        [image]
        if image and len(suffixes) == 1
        else [
            part(path, names(f"SPECTRAL_IMAGE{suffix}"), "its spectral image")
            for suffix in suffixes
        ]
    )
    cube = stacked(files)
    cube.files += (path,)
    if tags:  # The images' own transforms are rough, and no two bands see quite the same ground.
        rpcs = _rpcs(root, bands) if len(suffixes) == 1 else None
        cube.metadata = replace(cube.metadata, georeference=Georeference(rpcs=rpcs))
    if tags and len(suffixes) > 1:
        cube.notes = (
            "The VNIR and SWIR bands of EnMAP L1B are not co-registered, so the cube has no "
            "georeferencing; give one detector's image to keep its RPCs, or order L1C.",
        )

    def clouds() -> Source:
        if sensor == "EnMAP":
            return opener(part(path, names("QL_QUALITY_CLOUD"), "its cloud mask"))
        layers = opener(part(path, names("QL_QUALITY-2"), "its cloud mask"))
        return Flags(layers, lambda values: values[..., DESIS_CLOUDS].any(2))

    kind = "QL_PIXELMASK" if sensor == "EnMAP" else "QL_QUALITY"
    masks = [mask for suffix in suffixes if (mask := optional_part(path, names(kind + suffix)))]
    cube.companions = {"clouds": clouds}
    if len(masks) == len(suffixes):
        cube.companions["defects"] = lambda: stacked(masks)
    centres, widths, scales, offsets = (
        [float(table[band].findtext(key, "")) for band in bands] for key in BAND_KEYS[sensor]
    )
    # Before launch, L2A's XML gave zero too. The signed images have always held the other.
    nodata = (
        -32768 if cube.dtype.kind == "i" else float(root.findtext("specific/backgroundValue", 0))
    )
    return product(
        cube, f"{sensor} {level}", "" if level == "L2A" else RADIANCE[sensor], wavelengths=centres,
        fwhm=widths, scales=scales, offsets=offsets, nodata=nodata, band_tags=tags,
    )  # fmt: skip

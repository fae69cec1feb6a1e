"""Opens a path as a cube, whatever its format."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from hsisr.core.cube import Part, Source
from hsisr.core.errors import FormatError
from hsisr.formats import folder, images
from hsisr.formats.adjustment import Masked, parse_bands, with_alpha_mask, with_nodata
from hsisr.formats.base import ReadOptions, reading
from hsisr.formats.envi import cube as envi
from hsisr.formats.envi import pairing
from hsisr.formats.envi.header import ESRI, parse_header
from hsisr.formats.hdf.file import SUFFIXES as HDF_SUFFIXES
from hsisr.formats.hdf.reader import NoCube
from hsisr.formats.mat import reader as mat
from hsisr.formats.products import capture, catalogue, dlr
from hsisr.formats.sidecars import GEOLOCATION, add_geolocation, add_sidecars
from hsisr.formats.wavelengths import from_band_names, with_wavelengths

TIFF_SUFFIXES = (".tif", ".tiff", ".btf")
CUBE_SUFFIXES = (
    ".hdr", ".mat", ".npy", ".jp2", ".vrt", *TIFF_SUFFIXES, *images.IMAGE_SUFFIXES, *HDF_SUFFIXES,
)  # fmt: skip
OTHER_FORMATS = {
    ".hdf": "an HDF4 product; load its array in Python and give that to hsisr.upscale",
    ".zip": "an archive; unpack it first",
}
DEFAULTS, PLANE = ReadOptions(), ReadOptions(plane=True)


def open_cube(path: Path, options: ReadOptions = DEFAULTS) -> Source:
    """Read a file's description. Its pixels are read when a window is asked for."""
    if not path.exists():
        cause = "is a link that leads to no file" if path.is_symlink() else "does not exist"
        raise FormatError(f"{path} {cause}; check the path.")
    with ExitStack() as failing:
        with reading(path):
            source = failing.enter_context(_open(path, options))
            source.metadata = source.metadata.completed(from_band_names(source.metadata))
            source.metadata.regridded()  # Keys that count pixels must be numbers.
            add_geolocation(source)
            if options.defects and "defects" in source.companions:
                source = Masked(source, companion(source, "defects"), by_band=True)
        if path.is_dir() and (found := capture.capture_files(path)):
            options = replace(
                options,
                dark=options.dark or found[1].get("dark"),
                white=options.white or found[1].get("white"),
            )
            if not (options.dark or options.white):
                source.notes = (
                    f"{path} has no dark or white reference, so its values are counts.",
                )
        source = adjusted(with_alpha_mask(source), options)
        failing.pop_all()
    return source


def companion(source: Source, name: str) -> Source:
    """Open what a product brings beside its cube."""
    if name not in source.companions:
        what, option = ("pan band", "--guide") if name == "pan" else ("cloud mask", "--mask")
        raise FormatError(f"{source.name} is no product with a {what}; give {option} a file.")
    with reading(source.name):
        return source.companions[name]()


def adjusted(source: Source, options: ReadOptions) -> Source:
    """A source with the options' no-data, references, wavelengths, masks and bands.

    The source itself is not changed.
    """
    if options.clouds:
        source = Masked(source, companion(source, "clouds"))
    if options.nodata:
        source = with_nodata(source, options.nodata)
    if options.dark or options.white:
        references = (
            open_cube(x) if isinstance(x, Path) else x for x in (options.dark, options.white)
        )
        source = capture.Calibrated(source, *references)
    if options.wavelengths is not None:
        source = with_wavelengths(source, options.wavelengths)
    for mask in options.masks:
        source = Masked(source, open_plane(mask) if isinstance(mask, Path) else mask)
    if options.bands is not None:
        source = Part(source, bands=parse_bands(options.bands, source))
    return source


def open_plane(path: Path) -> Source:
    """Open a file as the one image that it should hold."""
    return open_cube(path, PLANE)


def _open(path: Path, options: ReadOptions) -> Source:
    """A product, or else a plain file or a folder of bands."""
    if path.is_dir():
        if found := capture.capture_files(path):
            return _open_plain(found[0], options)
        entries = folder.visible(path)
        if main := catalogue.main_file_in(entries):
            return _open(main, options)
        if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
            return _open(entries[0], options)
        return folder.open_folder(path, open_plane)
    if path.stat().st_size == 0:
        raise FormatError(f"{path} is an empty file; download or copy it again.")
    if source := catalogue.open_product(path, options, _open_part):
        return source
    source = _open_plain(path, options)
    if dlr.IMAGE.fullmatch(path.name) and not source.metadata.wavelengths:
        source.notes = (
            f"{path} comes without its METADATA.XML, so it has no wavelengths or scale; "
            "put the whole product in one folder.",
        )
    return source


def _open_part(path: Path) -> Source:
    with reading(path):
        return _open_plain(path, DEFAULTS)


def _open_plain(path: Path, options: ReadOptions) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".hdr":
        image = pairing.described_image(path)
        return _open_image(image, options, path) if image else _open_raw(path)
    if suffix == ".mat":
        return mat.open_mat(path, options)
    if suffix == ".npy":
        return images.open_npy(path, options)
    if suffix in CUBE_SUFFIXES:
        return _open_image(path, options, pairing.image_header(path))
    if suffix in OTHER_FORMATS:
        raise FormatError(f"hsisr does not read {path}, which is {OTHER_FORMATS[suffix]}.")
    if header := header_of(path):
        image = pairing.described_image(header, path)
        return _open_image(image, options, header) if image else _open_raw(header, path)
    from rasterio.errors import RasterioIOError

    try:
        return _open_image(path, options, None)
    except RasterioIOError:
        raise FormatError(
            f"{path} is of no format that hsisr or GDAL knows, and has no ENVI header beside it; "
            f"put {path.stem}.hdr there, or export it as ENVI or GeoTIFF."
        ) from None


def _open_raw(header: Path, data: Path | None = None) -> Source:
    """A file of raw values, whose layout a header gives."""
    if parse_header(header).get("file type") == ESRI:
        from hsisr.formats.esri import open_esri

        return open_esri(header, data or pairing.find_data(header, None))
    source = envi.open_envi(header, data)
    add_sidecars(source, source.files[1], "ENVI")
    return source


def _open_image(path: Path, options: ReadOptions, header: Path | None) -> Source:
    """A file that knows its own layout, with whatever an ENVI header beside it adds."""
    suffix = path.suffix.lower()
    if suffix in images.IMAGE_SUFFIXES:
        source = images.open_image(path)
    elif suffix in TIFF_SUFFIXES or (header and suffix != ".jp2"):
        from hsisr.formats.tiff.reader import open_tiff

        source = open_tiff(path, options)
    else:
        from hsisr.formats.gdal_cube import GdalCube

        source = GdalCube(path, None)
    if header:
        source.metadata = source.metadata.completed(envi.describe(header, source))
        source.files += (header,)
    return source


def header_of(path: Path) -> Path | None:
    """The ENVI header of a data file."""
    own = path.suffix.lower() in CUBE_SUFFIXES
    return None if own or not path.is_file() else pairing.find_header(path)


def main_file(path: Path) -> Path:
    """The one real path of a cube, by whichever of its files or links it is named."""
    if metadata := dlr.metadata_file(path):
        path = path if dlr.is_one_detector(path) else metadata
    elif path.suffix.lower() == ".hdr" and path.is_file():
        with suppress(FormatError):  # Opening the cube will report it.
            path = pairing.described_image(path) or path
    return Path(os.path.realpath(path if metadata else header_of(path) or path))


def _may_hold_cubes(entry: Path) -> bool:
    """Whether a folder's entry is worth opening. HDF5 files hold all kinds of things."""
    if entry.suffix.lower() in HDF_SUFFIXES and entry.is_file():
        try:
            open_cube(entry).close()
        except FormatError as error:
            return not isinstance(error, NoCube)
    listed = entry.suffix.lower() in CUBE_SUFFIXES and not entry.name.endswith(GEOLOCATION)
    return listed or entry.is_dir()


def find_cubes(*paths: Path) -> Iterator[Path]:
    """Each path that is a cube, and every cube in and below the folders. None comes twice."""
    seen: set[Path] = set()

    def walk(path: Path) -> Iterator[Path]:
        if (real := main_file(path)) in seen:
            return
        seen.add(real)
        if not path.is_dir() or capture.capture_files(path):
            yield path
            return
        described, others = catalogue.products_among(folder.visible(path))
        if not described and folder.band_files(path, open_plane):
            yield path
            return
        for entry in described + [entry for entry in others if _may_hold_cubes(entry)]:
            yield from walk(entry)

    for path in paths:
        yield from walk(path)

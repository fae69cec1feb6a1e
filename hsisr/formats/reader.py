"""Opens a path as a cube, whatever its format."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from hsisr.core.cube import Part, Source
from hsisr.core.errors import FormatError
from hsisr.formats import folder, images
from hsisr.formats.adjustment import Masked, parse_bands, with_alpha_mask, with_nodata
from hsisr.formats.base import ReadOptions, reading
from hsisr.formats.envi import cube as envi
from hsisr.formats.envi import pairing
from hsisr.formats.envi.header import ESRI, parse_header
from hsisr.formats.mat import reader as mat
from hsisr.formats.sidecars import add_sidecars
from hsisr.formats.wavelengths import from_band_names, with_wavelengths

TIFF_SUFFIXES = (".tif", ".tiff", ".btf")
CUBE_SUFFIXES = (".hdr", ".mat", ".npy", ".jp2", ".vrt", *TIFF_SUFFIXES, *images.IMAGE_SUFFIXES)
IN_PYTHON = "load its array in Python and give that to hsisr.upscale, with band_axis"
OTHER_FORMATS = {
    ".he5": f"a PRISMA (HDF-EOS5) product; {IN_PYTHON}",
    ".nc": f"a NetCDF product, such as EMIT's; {IN_PYTHON}",
    ".h5": f"an HDF5 product; {IN_PYTHON}",
    ".hdf": f"an HDF4 product; {IN_PYTHON}",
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
        source = adjusted(with_alpha_mask(source), options)
        failing.pop_all()
    return source


def adjusted(source: Source, options: ReadOptions) -> Source:
    """A source with the options' no-data, wavelengths, masks and bands. It is not changed."""
    if options.nodata:
        source = with_nodata(source, options.nodata)
    if options.wavelengths is not None:
        source = with_wavelengths(source, options.wavelengths)
    for mask in options.masks:
        source = Masked(source, open_plane(mask) if isinstance(mask, Path) else mask)
    if options.bands is not None:
        source = Part(source, bands=parse_bands(options.bands, source.shape[2]))
    return source


def open_plane(path: Path) -> Source:
    """Open a file as the one image that it should hold."""
    return open_cube(path, PLANE)


def _open(path: Path, options: ReadOptions) -> Source:
    suffix = path.suffix.lower()
    if path.is_dir():
        return folder.open_folder(path, open_plane)
    if path.stat().st_size == 0:
        raise FormatError(f"{path} is an empty file; download or copy it again.")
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
    if path.suffix.lower() == ".hdr" and path.is_file():
        with suppress(FormatError):  # Opening the cube will report it.
            path = pairing.described_image(path) or path
    return Path(os.path.realpath(header_of(path) or path))


def find_cubes(*paths: Path) -> Iterator[Path]:
    """Each path that is a cube, and every cube in and below the folders. None comes twice."""
    seen: set[Path] = set()

    def walk(path: Path) -> Iterator[Path]:
        if (real := main_file(path)) in seen:
            return
        seen.add(real)
        if not path.is_dir() or folder.band_files(path, open_plane):
            yield path
            return
        for entry in folder.visible(path):
            if entry.is_dir() or entry.suffix.lower() in CUBE_SUFFIXES:
                yield from walk(entry)

    for path in paths:
        yield from walk(path)

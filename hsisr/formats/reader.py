"""Opens a path as a cube, whatever its format."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Part, Source, shape_text
from hsisr.core.errors import FormatError
from hsisr.core.window import Window
from hsisr.formats import images
from hsisr.formats.base import ReadOptions, reading
from hsisr.formats.envi import cube as envi
from hsisr.formats.mat import reader as mat
from hsisr.formats.wavelengths import with_wavelengths

TIFF_SUFFIXES = (".tif", ".tiff", ".btf")
CUBE_SUFFIXES = (".hdr", ".mat", ".npy", *TIFF_SUFFIXES, *images.IMAGE_SUFFIXES)
OTHER_FORMATS = {
    ".he5": "a PRISMA (HDF-EOS5) product; convert it to GeoTIFF or ENVI with the EnMAP-Box or the "
    "R package prismaread",
    ".nc": "a NetCDF product, such as EMIT's; convert it to ENVI with NASA's emit-utils, or to "
    "GeoTIFF with gdal_translate",
    ".h5": "an HDF5 product; convert its cube to GeoTIFF with gdal_translate",
    ".hdf": "an HDF4 product; convert its cube to GeoTIFF with gdal_translate",
    ".jp2": "a JPEG 2000 image; convert it to GeoTIFF with gdal_translate",
    ".zip": "an archive; unpack it first",
}
DEFAULTS = ReadOptions()


def open_cube(path: Path, options: ReadOptions = DEFAULTS) -> Source:
    """Read a file's description. Its pixels are read when a window is asked for."""
    if not path.exists():
        raise FormatError(f"{path} does not exist; check the path.")
    with reading(path):
        source = _open(path, options)
        source.metadata.regridded()  # Keys that count pixels must be numbers.
    if options.nodata is not None:
        source.metadata = replace(source.metadata, nodata=options.nodata)
    if options.wavelengths is not None:
        source.metadata = with_wavelengths(source, options.wavelengths)
        source.files += (options.wavelengths,)
    return source if options.mask is None else Masked(source, open_cube(options.mask))


def _open(path: Path, options: ReadOptions) -> Source:
    suffix = path.suffix.lower()
    if path.is_dir():
        return images.open_folder(path, open_cube)
    if path.stat().st_size == 0:
        raise FormatError(f"{path} is an empty file; download or copy it again.")
    if suffix == ".hdr":
        return envi.open_envi(path)
    if suffix == ".mat":
        return mat.open_mat(path, options)
    if suffix in TIFF_SUFFIXES:
        from hsisr.formats.tiff.reader import open_tiff

        return open_tiff(path, options)
    if suffix == ".npy":
        return images.open_npy(path, options)
    if suffix in images.IMAGE_SUFFIXES:
        return images.open_image(path)
    if suffix in OTHER_FORMATS:
        raise FormatError(f"hsisr does not read {path}, which is {OTHER_FORMATS[suffix]}.")
    if header := header_of(path):
        return envi.open_envi(header, path)
    raise FormatError(
        f"{path} is not a MAT, TIFF, NumPy or image file, and has no ENVI header beside it; "
        f"put {path.stem}.hdr there, or convert it with gdal_translate."
    )


def header_of(path: Path) -> Path | None:
    """The ENVI header of a data file."""
    own = path.suffix.lower() in CUBE_SUFFIXES
    return None if own or not path.is_file() else envi.find_header(path)


def find_cubes(path: Path) -> Iterator[Path]:
    """The path itself if it is one cube, or else every cube in and below the folder."""
    if not path.is_dir() or images.band_files(path, open_cube):
        yield path
        return
    for entry in images.visible(path):
        if entry.is_dir() or entry.suffix.lower() in CUBE_SUFFIXES:
            yield from find_cubes(entry)


class Masked(Part):
    """A cube without the pixels at which a second, one-band image is not zero.

    With `keep`, those are the only pixels that it has.
    """

    def __init__(self, whole: Source, mask: Source, keep: bool = False) -> None:
        super().__init__(whole)
        self.keep = keep
        self.mask, self.masked, self.files = (
            self.held.enter_context(mask),
            True,
            whole.files + mask.files,
        )
        if mask.shape != (*whole.shape[:2], 1):
            self.close()
            raise FormatError(
                f"The mask {mask.name} is {shape_text(mask.shape)}; it must be one band "
                f"of {whole.shape[0]} x {whole.shape[1]} pixels, like {whole.name}."
            )

    def excluded(self, window: Window) -> np.ndarray:
        own = (self.mask.read(window)[..., 0] == 0) == self.keep
        inherited = super().excluded(window)
        return own if inherited is None else own | inherited

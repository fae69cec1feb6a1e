"""Which header goes with which data file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hsisr.core.errors import FormatError
from hsisr.formats.envi.header import parse_header

DATA_SUFFIXES = (
    ".img", ".dat", ".raw", ".bsq", ".bil", ".bip", ".bin", ".envi", ".cube", ".hyspex",
)  # fmt: skip
IMAGE_TYPES = {
    "tiff": (".tif", ".tiff", ".btf"),
    "jpeg ?2000|jp2": (".jp2",),
    "jpeg": (".jpg", ".jpeg"),
    "png": (".png",),
    "bmp": (".bmp",),
}
"""The values of `file type` for which a header only describes an image, and its extensions."""
IMAGE_SUFFIXES = tuple(suffix for suffixes in IMAGE_TYPES.values() for suffix in suffixes)


def beside(path: Path, stems: Sequence[str], suffixes: Sequence[str]) -> list[Path]:
    """The files in the folder of `path` that have a stem and a suffix, in either case, in order.

    The folder is not listed, which in a batch would take quadratic time.
    """
    found: list[Path] = []
    for stem in stems:
        for suffix in suffixes:
            forms = (
                path.parent / (stem + form) for form in (suffix, suffix.upper(), suffix.title())
            )
            if (file := next(filter(Path.is_file, forms), None)) and file not in found:
                found.append(file)
    return found


def _namesakes(path: Path) -> list[Path]:
    """The other files whose names differ only in case or extension. This lists the folder."""
    stem = path.stem.lower()
    others = (f for f in path.parent.iterdir() if stem in (f.stem.lower(), f.name.lower()))
    return sorted(file for file in others if file != path and file.is_file())


def _nearest_header(data: Path) -> Path | None:
    return next(iter(beside(data, [data.name, data.stem], [".hdr"])), None)


def find_header(data: Path) -> Path | None:
    """The header of a file of raw values."""
    return _nearest_header(data) or next(
        (file for file in _namesakes(data) if file.suffix.lower() == ".hdr"), None
    )


def raw_files(header: Path) -> list[Path]:
    """The files with a usual name for raw values that readers would pair with the header."""
    found = beside(header, [header.stem], ["", *DATA_SUFFIXES, ".gz"])
    found = [file for file in found if file.suffix.lower() not in (*IMAGE_SUFFIXES, ".mat", ".npy")]
    return [file for file in found if _nearest_header(file) in (header, None)]


def find_data(header: Path, size: int | None) -> Path:
    """The file of raw values that a header describes: by its name, or else by its exact size."""
    found = raw_files(header)
    found = [file for file in found if file.stat().st_size == size] or found
    if not found:
        others = [file for file in _namesakes(header) if file.suffix.lower() != ".hdr"]
        found = [file for file in others if file.stat().st_size == size]
        found = found or [file for file in others if file.suffix.lower() in DATA_SUFFIXES]
    if not found:
        raise FormatError(
            f"There is no data file beside the header {header}; put {header.stem}.img there, "
            "or give the data file's own path."
        )
    if len(found) > 1:
        names = " and ".join(file.name for file in found)
        raise FormatError(f"{header} could describe {names}; give the data file's own path.")
    return found[0]


def image_suffixes(header: Path) -> tuple[str, ...]:
    """The extensions of the image format that a header names, or none if it is for raw values."""
    kind = ""
    with suppress(FormatError):  # Whoever reads the header will report it.
        kind = parse_header(header).get("file type", "")
    return next((s for t, s in IMAGE_TYPES.items() if re.search(t, kind, re.IGNORECASE)), ())


def described_image(header: Path, data: Path | None = None) -> Path | None:
    """The TIFF or other image that a header only describes, or None if it is for raw values."""
    suffixes = image_suffixes(header)
    named = [f for f in beside(header, [header.stem], [""]) if f.suffix.lower() in IMAGE_SUFFIXES]
    if not suffixes:
        return named[0] if named and not data and not raw_files(header) else None
    if (
        found := [data]
        if data
        else named or beside(header, [header.stem], [*suffixes, "", ".img", ".dat"])
    ):
        return found[0]
    raise FormatError(
        f"{header} describes an image in another format, and there is none of its name; "
        f"put {header.stem}{suffixes[0]} beside it."
    )


def image_header(image: Path) -> Path | None:
    """The header beside an image, unless it belongs to another file."""
    for header in beside(image, [image.name, image.stem], [".hdr"]):
        with suppress(FormatError):
            if described_image(header) == image:
                return header
    return None

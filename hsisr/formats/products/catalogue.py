"""Tells which product a file or a folder is, and opens it."""

import posixpath
from contextlib import ExitStack
from pathlib import Path

from hsisr.core.cube import Source
from hsisr.formats.base import ReadOptions
from hsisr.formats.hdf import file as hdf
from hsisr.formats.hdf.reader import open_any
from hsisr.formats.products import aviris, dlr, emit, hyperion, neon, pace, prisma, stac, tanager
from hsisr.formats.products.base import Opener

HDF_READERS = (
    prisma.open_prisma, emit.open_emit, neon.open_neon, tanager.open_tanager, aviris.open_aviris,
    pace.open_pace,
)  # fmt: skip


def open_hdf(path: Path, options: ReadOptions) -> Source:
    """A product, unless another of its variables is asked for, or else any array."""
    with ExitStack() as failing:
        file = failing.enter_context(hdf.File(path))
        cube = next(filter(None, (reader(file) for reader in HDF_READERS)), None)
        wanted = posixpath.basename(options.variable or "")
        if cube is None or (wanted and wanted != cube.metadata.variable):
            cube = open_any(file, options)
        cube.held.enter_context(failing.pop_all())
    return cube


def open_product(path: Path, options: ReadOptions, opener: Opener) -> Source | None:
    """The product that a file is, or is the metadata or the image of; otherwise None."""
    if path.suffix.lower() in hdf.SUFFIXES:
        return open_hdf(path, options)
    if dlr.METADATA.fullmatch(path.name):
        return dlr.open_dlr(path, opener)
    if metadata := dlr.metadata_file(path):
        return dlr.open_dlr(metadata, opener, path)
    if hyperion.METADATA.fullmatch(path.name):
        return hyperion.open_hyperion(path, opener)
    return stac.open_stac(path, opener) if path.suffix.lower() == ".json" else None


def products_among(entries: list[Path]) -> tuple[list[Path], list[Path]]:
    """Of a folder's entries: the metadata files of products, and what belongs to no product."""
    patterns = (dlr.METADATA, hyperion.METADATA)
    found = {entry: m[1] for entry in entries for p in patterns if (m := p.fullmatch(entry.name))}
    prefixes = tuple(found.values())
    others = (e for e in entries if e.is_dir() or not e.name.startswith(prefixes))
    return [*found], [entry for entry in others if not emit.COMPANION.fullmatch(entry.name)]


def main_file_in(entries: list[Path]) -> Path | None:
    """The file that stands for the product, if a folder holds just one."""
    described, others = products_among(entries)
    found = described + [entry for entry in others if entry.suffix.lower() in hdf.SUFFIXES]
    found = found or [*filter(stac.describes_cube, others)]
    return found[0] if len(found) == 1 else None

"""Creates outputs so that no failure, however sudden, harms a file or leaves one half done."""

import glob
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsisr.core.errors import HsisrError, UsageError
from hsisr.formats.base import OutputProfile, Sink
from hsisr.formats.envi import cube as envi
from hsisr.formats.mat.writer import create_mat
from hsisr.formats.reader import TIFF_SUFFIXES, header_of

ENVI_SUFFIXES = (".hdr", *envi.DATA_SUFFIXES)
SUFFIXES = (".mat", *TIFF_SUFFIXES, *ENVI_SUFFIXES)
SIDECARS = (".aux.xml", ".ovr", ".msk", ".hdr")
"""What described an earlier file of the same name, and readers would apply to the new one."""


def output_files(path: Path) -> list[Path]:
    """The files that make up an output, in the order in which they are put in place."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"The name {path} does not give a format; end it in .hdr, .mat or .tif.")
    if suffix == ".hdr":
        nested = Path(path.stem).suffix.lower() in envi.DATA_SUFFIXES
        return [path.with_suffix("" if nested else ".img"), path]
    return [path, path.with_suffix(".hdr")] if suffix in ENVI_SUFFIXES else [path]


def default_output(source: Path, tag: str, folder: Path | None = None) -> Path:
    """`cube.mat` becomes `cube_<tag>.mat`; a format that is only read becomes GeoTIFF."""
    source = source.resolve() if source.name in ("", "..") else source
    stem, suffix = (source.name, ".tif") if source.is_dir() else (source.stem, source.suffix)
    if suffix.lower() not in SUFFIXES:
        suffix = ".hdr" if header_of(source) else ".tif"
    if Path(stem).suffix.lower() in (".ome", *envi.DATA_SUFFIXES):
        stem = Path(stem).stem
    return (folder or source.parent) / f"{stem}_{tag}{suffix}"


def check_free(files: Sequence[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace an input at all, and anything else unless asked to."""
    existing = [file for file in files if file.exists()]
    for source in inputs:
        if any(source.exists() and file.samefile(source) for file in existing):
            raise HsisrError(f"The output would replace the input {source}; choose another name.")
    for file in existing:
        if file.is_dir():
            raise HsisrError(f"{file} is a folder; choose another name.")
        if not overwrite:
            raise HsisrError(f"{file} exists already; give --overwrite, or choose another name.")


@contextmanager
def staged(*files: Path) -> Iterator[list[Path]]:
    """Hidden names to write to, which become the real ones only if all goes well."""
    partial = [file.with_name(f".{file.name}.{uuid.uuid4().hex[:8]}.partial") for file in files]
    try:
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            for abandoned in file.parent.glob(f".{glob.escape(file.name)}.????????.partial"):
                abandoned.unlink(missing_ok=True)
        yield partial
        for temporary, file in zip(partial, files, strict=True):
            temporary.replace(file)
    except OSError as error:
        cause = error.strerror or error.__cause__ or error
        raise HsisrError(
            f"{files[-1]} could not be written ({' '.join(str(cause).split())}); "
            "check the folder's permissions and free space."
        ) from error
    finally:
        for temporary in partial:
            with suppress(OSError):
                temporary.unlink()


def write_whole(file: Path, content: bytes) -> None:
    with staged(file) as (partial,):
        partial.write_bytes(content)


def storable(path: Path, dtype: np.dtype) -> np.dtype:
    """The type itself, or the next wider one where the format lacks it."""
    if dtype == np.float16:
        return np.dtype(np.float32)
    return (
        np.dtype(np.int16) if dtype == np.int8 and path.suffix.lower() in ENVI_SUFFIXES else dtype
    )


def _sink(files: list[Path], partial: list[Path], profile: OutputProfile) -> Sink:
    suffix = files[0].suffix.lower()
    if suffix == ".mat":
        return create_mat(partial[0], profile)
    if suffix in TIFF_SUFFIXES:
        from hsisr.formats.tiff.geotiff import GeoTiffSink

        return GeoTiffSink(partial[0], profile)
    if profile.compress:
        raise UsageError("ENVI is not written compressed; write a .tif, or leave out --compress.")
    if suffix[1:] in envi.LAYOUTS:
        profile = replace(profile, metadata=replace(profile.metadata, interleave=suffix[1:]))
    return envi.EnviSink(partial[0], partial[1], profile)


@contextmanager
def create_cube(
    path: Path, profile: OutputProfile, inputs: Sequence[Path] = (), overwrite: bool = False
) -> Iterator[Sink]:
    files = output_files(path)
    check_free(files, inputs, overwrite)
    with staged(*files) as partial:
        free = shutil.disk_usage(path.parent).free
        if free < profile.size:
            raise HsisrError(
                f"{path} needs {profile.size / 1e6:,.0f} MB and its disk has "
                f"{free / 1e6:,.0f} MB free; make room, choose another disk, or take a part with "
                "--window or --bands."
            )
        sink = _sink(files, partial, profile)
        try:
            yield sink
            sink.finish()
        finally:
            with suppress(Exception):  # The first failure is the one to report.
                sink.close()
    for sidecar in (Path(f"{files[0]}{suffix}") for suffix in SIDECARS):
        if sidecar not in (*files, *inputs):
            sidecar.unlink(missing_ok=True)

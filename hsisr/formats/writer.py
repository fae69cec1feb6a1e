"""Names the files of an output, guards what lies beside it, and opens the sink for its format."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsisr.core.errors import FormatError, HsisrError, UsageError
from hsisr.core.window import Window
from hsisr.formats.base import OutputProfile, Sink
from hsisr.formats.envi import cube as envi
from hsisr.formats.envi import pairing
from hsisr.formats.mat.writer import create_mat
from hsisr.formats.reader import TIFF_SUFFIXES, header_of
from hsisr.formats.sidecars import CACHES, GEOLOCATION, aux_xml, geolocation_tags, map_files
from hsisr.formats.staging import check_free, staged
from hsisr.formats.swath import write_geolocation

ENVI_SUFFIXES = (".hdr", *pairing.DATA_SUFFIXES)
SUFFIXES = (".mat", ".nc", *TIFF_SUFFIXES, *ENVI_SUFFIXES)


def output_files(path: Path) -> list[Path]:
    """The files that make up an output, in the order in which they are put in place."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(
            f"The name {path} does not give a format; end it in .hdr, .mat, .nc or .tif."
        )
    if suffix == ".hdr":
        nested = Path(path.stem).suffix.lower() in pairing.DATA_SUFFIXES
        return [path.with_suffix("" if nested else ".img"), path]
    return [path, path.with_suffix(".hdr")] if suffix in ENVI_SUFFIXES else [path]


def default_output(source: Path, tag: str, folder: Path | None = None) -> Path:
    """`cube.mat` becomes `cube_<tag>.mat`; a format that is only read becomes GeoTIFF."""
    source = source.resolve() if source.name in ("", "..") else source
    stem, suffix = (source.name, ".tif") if source.is_dir() else (source.stem, source.suffix)
    if suffix.lower() not in SUFFIXES:
        stem = re.sub(r"-METADATA$|_MTL(?=_L1|$)", "", stem)
        suffix = ".hdr" if header_of(source) else ".tif"
    if Path(stem).suffix.lower() in (".ome", *pairing.DATA_SUFFIXES):
        stem = Path(stem).stem
    return (folder or source.parent) / f"{stem}_{tag}{suffix}"


def _described_by(header: Path) -> list[Path]:
    """The existing files that a header describes."""
    with suppress(FormatError):
        if image := pairing.described_image(header):
            return [image]
    return pairing.raw_files(header)


def _stale_sidecars(files: Sequence[Path]) -> list[Path]:
    """What described an earlier file of the output's name, and readers would apply to the new one.

    An output is refused that would share a header or a world file with another cube.
    """
    data, stale = files[0], []
    owners: dict[Path, list[Path]] = {}
    for header in pairing.beside(data, [data.name, data.stem], [".hdr"]):
        others = [file for file in _described_by(header) if file != data]
        if len(files) > 1:  # ENVI's readers take either header.
            owners[header] = others
        elif not others and data.suffix.lower() in TIFF_SUFFIXES:
            stale += [header] if header.stem == data.name or pairing.image_suffixes(header) else []
    if data.suffix.lower() in TIFF_SUFFIXES:
        images = [f for f in pairing.beside(data, [data.stem], pairing.IMAGE_SUFFIXES) if f != data]
        owners |= {file: [i for i in images if file in map_files(i)] for file in map_files(data)}
    for sidecar, others in owners.items():
        if others:
            raise HsisrError(
                f"{data} would share {sidecar.name} with {others[0]}; choose another name."
            )
    return [file for file in (*stale, *owners) if file.exists() and file not in files]


def check_output(path: Path, inputs: Sequence[Path], overwrite: bool) -> list[Path]:
    """Refuse a cube's name if writing there would harm a file. Returns the sidecars to remove."""
    files = output_files(path)
    check_free(files, inputs, overwrite)
    stale = _stale_sidecars(files) + pairing.beside(files[0], [files[0].name], [GEOLOCATION])
    caches = pairing.beside(files[0], [files[0].name], CACHES)
    check_free(stale, inputs, overwrite)
    check_free(caches, inputs, overwrite=True)
    return stale + caches


def storable(path: Path, dtype: np.dtype) -> np.dtype:
    """The type itself, or the next wider one where the format lacks it."""
    if dtype == np.float16:
        return np.dtype(np.float32)
    return (
        np.dtype(np.int16) if dtype == np.int8 and path.suffix.lower() in ENVI_SUFFIXES else dtype
    )


def _sink(files: list[Path], partial: list[Path], profile: OutputProfile) -> Sink:
    suffix = files[0].suffix.lower()
    if profile.cog:
        if suffix not in TIFF_SUFFIXES:
            raise UsageError("A Cloud Optimized GeoTIFF is a .tif; rename it, or leave out --cog.")
        from hsisr.formats.tiff.cog import CogSink

        return CogSink(partial[0], profile)
    if suffix == ".nc":
        from hsisr.formats.hdf.writer import NetcdfSink

        return NetcdfSink(partial[0], profile)
    if suffix == ".mat":
        return create_mat(partial[0], profile)
    if suffix in TIFF_SUFFIXES and profile.metadata.stack and not profile.metadata.georeference:
        from hsisr.formats.tiff.microscopy import StackSink

        return StackSink(partial[0], profile)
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
    """A sink for a new cube, whose files appear when the block is left without an error."""
    files, stale = output_files(path), check_output(path, inputs, overwrite)
    data, swath, sidecars = files[0], profile.metadata.georeference.geolocation, []
    if swath and data.suffix.lower() != ".nc":
        endings = [GEOLOCATION, *[CACHES[0]] * (len(files) > 1)]
        sidecars = [data.with_name(data.name + ending) for ending in endings]
        profile = replace(profile, geolocation_tags=geolocation_tags(sidecars[0]))
    with staged(*sidecars, *files, overwrite=overwrite) as names:
        partial, free = names[len(sidecars) :], shutil.disk_usage(path.parent).free
        # A COG's overviews add a third, and it is compressed from a whole copy.
        size = profile.size * (4 * (1 + profile.compress) if profile.cog else 3) // 3
        if free < size:
            raise HsisrError(
                f"{path} needs {size / 1e6:,.0f} MB and its disk has "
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
        if swath and sidecars:
            write_geolocation(names[0], swath, Window(0, 0, *profile.shape[:2]))
        for name in names[1 : len(sidecars)]:
            name.write_bytes(aux_xml(geolocation_tags(sidecars[0])))
    for sidecar in set(stale) - set(sidecars):
        sidecar.unlink(missing_ok=True)

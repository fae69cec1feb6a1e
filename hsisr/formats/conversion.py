"""Copies a cube into a file, in another data type if need be."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.encoding import Encoding
from hsisr.core.gaps import read_with_gaps, strips
from hsisr.core.progress import Progress, silent
from hsisr.formats.base import OutputProfile, Sink
from hsisr.formats.writer import create_cube, storable


@dataclass(frozen=True)
class Destination:
    path: Path
    dtype: np.dtype | None = None
    """None keeps the input's."""
    compress: bool = False
    overwrite: bool = False
    geotiff: bool = False
    """Whether a TIFF is a GeoTIFF even if the input is a stack."""
    cog: bool = False

    def described(self, profile: OutputProfile) -> OutputProfile:
        """A profile as it is to be written here."""
        metadata = replace(profile.metadata, stack=None) if self.geotiff else profile.metadata
        return replace(profile, metadata=metadata, compress=self.compress, cog=self.cog)

    def dtype_for(self, source: Source) -> np.dtype:
        return storable(self.path, self.dtype or source.dtype)


def _only_masks(source: Source, encoding: Encoding) -> bool:
    """Whether every value stays as it is stored, except where a mask rules it out."""
    gap = None if source.nodata_is_valid else source.metadata.nodata
    same = (encoding.dtype, encoding.nodata) == (source.dtype, gap)
    return same and not (source.fills or encoding.labels)


def copy(
    source: Source, sink: Sink, encoding: Encoding | None, progress: Progress = silent
) -> None:
    """Without an encoding, the stored values are copied as they are."""
    done = 0
    for window in strips(source, sink.block):
        if not encoding or (encoding.dtype == source.dtype and encoding.marker is None):
            values = source.read(window)
        elif _only_masks(source, encoding):
            values = source.read(window)
            if (mask := source.excluded(window)) is not None and mask.any():
                stored, values = values, sink.buffer(window, source.shape[2], source.dtype)
                values[...] = stored
                values[mask[..., 0] if mask.shape[2] == 1 else mask] = encoding.marker
        else:
            values = encoding.encode(*read_with_gaps(source, window)).astype(encoding.dtype)
        sink.write(window, values)
        done += window.area
        progress("Writing", done / source.bounds.area)


def save(source: Source, destination: Destination, progress: Progress = silent) -> list[str]:
    """Write a source to a file, and return notes on what the format could not keep."""
    encoding = Encoding.for_output(source, destination.dtype_for(source))
    metadata = replace(source.metadata, nodata=encoding.nodata)
    profile = destination.described(OutputProfile(source.shape, encoding.dtype, metadata))
    with create_cube(destination.path, profile, source.files, destination.overwrite) as sink:
        copy(source, sink, encoding, progress)
    return [*source.notes, *sink.notes]

"""Reading and writing whole cubes."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from numpy.typing import DTypeLike

from hsisr.api.keywords import warn
from hsisr.core.cube import Cube
from hsisr.core.encoding import Encoding, check_fit, parse_dtype
from hsisr.formats import conversion
from hsisr.formats.base import MemorySink, OutputProfile
from hsisr.formats.inputs import CubeLike, PathLike, Reading, opened, read_options
from hsisr.formats.reader import open_cube


def read(path: PathLike, **reading: Unpack[Reading]) -> Cube:
    """A whole cube, with its stored values in `data` and the rest in `metadata`."""
    with open_cube(Path(path), read_options(**reading)) as source:
        encoding = Encoding.for_output(source, source.dtype)
        sink = MemorySink(OutputProfile(source.shape, source.dtype, source.metadata))
        kept = replace(encoding, nodata=None) if source.nodata_is_valid else encoding
        conversion.copy(source, sink, kept)
        if swath := source.metadata.georeference.geolocation:
            swath.loaded()
        warn(source.notes)
        cube = Cube(sink.data, replace(source.metadata, nodata=encoding.nodata), source.name)
        cube.fills = () if source.fills is not None else None
        return cube


def write(
    path: PathLike,
    cube: CubeLike,
    *,
    dtype: DTypeLike | None = None,
    compress: bool = False,
    geotiff: bool = False,
    cog: bool = False,
    overwrite: bool = False,
    **reading: Unpack[Reading],
) -> None:
    """Save in the format that the extension names. What it cannot keep comes as a warning."""
    destination = conversion.Destination(
        Path(path), parse_dtype(dtype), compress, overwrite, geotiff, cog
    )
    with opened(cube, read_options(**reading)) as source:
        check_fit(source, destination.dtype_for(source))
        warn(conversion.save(source, destination))

"""Reading and writing whole cubes."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike

from hsisr.api.keywords import warn
from hsisr.core.cube import Cube, Source
from hsisr.core.encoding import Encoding, check_fit, parse_dtype
from hsisr.formats import conversion
from hsisr.formats.base import MemorySink, OutputProfile
from hsisr.formats.inputs import CubeLike, PathLike, Reading, opened, read_options
from hsisr.formats.reader import open_cube
from hsisr.formats.stack import ZeroFilled


def in_memory(source: Source, dtype: np.dtype) -> Cube:
    """A source as a cube of the given type, which outlives it."""
    encoding = Encoding.for_output(source, dtype)
    sink = MemorySink(OutputProfile(source.shape, dtype, source.metadata))
    kept = replace(encoding, nodata=None) if source.nodata_is_valid else encoding
    as_stored = isinstance(source, ZeroFilled) and dtype == source.dtype  # Its gaps hold the fill.
    conversion.copy(source, sink, None if as_stored else kept)
    if swath := source.metadata.georeference.geolocation:
        swath.loaded()
    cube = Cube(sink.data, replace(source.metadata, nodata=encoding.nodata), source.name)
    cube.fills = () if source.fills is not None else None
    return cube


def read(path: PathLike, **reading: Unpack[Reading]) -> Cube:
    """A whole cube, with its stored values in `data` and the rest in `metadata`."""
    with open_cube(Path(path), read_options(**reading)) as source:
        warn(source.notes)
        return in_memory(source, source.dtype)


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

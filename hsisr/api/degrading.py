"""Reducing a cube, into memory or into a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import DTypeLike

from hsisr.api.files import in_memory
from hsisr.api.keywords import warn
from hsisr.core.cube import Shape
from hsisr.core.encoding import check_fit, parse_dtype
from hsisr.core.errors import UsageError
from hsisr.core.progress import Progress, silent
from hsisr.formats import conversion
from hsisr.formats.inputs import CubeLike, PathLike, Reading, like, opened, read_options
from hsisr.formats.objects import is_data_array
from hsisr.formats.writer import check_output
from hsisr.runtime import degradation
from hsisr.sensor.blur import Blur


@dataclass(frozen=True)
class DegradeSummary:
    """What `degrade` says of the file that it wrote."""

    path: Path
    shape: Shape
    dtype: str
    notes: list[str]


def degrade(
    cube: CubeLike,
    scale: int,
    output: PathLike | None = None,
    *,
    blur: str = "bicubic",
    snr: float | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    compress: bool = False,
    geotiff: bool = False,
    cog: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Any:
    """Make a coarser cube. An array or a tensor gives the same, and anything else a Cube.

    With `output`, the result is written to that file, and a summary is returned.
    """
    how, options = (
        degradation.Degradation(scale, Blur.parse(blur), snr, seed),
        read_options(**reading),
    )
    if output is None and (compress or cog):
        raise UsageError("compress and cog need an output; give one.")
    with opened(cube, options) as source:
        kind, notes = parse_dtype(dtype) or source.dtype, [*source.notes]
        if source.shape[0] % scale or source.shape[1] % scale:
            notes += [f"The bottom and right were cropped to a size that {scale} divides."]
        if output is not None:
            destination = conversion.Destination(
                Path(output), kind, compress, overwrite, geotiff, cog
            )
            check_output(destination.path, source.files, overwrite)
            kind = destination.dtype_for(source)
        check_fit(source, kind)
        with degradation.degrade(source, how, progress) as coarse:
            if output is not None:
                notes += conversion.save(coarse, destination, progress)
                return DegradeSummary(destination.path, coarse.shape, kind.name, notes)
            warn(notes)
            result = in_memory(coarse, kind)
    return result if is_data_array(cube) else like(cube, result, options, result.bounds)

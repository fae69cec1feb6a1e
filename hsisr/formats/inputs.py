"""Turns whatever a caller hands over into a source."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np

from hsisr.core.cube import Cube, Part, Source
from hsisr.formats.base import ReadOptions
from hsisr.formats.reader import open_cube

if TYPE_CHECKING:
    from torch import Tensor

PathLike: TypeAlias = str | os.PathLike[str]
CubeLike: TypeAlias = "np.ndarray | Tensor | Source | PathLike"


def is_tensor(value: Any) -> "TypeGuard[Tensor]":
    """Without importing torch: if nobody has, it cannot be one."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def _array(value: Any) -> np.ndarray:
    if is_tensor(value):
        half = value.is_floating_point() and value.element_size() < 4
        return (value.float() if half else value).numpy(force=True)
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(np.result_type(value.dtype, np.float32)), np.nan)
    return np.asarray(value)


@contextmanager
def opened(cube: CubeLike, nodata: float | None = None) -> Iterator[Source]:
    """A path is opened and closed again; the caller's own source is left open and unchanged."""
    if isinstance(cube, str | os.PathLike):
        with open_cube(Path(cube), ReadOptions(nodata=nodata)) as source:
            yield source
        return
    source = cube if isinstance(cube, Source) else Cube(_array(cube))
    if nodata is not None:
        source = Part(source)
        source.metadata = replace(source.metadata, nodata=nodata)
    yield source


def like(original: CubeLike, result: Cube) -> Any:
    """The result as the kind of thing that the original is."""
    if isinstance(original, Source | str | os.PathLike):
        return result
    data = result.data[..., 0] if np.ndim(original) == 2 else result.data
    if is_tensor(original):
        return sys.modules["torch"].from_numpy(data).to(original.device)
    return np.ma.masked_invalid(data) if isinstance(original, np.ma.MaskedArray) else data


def path_or_none(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)

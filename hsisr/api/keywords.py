"""The keywords that the public functions share, and how they give notes."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError, HsisrWarning
from hsisr.formats.base import ReadOptions
from hsisr.formats.inputs import CubeLike, Guiding, Reading, opened, read_options
from hsisr.runtime.options import Options
from hsisr.sensor.blur import Blur

if TYPE_CHECKING:
    import torch


class DeviceOptions(TypedDict, total=False):
    """How the network runs. Each is the command-line option of the same name."""

    blur: str | None
    device: "str | torch.device"
    precision: str
    tile: int | None
    ensemble: bool


class RunOptions(DeviceOptions, Reading, Guiding, total=False):
    pass


def parsed(scale: int, **given: Any) -> tuple[Options, ReadOptions, Guiding]:
    """The keywords of `RunOptions`, checked and split into their three kinds."""
    guiding: Any = {name: given.pop(name) for name in Guiding.__annotations__ if name in given}
    computing = {name: given.pop(name) for name in DeviceOptions.__annotations__ if name in given}
    blur, device = computing.pop("blur", None), computing.pop("device", None)
    options = Options(scale, Blur.parse_or_auto(blur or "auto"), str(device or "auto"), **computing)
    return options, read_options(**given), guiding


def warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, HsisrWarning, stacklevel=3)


def opened_reference(cube: CubeLike, options: ReadOptions, variable: str | None) -> Source:
    """Open a reference. Unless its variable is named, it is the other cube's, if it has that."""
    if options.variable is None and variable is not None:
        with suppress(FormatError):
            return opened(cube, replace(options, variable=variable))
    try:
        return opened(cube, options)
    except FormatError as error:
        raise FormatError(str(error).replace("--variable", "--reference-variable")) from error

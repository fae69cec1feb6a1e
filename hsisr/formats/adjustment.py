"""Applies the reading options that hold for a cube of any format."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsisr.core.cube import Part, Source, shape_text
from hsisr.core.errors import FormatError, UsageError
from hsisr.core.gaps import fill_values, holds, union
from hsisr.core.window import Window

FARTHEST = 0.05
"""The share by which a band may miss the wavelength that it is chosen for."""


class Masked(Part):
    """A cube without the pixels at which a second image is not zero.

    With `keep`, those are the only pixels that it has. `by_band` lets the image have all bands.
    """

    def __init__(
        self, whole: Source, mask: Source, keep: bool = False, by_band: bool = False
    ) -> None:
        super().__init__(whole)
        self.keep, self.masked, self.files = keep, True, whole.files + mask.files
        self.mask = self.held.enter_context(mask)
        if mask.shape != (*whole.shape[:2], 1) and not (by_band and mask.shape == whole.shape):
            self.close()
            raise FormatError(
                f"The mask {mask.name} is {shape_text(mask.shape)}; it must be one band "
                f"of {whole.shape[0]} x {whole.shape[1]} pixels, like {whole.name}."
            )

    def excluded(self, window: Window) -> np.ndarray | None:
        return union((self.mask.read(window) == 0) == self.keep, super().excluded(window))


def with_alpha_mask(source: Source) -> Source:
    """The source without the pixels that an alpha band of its own calls transparent."""
    for band, kind in source.metadata.band_kinds.items():
        if kind == "alpha":
            source = Masked(source, Part(source, bands=[band]), keep=True)
    return source


def with_nodata(source: Source, values: Sequence[float | None]) -> Source:
    """The source with more values that mark a gap. None among them drops the declared one."""
    declared = source.metadata.nodata
    named = [value for value in values if value is not None and holds(source.dtype, value)]
    usual = [float(value) for value in fill_values(source.dtype, None)]
    if None in values:
        others, declared = [value for value in usual if value != declared], None
    else:
        others = list(source.fills or (usual if declared is None else ()))
    if named and (declared is None or not holds(source.dtype, declared)):
        declared = named[0]
    part = Part(source)
    part.metadata = replace(source.metadata, nodata=declared)
    part.fills = tuple(value for value in (*others, *named) if value != declared)
    return part


def _by_wavelength(low: float, high: float | None, source: Source, text: str) -> list[int]:
    """The bands between two wavelengths in nm, or the one that is nearest to one."""
    if not source.metadata.nanometres:
        raise UsageError(f"{source.name} has no wavelengths; give band numbers, or --wavelengths.")
    centres = np.array(source.metadata.nanometres)
    if high is None:
        nearest = int(np.abs(centres - low).argmin())
        found = [nearest] if abs(centres[nearest] - low) <= FARTHEST * low else []
    else:
        found = np.flatnonzero((centres >= low - 1e-6) & (centres <= high + 1e-6)).tolist()
    if not found:
        raise UsageError(
            f"{source.name} has no band at {text}; its bands lie from {centres.min():g} to "
            f"{centres.max():g} nm."
        )
    return found


def parse_bands(text: str, source: Source) -> list[int]:
    """The indices, from zero, of bands that are given as `1-30,42`, `400-1000nm` or `2.2um`."""
    chosen: list[int] = []
    count, number = source.shape[2], r"([0-9]{1,9}(?:\.[0-9]*)?)"
    for part in text.replace(" ", "").split(","):
        if match := re.fullmatch(rf"{number}(?:(?:[nuµμ]m)?-{number})?([nuµμ])m", part.lower()):
            factor = 1 if match[3] == "n" else 1e3
            high = float(match[2]) * factor if match[2] else None
            chosen += _by_wavelength(float(match[1]) * factor, high, source, part)
            continue
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= count:
            raise UsageError(
                f"'{part}' is not among the bands; give numbers or ranges within 1-{count}, "
                "or wavelengths such as 400-1000nm."
            )
        chosen += range(first - 1, last)
    return list(dict.fromkeys(chosen))

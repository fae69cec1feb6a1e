"""Which place and which three bands a preview or a report shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import UsageError
from hsisr.core.window import Window
from hsisr.formats.adjustment import parse_bands
from hsisr.formats.area import pixel_at

_NUMBER = r" *([-+]?[0-9]*\.?[0-9]+) *"


@dataclass(frozen=True)
class View:
    at: str | None = None
    """`ROW,COL`, or map coordinates such as `365500E,5806000N` or `13.06E,52.4N`."""
    rgb: str | None = None
    """Three band numbers or wavelengths."""

    @classmethod
    def of(cls, at: str | Sequence[int] | None, rgb: str | Sequence[int | str] | None) -> "View":
        texts = (x if x is None or isinstance(x, str) else ",".join(map(str, x)) for x in (at, rgb))
        return cls(*texts)

    def bands(self, source: Source) -> list[int] | None:
        if self.rgb is None:
            return None
        bands = [band for part in self.rgb.split(",") for band in parse_bands(part, source)]
        if len(bands) != 3:
            raise UsageError(f"'{self.rgb}' is not three bands; give, say, 860nm,650nm,550nm.")
        return bands

    def pixel(self, source: Source, within: Window) -> Window | None:
        """The pixel that is asked for, which must lie within a window of the source."""
        if self.at is None:
            return None
        if plain := re.fullmatch(r" *([0-9]{1,9}) *, *([0-9]{1,9}) *", self.at):
            pixel = Window(int(plain[1]), int(plain[2]), 1, 1)
        elif mapped := re.fullmatch(f"{_NUMBER}([EW]) *,{_NUMBER}([NS]) *", self.at.upper()):
            place = np.array([float(mapped[1]), float(mapped[3])])
            place *= [-1 if letter in "WS" else 1 for letter in mapped.group(2, 4)]
            pixel = pixel_at(source, *place) or Window(0, 0, 0, 0)
        else:
            raise UsageError(f"'{self.at}' is not a place; give ROW,COL, or such as 13.06E,52.4N.")
        if not pixel.clipped(within).area:
            raise UsageError(f"{self.at} lies outside what is used of {source.name}; change --at.")
        return pixel

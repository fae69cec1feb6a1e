"""The start of a TIFF file that has the tags of its image and of its overviews before any tile."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile

Tag = tuple[int, int, bytes]
"""The data type, the count and the value."""
SUBFILE_TYPE, WIDTH, LENGTH, TILE_OFFSETS, TILE_LENGTHS = 254, 256, 257, 324, 325
REDUCED = 1
OF_PIXELS = (258, 259, 262, 277, 284, 317, 320, 322, 323, 338, 339, 42113)
"""The tags that an overview shares with its image: how pixels are stored, and the no-data value."""


class Directories:
    def __init__(self, template: Path, preamble: bytes, sizes: Sequence[Sequence[int]]) -> None:
        """The image has the template's tags. `sizes` has its own and then its overviews' sizes."""
        with tifffile.TiffFile(template) as tiff:
            self._format = tiff.tiff
            own = {
                code: (kind, count, value)
                for code, kind, count, value, _ in (tag.astuple() for tag in tiff.pages.first.tags)
            }
        with template.open("rb") as file:
            self._magic, self._preamble = file.read(self._format.offsetsize), preamble
        shared = {code: own[code] for code in OF_PIXELS if code in own}
        self._images = [own] + [
            shared
            | {SUBFILE_TYPE: self._numbers([REDUCED])}
            | {LENGTH: self._numbers([rows]), WIDTH: self._numbers([columns])}
            for rows, columns in sizes[1:]
        ]

    def _numbers(self, values: Sequence[int] | np.ndarray, size: int = 4) -> Tag:
        kind = tifffile.DATATYPE.LONG if size == 4 else tifffile.DATATYPE.LONG8
        return kind, len(values), np.asarray(values, f"{self._format.byteorder}u{size}").tobytes()

    def packed(self, tiles: Sequence[np.ndarray]) -> bytes:
        """`tiles` has each image's (offsets, lengths). Their values do not change the size."""
        form = self._format
        content = bytearray(self._magic + bytes(form.offsetsize) + self._preamble)

        def point(link: int) -> None:
            """Write at `link` the offset of what comes next, which must be even."""
            content.extend(bytes(len(content) % 2))
            struct.pack_into(form.offsetformat, content, link, len(content))

        link, long_values = len(self._magic), []
        for image, (offsets, lengths) in zip(self._images, tiles, strict=True):
            tags = image | {TILE_OFFSETS: self._numbers(offsets, form.offsetsize)}
            tags[TILE_LENGTHS] = self._numbers(lengths)
            point(link)
            content += struct.pack(form.tagnoformat, len(tags))
            for code, (kind, count, value) in sorted(tags.items()):
                content += struct.pack(form.tagformat1, code, kind)
                content += struct.pack(form.tagformat2, count, value)
                if len(value) > form.offsetsize:
                    long_values.append((len(content) - form.offsetsize, value))
            link = len(content)
            content += bytes(form.offsetsize)
        for link, value in long_values:
            point(link)
            content += value
        return bytes(content)

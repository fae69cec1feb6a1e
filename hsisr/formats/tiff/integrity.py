"""Checks that a TIFF file is whole."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

CLASSIC_BYTES = 3.9 * 2**30
"""A classic TIFF ends at 4 GiB, tags and padded edge tiles included."""


class _Damage(logging.Filter):
    """tifffile logs a broken chain of pages and goes on with fewer, which would lose bands."""

    def __init__(self) -> None:
        super().__init__()
        self.found = False

    def filter(self, record: logging.LogRecord) -> bool:
        self.found |= record.levelno >= logging.ERROR
        return False


def image_pages(tiff: tifffile.TiffFile) -> list[Any]:
    """The pages that are not overviews, thumbnails or masks."""
    pages = [page.aspage() for page in tiff.pages]
    return [p for p in pages if not (p.is_reduced or p.is_mask) and p.shape == pages[0].shape]


@contextmanager
def checked_tiff(path: Path) -> Iterator[tuple[tifffile.TiffFile, _Damage]]:
    damage = _Damage()
    tifffile.logger().addFilter(damage)
    try:
        with tifffile.TiffFile(path) as tiff:
            yield tiff, damage
    finally:
        tifffile.logger().removeFilter(damage)


def ends_within(tiff: tifffile.TiffFile) -> bool:
    ends = (np.add(page.dataoffsets, page.databytecounts).max() for page in image_pages(tiff))
    return bool(max(ends) <= tiff.filehandle.size)


def has_every_tile(path: Path) -> bool:
    with checked_tiff(path) as (tiff, _):
        return ends_within(tiff) and all(tiff.pages.first.databytecounts)

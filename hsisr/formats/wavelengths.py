"""A user's text file of wavelengths: a list, or a table of [index,] wavelength[, FWHM]."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import Metadata
from hsisr.formats.base import reading

NUMBER = re.compile(r"[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?")


def with_wavelengths(source: Source, path: Path) -> Metadata:
    bands = source.shape[2]
    with reading(path):
        lines = [line for line in path.read_text("utf-8-sig", "replace").splitlines() if _row(line)]
    rows = [_row(line) for line in lines]
    if len(rows) != bands:
        rows = [[number] for row in rows for number in row]
    if len(rows) != bands or len({len(row) for row in rows}) != 1:
        raise FormatError(
            f"{path} does not give one wavelength for each of the {bands} bands of "
            f"{source.name}; list one a line."
        )
    table = np.array(rows).T
    indexed = len(table) > 1 and table[0, 0] <= 1 and (np.diff(table[0]) == 1).all()
    centres, *widths = table[int(indexed) :].tolist()
    if widths and not any("." in line for line in lines) and re.search(r"\d,\d", "".join(lines)):
        raise FormatError(f"{path} may have decimal commas; write its numbers with decimal points.")
    metadata = replace(source.metadata, wavelengths=tuple(centres), wavelength_units=None)
    units = "Nanometers" if metadata.nanometres == metadata.wavelengths else "Micrometers"
    fwhm = tuple(widths[0]) if widths else metadata.fwhm
    return replace(metadata, wavelength_units=units, fwhm=fwhm)


def _row(line: str) -> list[float]:
    """The numbers of a line, or none if it is a heading or a comment."""
    cells = re.findall(r"[^\s,;\"]+", line)
    numbers = [float(cell) for cell in cells if NUMBER.fullmatch(cell)]
    return numbers if cells and NUMBER.fullmatch(cells[0]) else []

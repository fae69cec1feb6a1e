"""Wavelengths from a user's list or table, or from the names of the bands."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsisr.core.cube import Part, Source
from hsisr.core.errors import FormatError
from hsisr.core.metadata import LONGEST_IN_MICROMETRES, Metadata
from hsisr.formats.base import reading

UNITS = {
    "Wavenumber": r"cm\s*\^?[-\u2212\u207b][1\u00b9]|1/cm|wave\s?numbers?",
    "Nanometers": r"nm|nanomet(?:er|re)s?",
    "Micrometers": r"[uµμ\ufffd]m|micro(?:met(?:er|re)|n)s?",
    "Angstroms": r"å|angstroms?",
    "GHz": r"ghz",
}
"""ENVI's names, and how people write each. A byte that is not UTF-8 before an m is a micro sign."""
NANOMETRES = {"Nanometers": 1.0, "Micrometers": 1e3, "Angstroms": 0.1}
ANY_UNIT = "|".join(UNITS.values())
NUMBER = re.compile(rf"\+?([0-9]*[.,]?[0-9]+\.?(?:e[-+]?[0-9]+)?)\s*(?:{ANY_UNIT})?", re.IGNORECASE)
NAMED = re.compile(rf"([0-9]+\.?[0-9]*)[ _]?({ANY_UNIT})(?![a-z])", re.IGNORECASE)
HEADINGS = {
    "fwhm": r"fwhm|width|resolution",
    "centre": rf"wave|lambda|λ|cent(er|re|ral)|(?<![a-z])(c?wv?l|{ANY_UNIT})(?![a-z])",
}
FIRST_WAVELENGTH = 200
"""In nm. A run of whole numbers that starts below this counts the bands."""


def _unit(text: str) -> str | None:
    """The first unit that a text names."""
    found = {
        match.start(): name
        for name, pattern in UNITS.items()
        if (match := re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", text, re.IGNORECASE))
    }
    return found[min(found)] if found else None


def from_band_names(metadata: Metadata) -> Metadata:
    """The wavelengths alone, if every band has a name such as `450 nm`."""
    found = [NAMED.search(name) for name in metadata.band_names or ()]
    units = {match and _unit(match[2]) for match in found}
    if len(units) != 1 or None in units:
        return Metadata()
    centres = tuple(float(match[1]) for match in found if match)
    return Metadata(wavelengths=centres, wavelength_units=units.pop())


def counts_bands(values: np.ndarray) -> bool:
    """Whether numbers look like band numbers, of which some may be left out."""
    steps = np.diff(values)
    whole = (values == np.round(values)).all() and (steps > 0).all()
    return bool(
        whole and values[0] < FIRST_WAVELENGTH and (not len(steps) or np.median(steps) <= 2)
    )


def mostly_in_order(values: np.ndarray) -> bool:
    """Whether numbers rise or fall as wavelengths do, which step back where detectors overlap."""
    steps = np.sign(np.diff(values))
    return bool(abs(steps.sum()) >= 0.75 * len(steps))


def _cells(lines: list[str]) -> list[list[str]]:
    """Each line cut at the table's separator. Beside any other separator, a comma is decimal."""
    numeric = "\n".join(line for line in lines if re.match(r'\s*"?[0-9.]', line)) or "".join(lines)
    patterns = {";": ";", r"\S *\t+ *\S": "\t+", r"[0-9] +[0-9]": r"\s+(?![\s(\[])", ",": ","}
    separator = next((s for p, s in patterns.items() if re.search(p, numeric)), "\n")
    rows = (re.findall(rf'"[^"]*"|(?:(?!{separator}).)+', line.strip()) for line in lines)
    return [[cell for part in row if (cell := part.strip(' \t",'))] for row in rows]


def _number(cell: str) -> float | None:
    match = NUMBER.fullmatch(cell)
    return float(match[1].replace(",", ".").rstrip(".")) if match else None


def _table(text: str, bands: int) -> tuple[np.ndarray, list[str]]:
    """(columns, bands) of numbers, and for each column its heading and its first cell.

    A row that keeps the table from fitting the bands is raised as a ValueError.
    """
    lines = re.sub(r"[^\n]*=\s*[{\[]|[{}]|(?<=[0-9])\]", "", text).splitlines()
    rows = [row for row in _cells(lines) if row]
    if any(len(row) >= bands > len(rows) for row in rows):  # It runs across the page.
        long = [row for row in rows if len(row) >= bands]
        rows = [list(column) for column in zip(*long, strict=False)]
    places = [tuple(i for i, c in enumerate(row) if _number(c) is not None) for row in rows]
    places = [() if row[0].startswith("#") else at for row, at in zip(rows, places, strict=True)]
    usual = next((at for at, _ in Counter(places).most_common() if at), ())
    data = [row for row, at in zip(rows, places, strict=True) if at == usual and at]
    if len(data) != bands:
        listed = [_number(row[i]) for row, at in zip(rows, places, strict=True) for i in at]
        wrapped = len(listed) == bands and mostly_in_order(np.array(listed))
        odd = [row for row, at in zip(rows, places, strict=True) if at not in (usual, ())]
        if odd and not wrapped:
            raise ValueError(" | ".join(odd[0]))
        return np.array([listed] if wrapped else []), [text]
    above = [row[1:] if row[0] == "#" and len(row) > len(data[0]) else row
             for row in rows[: places.index(usual)]]  # fmt: skip
    headings = [row for row in above if len(row) == len(data[0])][-2:]  # Names, and then units.
    table = np.array([[_number(row[i]) for i in usual] for row in data]).T
    return table, [f"{' '.join(row[i] for row in headings)}\n{data[0][i]}" for i in usual]


def _columns(table: np.ndarray, labels: list[str]) -> tuple[int | None, int | None]:
    """Which column holds the wavelengths and which the FWHM: by heading, or else by content."""
    headings = [label.partition("\n")[0] if len(labels) > 1 else "" for label in labels]
    roles = [
        next(
            (role for role, words in HEADINGS.items() if re.search(words, text, re.IGNORECASE)), ""
        )
        for text in headings
    ]
    width = roles.index("fwhm") if "fwhm" in roles else None
    if "centre" in roles:
        named = [i for i, role in enumerate(roles) if role == "centre"]
        return next((i for i in named if re.search("cent", headings[i], re.I)), named[0]), width
    others = [i for i in range(len(table)) if i != width and not counts_bands(table[i])]
    if len(others) > 1 and (table[others[0]] < table[others[1]]).all():
        others = others[1:]  # The first numbers the bands in some other way.
    if width is None and len(others) > 1 and not any(headings):
        width = others[1] if (table[others[1]] < table[others[0]]).all() else None
    return others[0] if others else None, width


def _read_table(path: Path, source: Source) -> Metadata:
    with reading(path):
        text = path.read_text("utf-8-sig", "replace")
    try:
        table, labels = _table(text, source.shape[2])
    except ValueError as row:
        raise FormatError(
            f"The row '{row}' of {path} is unlike the others; give each of the "
            f"{source.shape[2]} bands the same columns, of plain numbers."
        ) from None
    centre, width = _columns(table, labels) if len(table) else (None, None)
    if centre is None:
        raise FormatError(
            f"{path} does not give one wavelength for each of the {source.shape[2]} bands of "
            f"{source.name}; list one a line, as UTF-8 text."
        )
    # Two whole numbers and a comma may be one number, unless headings or an index say not.
    parted = len(table) > 1 and centre == 0 and labels[0].startswith("\n")
    whole = not re.search(r"[0-9]\.[0-9]|;|[0-9]\s*\t|[0-9],? +[0-9]", text)
    centres = table[centre]
    if (parted and whole and not counts_bands(table[1])) or centres.max() > 200 * centres.min():
        raise FormatError(
            f"{path} may have decimal commas or thousands separators; "
            "write its numbers with decimal points only, under headings."
        )
    alone = " ".join(line for line in text.splitlines() if not re.search("fwhm", line, re.I))
    unit = _unit(labels[centre]) or _unit(alone)
    metadata = Metadata(wavelengths=tuple(centres.tolist()), wavelength_units=unit)
    if width is None:
        return metadata
    units = _unit(labels[width]), unit or _plain_unit(centres)
    to, by = (NANOMETRES.get(name or "", np.nan) for name in units)
    return replace(metadata, fwhm=tuple((table[width] * np.nan_to_num(to / by, nan=1)).tolist()))


def _plain_unit(centres: Sequence[float] | np.ndarray) -> str:
    return "Micrometers" if max(centres) < LONGEST_IN_MICROMETRES else "Nanometers"


def with_wavelengths(source: Source, given: Path | Sequence[float]) -> Source:
    """The source with the wavelengths, and any FWHM, of a text file or a list."""
    part, own = Part(source), source.metadata
    if isinstance(given, Path):
        table = _read_table(given, source)
        part.files += (given,)
    elif len(given) == source.shape[2]:
        table = Metadata(wavelengths=tuple(given))
    else:
        raise FormatError(
            f"{len(given)} wavelengths were given for the {source.shape[2]} bands of "
            f"{source.name}; give one for each."
        )
    assert table.wavelengths
    unit, fwhm = table.wavelength_units or _plain_unit(table.wavelengths), table.fwhm
    if not fwhm and own.fwhm:  # The file's own widths stay, in the new unit.
        old = (
            own.nanometres[-1] / own.wavelengths[-1] if own.nanometres and own.wavelengths else None
        )
        factor = old / NANOMETRES[unit] if old and unit in NANOMETRES else None if old else 1
        fwhm = tuple(width * factor for width in own.fwhm) if factor else None
    part.metadata = replace(own, wavelengths=table.wavelengths, wavelength_units=unit, fwhm=fwhm)
    return part

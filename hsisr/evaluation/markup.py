"""Tables as CSV, Markdown and LaTeX, in which a name stays text whatever it holds."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence

Cells = Sequence[Sequence[str]]
"""The headings, and then the rows."""

LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After the \\ of the row before, [ and * would be its options. The others form ligatures.
    | {character: "{" + character + "}" for character in "[*-`"}
    | {
        "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}",
    }
)  # fmt: skip


def _spreadsheet_cell(value: str | float) -> str | float:
    """Text is marked as such if a spreadsheet would run it as a formula."""
    if isinstance(value, str):
        return "'" + value if value.lstrip()[:1] in ("=", "+", "-", "@") else value
    return value if math.isfinite(value) else ""


def csv_text(records: Iterable[Mapping[str, str | float]]) -> str:
    """One line a record, with every digit. An undefined or infinite number is an empty cell."""
    text, (first, *others) = io.StringIO(), records
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(first)
    writer.writerows(map(_spreadsheet_cell, record.values()) for record in (first, *others))
    return text.getvalue()


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(cells: Cells, labels: int) -> str:
    """A pipe table, whose first `labels` columns are text."""

    def line(row: Sequence[str]) -> str:
        names = (re.sub(r"[\\`*_\[\]<>|&~$@:]", r"\\\g<0>", _one_line(x)) for x in row[:labels])
        return "| " + " | ".join([*names, *row[labels:]]) + " |\n"

    headings, *rows = map(line, cells)
    return headings + "|---" * labels + "|--:" * (len(cells[0]) - labels) + "|\n" + "".join(rows)


def latex_text(cells: Cells, labels: int) -> str:
    """A `tabular` that needs no package, whose first `labels` columns are text."""

    def line(row: Sequence[str]) -> str:
        names = (_one_line(name).translate(LATEX) for name in row[:labels])
        numbers = (re.sub(r"^-", "$-$", x).replace("inf", r"$\infty$") for x in row[labels:])
        return " & ".join([*names, *numbers]) + r" \\"

    (headings, *rows), rule = map(line, cells), r"\hline"
    begin = r"\begin{tabular}{" + "l" * labels + "r" * (len(cells[0]) - labels) + "}"
    return "\n".join([begin, rule, headings, rule, *rows, rule, r"\end{tabular}", ""])

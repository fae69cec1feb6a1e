"""The options by which `metrics` and `evaluate` write their tables."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hsisr.cli.options import WRITING

Csv = Annotated[Path | None, Option(help="Write the rows as CSV.", rich_help_panel=WRITING)]
Markdown = Annotated[
    Path | None, Option(help="Write the table as Markdown.", rich_help_panel=WRITING)
]
Latex = Annotated[
    Path | None, Option(help="Write the table as a LaTeX tabular.", rich_help_panel=WRITING)
]

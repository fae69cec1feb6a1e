"""Results go to standard output; progress, notes and errors go to standard error."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from hsisr.core.progress import Progress, silent

WIDE = 200


def printable(text: object) -> str:
    """Users' text, with control characters spelt out so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def _emit(text: str, stream: TextIO) -> None:
    """Print, and go on without a reader if that has left, as `head` does."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: object) -> None:
    _emit(printable(text), sys.stdout)


def warn(text: object) -> None:
    _emit(printable(text), sys.stderr)


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: Any) -> None:
    _emit(json.dumps(_finite(value), indent=2, allow_nan=False), sys.stdout)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> None:
    """Print a table whose first `labels` columns are text. Numbers are never cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.show_header = any(headings)
    for index, heading in enumerate(headings):
        text = index < labels
        table.add_column(
            heading, justify="left" if text else "right", no_wrap=not text, overflow="fold"
        )
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else WIDE
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as drawn:
        console.print(table)
    _emit(drawn.get().removesuffix("\n"), sys.stdout)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar, which follows the current stage. A stage's name may end in `: details`."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    console = Console(stderr=True, markup=False, highlight=False)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task, current = bar.add_task("Starting", total=1), ""

        def report(stage: str, done: float) -> None:
            nonlocal current
            if (name := stage.partition(":")[0]) != current:
                current = name
                bar.reset(task)
            bar.update(task, description=printable(stage), completed=done)

        yield report

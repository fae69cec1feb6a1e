"""Runs a command on each of many files, of which a bad one does not stop the others."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import Any

from typer import Exit

from hsisr.cli.failure import FAILED, FAILURES, describe
from hsisr.cli.terminal import print_json, progress_bar, warn
from hsisr.core.progress import Progress, silent
from hsisr.runtime.batch import Item, own_share


def _outcomes[Result](
    items: Sequence[Item], run: Callable[[Item, Progress], Result], small: Callable[[Item], bool]
) -> Generator[tuple[Item, Callable[[], Result]]]:
    """Each item in order, with a call that gives its result. Small neighbours run side by side."""

    def alone(item: Item) -> Result:
        with progress_bar() as progress:
            return run(item, progress)

    # The first imports what they need. Threads that import at once can meet half a module.
    yield from ((item, partial(alone, item)) for item in items[:1])
    for together, (*group,) in groupby(items[1:], small):
        if together and len(group) > 1:
            from hsisr.runtime.threads import side_by_side

            with side_by_side(len(group)) as pool:
                yield from [(item, pool.submit(run, item, silent).result) for item in group]
        else:
            yield from ((item, partial(alone, item)) for item in group)


def run_batch[Result](
    items: Sequence[Item],
    run: Callable[[Item, Progress], Result],
    announce: Callable[[Result], dict[str, Any]],
    skip_existing: bool,
    as_json: bool,
    single: bool,
    small: Callable[[Item], bool] = lambda item: False,
) -> None:
    """`announce` gives a result's facts. As JSON, they are one object if `single`, else a list."""

    def unless_done(item: Item, progress: Progress) -> Result | None:
        return None if skip_existing and item.done else run(item, progress)

    records: list[dict[str, Any]] = []
    with closing(_outcomes(own_share(items), unless_done, small)) as outcomes:
        for item, outcome in outcomes:
            records.append({"input": str(item.input), "output": str(item.output)})
            try:
                if (result := outcome()) is None:
                    warn(f"Skipped {item.input}: {item.output} exists.")
                records[-1] |= {"skipped": True} if result is None else announce(result)
            except FAILURES as error:
                if len(items) == 1:
                    raise
                warn(f"Error: {describe(error)}")
                records[-1] |= {"output": None, "error": describe(error)}
    if as_json:
        print_json(records[0] if single and records else records)
    if failed := sum("error" in record for record in records):
        warn(f"{failed} of {len(records)} files failed.")
        raise Exit(FAILED)

"""Runs a command on each of many files, of which a bad one does not stop the others."""

from collections.abc import Callable, Sequence
from typing import Any

from typer import Exit

from hsisr.cli.failure import FAILED, FAILURES, describe
from hsisr.cli.terminal import print_json, warn
from hsisr.runtime.batch import Item, own_share


def run_batch(
    items: Sequence[Item],
    run: Callable[[Item], dict[str, Any]],
    skip_existing: bool,
    as_json: bool,
    single: bool,
) -> None:
    """`run` gives each item's facts. As JSON, they are one object if `single`, and else a list."""
    records: list[dict[str, Any]] = []
    for item in own_share(items):
        records.append({"input": str(item.input), "output": str(item.output)})
        try:
            if skip_existing and item.done:
                warn(f"Skipped {item.input}: {item.output} exists.")
                records[-1]["skipped"] = True
            else:
                records[-1] |= run(item)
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

"""The command line. Each command imports what it needs only when it runs, so help is instant."""

import gc
import io
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

from hsisr.cli import degrade, demo, evaluate, info, metrics, models, train, upscale
from hsisr.cli.command import Command
from hsisr.cli.failure import FAILURES, report_failure
from hsisr.cli.terminal import say, warn
from hsisr.core.errors import HsisrWarning
from hsisr.core.version import __version__
from hsisr.runtime.heap import reuse_freed_memory
from hsisr.runtime.launch import stop_signals, wait_without_spinning

app = typer.Typer(
    help="Sharpen hyperspectral cubes x2 to x16 with pretrained networks.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    upscale.upscale,
    evaluate.evaluate,
    metrics.metrics,
    degrade.degrade,
    train.train,
    info.info,
    models.models,
    demo.demo,
):
    app.command(cls=Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"hsisr {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        with warnings.catch_warnings(action="default", category=HsisrWarning):
            warnings.showwarning = lambda message, *_, **__: warn(f"Note: {message}")
            app(prog_name="hsisr")
    except FAILURES as error:
        sys.exit(report_failure(error))


def run() -> None:
    """Run `main` in a process of its own, whose settings it may change."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # It was closed.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115, PTH123
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exception, a request to stop removes the unfinished output like any other failure.
    for stop in stop_signals():
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    # torch is a million lasting objects. Searching them for garbage, while it is imported and
    # again at exit, takes a third of a small job's time.
    gc.set_threshold(100_000)
    wait_without_spinning()
    reuse_freed_memory()
    try:
        main()
    finally:
        if "triton" not in sys.modules:  # Training loads it, and it reports what is not collected.
            gc.freeze()

"""The command line. Each command imports what it needs only when it runs, so help is instant."""

import gc
import io
import signal
import sys
from typing import Annotated

import typer

from hsisr.cli import degrade, demo, evaluate, info, metrics, models, train, upscale
from hsisr.cli.failure import FAILURES, report_failure
from hsisr.cli.process import wait_without_spinning
from hsisr.core.version import __version__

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
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hsisr {__version__}")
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
        app(prog_name="hsisr")
    except FAILURES as error:
        sys.exit(report_failure(error))


def run() -> None:
    """`main`, in a process of its own."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # As an exception, a request to stop removes the unfinished output like any other failure.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # torch is a million lasting objects. Searching them for garbage, while it is imported and
    # again at exit, takes a third of a small job's time.
    gc.set_threshold(100_000)
    wait_without_spinning()
    try:
        main()
    finally:
        gc.freeze()

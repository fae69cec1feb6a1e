"""hsisr train"""

import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from hsisr.cli import options as shared
from hsisr.cli.terminal import progress_bar, say, warn
from hsisr.core.errors import UsageError

if TYPE_CHECKING:
    from hsisr.core.progress import Progress
    from hsisr.training.loop import Watcher
    from hsisr.training.record import State
    from hsisr.training.run import Outcome, Run

LOSS_MEMORY = 0.98
PLAIN_LINES = 20


def train(
    more_data: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    dataset: Annotated[str | None, Option(help="pavia, paviau, cave, harvard or chikusei.")] = None,
    data_dir: Annotated[
        Path | None, Option(help="Your copy of the data set, packed or not.")
    ] = None,
    data: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Your own files and folders, one or more.")
    ] = None,
    model: Annotated[str, Option(help="cssfenet or frlgn.")] = "cssfenet",
    scale: Annotated[int, Option("--scale", "-s", help="2, 3, 4 or 8.")] = 4,
    recipe: Annotated[
        str, Option(help="default adapts the shipped weights; paper starts anew.")
    ] = "default",
    config: Annotated[
        Path | None, Option(help="A TOML file of network and training settings.")
    ] = None,
    weights: Annotated[Path | None, Option(help="Start from these weights.")] = None,
    steps: Annotated[int | None, Option(help="The length of the run in steps.")] = None,
    minutes: Annotated[float | None, Option(help="The length of the run in minutes.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder; by default under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue from the run's checkpoint.")] = False,
    seed: shared.Seed = 0,
    variable: shared.Variable = None,
    band_axis: shared.BandAxis = None,
    nodata: shared.Nodata = None,
    wavelengths: shared.Wavelengths = None,
    mask: shared.Mask = None,
    bands: shared.Bands = None,
    dark: shared.Dark = None,
    white: shared.White = None,
    device: shared.Device = "auto",
    overwrite: shared.Overwrite = False,
) -> None:
    """Adapt the weights to your own cubes, or reproduce a paper."""
    if more_data and not data:
        raise UsageError(f"{more_data[0]} was not expected; put --data before your files.")
    from hsisr.formats.inputs import read_options
    from hsisr.training import run as training
    from hsisr.training.loop import Interrupted

    reading = read_options(
        **shared.reading(variable, band_axis, nodata, wavelengths, mask, bands, dark, white)
    )
    run = training.Run(
        dataset=dataset, data_dir=data_dir, data=[*(data or []), *(more_data or [])],
        reading=reading, model=model, scale=scale, recipe=recipe,
        config=config, weights=weights, steps=steps, minutes=minutes, out=out, resume=resume,
        overwrite=overwrite, seed=seed, device=device,
    )  # fmt: skip
    try:
        with progress_bar() as progress:
            outcome = training.train(run, progress, _watcher(progress))
    except Interrupted:
        warn(f"Stopped, with a checkpoint in {run.folder.path}; add --resume to continue.")
        raise Exit(130) from None
    if outcome:
        _summarise(run, outcome)


def _watcher(progress: "Progress") -> "Watcher":
    """Shows the run as a bar on a terminal, and as an occasional line in a log."""
    smooth, lines = math.nan, 0

    def watch(state: "State", loss: float) -> None:
        nonlocal smooth, lines
        smooth = loss if math.isnan(smooth) else LOSS_MEMORY * smooth + (1 - LOSS_MEMORY) * loss
        text = f"Training: step {state.step}, loss {smooth:.4f}, held-out {state.latest:+.2f} dB"
        progress(text, state.done)
        if not sys.stderr.isatty() and int(state.done * PLAIN_LINES) > lines:
            lines = int(state.done * PLAIN_LINES)
            warn(f"{text}, {state.seconds * (1 / state.done - 1) / 60:.1f} min left")

    return watch


def _summarise(run: "Run", outcome: "Outcome") -> None:
    from hsisr.cli.tables import print_scores

    state = outcome.state
    say(f"Held-out gain over bicubic: {state.before:+.2f} dB before, {state.best:+.2f} dB after.")
    if not state.best_step:
        say("Training did not beat the starting weights, so they are kept.")
    if outcome.test:
        say(f"Test part of {run.dataset}, x{run.scale} (MPSNR with each band's own peak):")
        rows = {name: row.scores.seven() for name, row in outcome.test.means.items()}
        paper = [row.scores.seven() for row in outcome.test.published if row.model == run.model]
        print_scores(rows | ({"paper": paper[0]} if paper else {}))
        if paper:
            say(outcome.test.caveat)
    say(f"Weights: {run.folder.weights}")

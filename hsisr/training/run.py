"""A whole training run: data, starting weights, the loop, and the final test."""

import json
import math
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.progress import Progress
from hsisr.core.settings import updated
from hsisr.core.version import __version__
from hsisr.evaluation.results import Evaluation
from hsisr.evaluation.scene import evaluate_scene
from hsisr.formats.base import ReadOptions
from hsisr.formats.staging import check_free
from hsisr.model.card import TAIL_SCALES
from hsisr.model.loading import load_model
from hsisr.runtime.device import choose_device
from hsisr.runtime.launch import place
from hsisr.sensor.blur import Blur
from hsisr.training import protocol
from hsisr.training.datasets import Dataset, named_dataset
from hsisr.training.loop import Trainer, Watcher
from hsisr.training.patches import PatchSampler
from hsisr.training.preparation import fill_store
from hsisr.training.ranks import joined
from hsisr.training.recipe import Recipe, named_recipe
from hsisr.training.record import RunFolder, State
from hsisr.training.split import Split, split_own
from hsisr.training.start import starting_network
from hsisr.training.store import ChipStore
from hsisr.training.validation import Validator, options_for

DEFAULT_MINUTES = 10.0


@dataclass(frozen=True)
class Run:
    dataset: str | None = None
    data_dir: Path | None = None
    data: Sequence[Path] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    model: str = "cssfenet"
    scale: int = 4
    recipe: str = "default"
    config: Path | None = None
    weights: Path | None = None
    steps: int | None = None
    minutes: float | None = None
    out: Path | None = None
    resume: bool = False
    overwrite: bool = False
    seed: int = 0
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.scale not in TAIL_SCALES:
            raise UsageError(
                f"Scale {self.scale} cannot be trained; choose 2, 3, 4 or 8. "
                "Light weights also serve the scales below their own, and x8 those above."
            )
        if bool(self.dataset) == bool(self.data):
            raise UsageError("Say what to train on with either --dataset or --data.")
        if self.data_dir and not self.dataset:
            raise UsageError("--data-dir belongs with --dataset; give your own files with --data.")
        if self.steps is not None and self.minutes is not None:
            raise UsageError("Give either --steps or --minutes, not both.")
        if any(n is not None and not 0 < n < math.inf for n in (self.steps, self.minutes)):
            raise UsageError("The length of a run must be a positive number.")
        if not 0 <= self.seed < 2**63:
            raise UsageError("The seed must be a whole number, not below zero.")

    @property
    def folder(self) -> RunFolder:
        name = self.dataset or Path(os.path.realpath(self.data[0])).stem
        return RunFolder(
            self.out or Path("runs", f"{name}-{self.model}-x{self.scale}-{self.recipe}")
        )


@dataclass(frozen=True)
class Outcome:
    state: State
    test: Evaluation | None


def _recipe(run: Run, dataset: Dataset | None) -> Recipe:
    recipe = named_recipe(run.recipe, run.model)
    recipe = dataset.adapted(recipe) if dataset else recipe
    if run.resume and run.folder.checkpoint.exists():
        # A run keeps the defaults that it began with, whatever they are today.
        begun = run.folder.load()[0].identity
        if begun["recipe"] == recipe.name:
            recipe = replace(recipe, training=updated(recipe.training, begun["training"]))
    return recipe.configured(run.config) if run.config else recipe


def _identity(run: Run, recipe: Recipe, split: Split) -> dict[str, Any]:
    names = [Path(os.path.realpath(path)).name for path in run.data]
    identity = {
        "model": run.model,
        "scale": run.scale,
        "recipe": recipe.name,
        "network": asdict(recipe.network),
        "training": asdict(recipe.training),
        "data": [run.dataset] if run.dataset else names[:50],
        "regions": len(split.training),
        "seed": run.seed,
    }
    return json.loads(json.dumps(identity))


def _resumed(run: Run, identity: dict[str, Any]) -> tuple[State, dict[str, Tensor]]:
    state, tensors = run.folder.load()
    state.identity["training"] = identity["training"] | state.identity["training"]
    if changed := [key for key, value in identity.items() if state.identity.get(key) != value]:
        raise UsageError(
            f"The run in {run.folder.path} has another {' and '.join(changed)}; "
            "repeat its own command with --resume."
        )
    if run.steps or run.minutes:
        state = replace(state, steps=run.steps, minutes=run.minutes)
    return state, tensors


def train(run: Run, progress: Progress, watcher: Watcher) -> Outcome | None:
    """Carry out a run. Only the first rank returns its outcome."""
    dataset, folder = named_dataset(run.dataset) if run.dataset else None, run.folder
    recipe, device = _recipe(run, dataset), choose_device(run.device)
    scales = recipe.scales(run.scale)
    if run.scale not in scales or not set(scales) <= set(TAIL_SCALES):
        raise UsageError("'scales' must be among 2, 3, 4 and 8, and include --scale; change it.")
    if not (run.resume or run.overwrite) and folder.checkpoint.exists() and place().rank == 0:
        raise HsisrError(f"{folder.path} holds a run already; give --resume, --overwrite or --out.")
    inputs = [path for path in (run.weights, run.config, *run.data) if path]
    if place().rank == 0:
        check_free(folder.files, inputs, run.overwrite or run.resume)
    split = (
        dataset.split(run.data_dir, progress)
        if dataset
        else split_own(run.data, scales[-1], run.reading)
    )
    identity, training = _identity(run, recipe, split), recipe.training
    state, tensors = _resumed(run, identity) if run.resume else (None, None)

    with joined(device) as ranks, closing(ChipStore()) as store:
        checksum = fill_store(store, split.training, scales[-1], training, progress)
        if state and state.identity.setdefault("checksum", checksum) != checksum:
            raise UsageError(
                f"The run in {folder.path} trained on other data of the same name; "
                "give its own data, or leave out --resume and give another --out."
            )
        sampler = PatchSampler(store, training)
        bands = {chip.channels for chip in store.chips}
        card, network = starting_network(run.model, run.scale, recipe, bands, run.weights, run.seed)
        if state is None:
            steps = run.steps
            if not (steps or run.minutes):
                steps = (
                    math.ceil(training.epochs * sampler.steps_per_epoch(run.scale) / ranks.count)
                    or None
                )
            minutes = None if steps else run.minutes or DEFAULT_MINUTES
            state = State(identity | {"version": __version__, "checksum": checksum}, steps, minutes)
        validator = (
            Validator(split.validation, training, scales, run.device) if ranks.first else None
        )
        trainer = Trainer(card, network, sampler, validator, folder, state, ranks)
        if tensors is None:
            trainer.begin()
        else:
            trainer.optimisation.restore(tensors)
        trainer.run(watcher)
    if not ranks.first:
        return None
    return Outcome(state, _test(run, recipe, dataset, split, progress) if dataset else None)


def _test(
    run: Run, recipe: Recipe, dataset: Dataset, split: Split, progress: Progress
) -> Evaluation:
    """Score the test part as the papers do, but under the blur that was trained."""
    training, scale = recipe.training, run.scale
    blur = protocol.BLUR if training.blur == "mix" else Blur.parse(training.blur)
    settings = protocol.paper_settings(dataset, options_for(training, scale, run.device), blur)
    models, rows = {run.model: load_model(None, scale, run.folder.weights)}, []
    for done, source in enumerate(protocol.named_scenes(split.test), 1):
        rows += [*evaluate_scene(source, models, settings)]
        progress("Testing", done / len(split.test))
    published, caveat = protocol.published_rows(dataset, scale), protocol.caveat(dataset, scale)
    return Evaluation(scale, rows, str(blur), published=published, caveat=caveat)

"""The steps of a run, with validation, checkpoints and a clean stop."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from hsisr.core.errors import HsisrError
from hsisr.formats.staging import write_whole
from hsisr.model.card import Card
from hsisr.model.module import Model
from hsisr.model.weights import weights_bytes
from hsisr.networks.network import Network
from hsisr.runtime.device import fastest_precision
from hsisr.runtime.launch import stop_signals
from hsisr.training.feed import Batches
from hsisr.training.optimisation import Optimisation
from hsisr.training.patches import PatchSampler
from hsisr.training.ranks import Ranks
from hsisr.training.record import RunFolder, State
from hsisr.training.step import PreparedBatch, batch_loss
from hsisr.training.validation import Validator

LOG_ROWS = 200
CHECKPOINT_SECONDS = 30
GATE_PERIOD = 5
"""A light network's gates learn at one step in so many: they cost much, and change little."""

Watcher = Callable[[State, float], None]
"""Sees the state and the loss after every step."""


class Interrupted(KeyboardInterrupt):
    """The run was stopped on request, after saving its checkpoint."""


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """Turn a request to stop into an event, so that it cannot leave the weights half changed."""
    asked = threading.Event()
    main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, *stop_signals()] if main else []
    handlers = {number: signal.signal(number, lambda *_: asked.set()) for number in numbers}
    try:
        yield asked
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@dataclass
class Trainer:
    card: Card
    network: Network
    sampler: PatchSampler
    validator: Validator | None
    """Only the first rank has one, and only that rank writes."""
    folder: RunFolder
    state: State
    ranks: Ranks

    def __post_init__(self) -> None:
        self.precision = fastest_precision(self.ranks.device)
        self.network.to(self.ranks.device).train()
        self.optimisation = Optimisation(self.network, self.sampler.training, self.precision)

    def begin(self) -> None:
        """Score and save the starting weights, which are the best until others beat them."""
        if self.validator:
            state = self.state
            state.before = state.best = state.latest = self.validator(
                self.card, self.optimisation.averaged
            )
            state.log.append([0, 0, None, None, state.before])
            write_whole(self.folder.weights, weights_bytes(self.card, self.network))
            self._save()

    def run(self, watcher: Watcher) -> None:
        state = self.state
        origin = saved = time.monotonic()
        origin -= state.seconds
        batches = Batches(self.card, self.network, self.sampler, state.identity["seed"], self.ranks)
        with _deferred_interrupts() as asked, closing(batches.from_step(state.step)) as feed:
            while state.done < 1:
                before = state.done
                rate, loss = self._step(next(feed))
                state.seconds, stop = self.ranks.largest(time.monotonic() - origin, asked.is_set())
                validated = self._record(before, rate, loss)
                watcher(state, loss)
                if validated or stop or time.monotonic() - saved > CHECKPOINT_SECONDS:
                    self._save()
                    saved = time.monotonic()
                if stop and state.done < 1:
                    raise Interrupted
        if self.validator:
            self.folder.plot(state)

    def _step(self, prepared: PreparedBatch) -> tuple[float, float]:
        """Train on one batch, and return the learning rate and the loss."""
        state, ranks, training = self.state, self.ranks, self.sampler.training
        scale = prepared.batch.scale
        for parameter in self.network.gate_parameters():
            parameter.requires_grad_(self.card.raw or state.step % GATE_PERIOD == 0)
        loss = batch_loss(Model(self.card, self.network, scale), prepared, training, self.precision)
        epoch = state.step * ranks.count / self.sampler.steps_per_epoch(scale)
        rate = self.optimisation.rate(state.step, state.done, epoch)
        self.optimisation.step(loss, rate, state.step, ranks.average)
        if not math.isfinite(value := loss.item()):
            raise HsisrError(
                f"The loss is not finite at step {state.step}; lower learning_rate in --config."
            )
        state.step += 1
        return rate, value

    def _record(self, before: float, rate: float, loss: float) -> bool:
        """Log and validate at even shares of the run. Returns whether it validated."""
        state, gain, validations = self.state, None, self.sampler.training.validations
        state.loss_sum, state.loss_count = state.loss_sum + loss, state.loss_count + 1
        if self.validator and int(state.done * validations) > int(before * validations):
            gain = state.latest = self.validator(self.card, self.optimisation.averaged)
            if gain > state.best:
                state.best, state.best_step = gain, state.step
                self._keep()
        if gain is not None or int(state.done * LOG_ROWS) > int(before * LOG_ROWS):
            state.log.append(
                [state.step, state.seconds, rate, state.loss_sum / state.loss_count, gain]
            )
            state.loss_sum, state.loss_count = 0.0, 0
        return gain is not None

    def _keep(self) -> None:
        state, card = self.state, self.card
        run = {
            **state.identity,
            "steps": state.step,
            "minutes": round(state.seconds / 60, 1),
            "held_out_gain": round(state.best, 3),
        }
        card = replace(card, provenance={"runs": [*card.provenance.get("runs", []), run]})
        write_whole(self.folder.weights, weights_bytes(card, self.optimisation.averaged))

    def _save(self) -> None:
        if self.validator:
            self.folder.save(self.state, self.optimisation.state())

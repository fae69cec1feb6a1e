"""A run's folder: its checkpoint, its best weights, its log and its curve."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load, save
from torch import Tensor

from hsisr.core.errors import HsisrError
from hsisr.formats.staging import staged, write_whole
from hsisr.model.card import FORMAT_VERSION, read_header
from hsisr.model.weights import from_version_1

COLUMNS = ("step", "seconds", "learning_rate", "loss", "validation_gain")


@dataclass
class State:
    """All of a run but its tensors. Scores are gains over bicubic, in dB of MPSNR."""

    identity: dict[str, Any]
    """What must not change if the run is resumed."""
    steps: int | None
    minutes: float | None
    step: int = 0
    seconds: float = 0.0
    before: float = 0.0
    best: float = 0.0
    best_step: int = 0
    latest: float = 0.0
    loss_sum: float = 0.0
    loss_count: int = 0
    log: list[list[float | None]] = field(default_factory=list)

    @property
    def done(self) -> float:
        return min(
            self.step / self.steps if self.steps else self.seconds / 60 / (self.minutes or 1), 1
        )


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.weights, self.checkpoint = (
            path / "weights.safetensors",
            path / "checkpoint.safetensors",
        )
        self.log, self.curve = path / "log.csv", path / "curve.png"
        self.files = [self.weights, self.checkpoint, self.log, self.curve]

    def save(self, state: State, tensors: dict[str, Tensor]) -> None:
        header = {
            "format": "hsisr-checkpoint",
            "format_version": str(FORMAT_VERSION),
            "state": json.dumps(asdict(state)),
        }
        write_whole(self.checkpoint, save(tensors, header))
        rows = (["" if cell is None else f"{cell:.9g}" for cell in row] for row in state.log)
        write_whole(
            self.log, "".join(",".join(row) + "\n" for row in [list(COLUMNS), *rows]).encode()
        )

    def load(self) -> tuple[State, dict[str, Tensor]]:
        if not self.checkpoint.exists():
            raise HsisrError(f"There is no run to resume in {self.path}; leave out --resume.")
        header = read_header(self.checkpoint, "checkpoint")
        # Read, not mapped: Windows cannot replace a file that is mapped.
        state, tensors = State(**json.loads(header["state"])), load(self.checkpoint.read_bytes())
        if header["format_version"] == "1":  # It has no average, which then starts at the weights.
            tensors = from_version_1(tensors, state.identity["scale"])
            tensors |= {f"{name}/average": x for name, x in tensors.items() if "/" not in name}
        return state, tensors

    def plot(self, state: State) -> None:
        from matplotlib.figure import Figure

        figure = Figure((9, 3.5), layout="constrained")
        titles = {"loss": "Training loss", "validation_gain": "Held-out gain over bicubic, dB"}
        for axes, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            index = COLUMNS.index(column)
            points = [(row[0], row[index]) for row in state.log if row[index] is not None]
            axes.plot(*zip(*points, strict=True), marker=".")
            axes.set(title=title, xlabel="Step")
        with staged(self.curve) as (partial,):
            figure.savefig(partial, format="png")

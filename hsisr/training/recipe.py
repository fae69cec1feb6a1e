"""How a network is trained: the two recipes, and the user's changes to them."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from hsisr.core.errors import UsageError
from hsisr.core.settings import check_range, updated
from hsisr.networks.settings import Architecture, CSSFENetSettings, FRLGNSettings
from hsisr.sensor.blur import Blur
from hsisr.training.variation import CHANNELS


@dataclass(frozen=True)
class TrainingSettings:
    """The `[training]` table of a configuration file."""

    start: Literal["shipped", "nothing"] = "shipped"
    components: int = 4
    """How many spectral components the network runs on; 0 means raw bands."""
    scales: tuple[int, ...] = ()
    """Scales to train together, in place of the run's one. Each step takes the next in turn."""
    blur: str = "mix"
    """One blur by name, or `mix`: any blur, with a sensor's faults, and mostly not told."""
    cube_weight: float = 1.0
    """How much more often a cube of many bands gives a patch than an image of a few does."""
    drawn: float = 0.0
    """The share of the patches that come from drawn charts."""
    softened: float = 0.0
    """The share of the patches from photographs whose truth is slightly blurred."""
    softened_unfiltered: float = 0.0
    """The same share among those reduced with no filter, which then pass for filtered ones."""
    patch: int = 24
    """The side of a patch in coarse pixels."""
    batch: int = 6
    repeats: int = 1
    """How many steps each batch serves, so that a few cores can feed a fast GPU."""
    blur_scenes: int = 0
    """How many further, larger patches of each step train the blur estimator alone."""
    optimiser: Literal["muon", "adam"] = "muon"
    learning_rate: float = 0.001
    weight_decay: float = 0.02
    averaging: float = 0.1
    """The weights that are kept are an average over about this share of the steps so far."""
    schedule: Literal["linear", "halving", "constant"] = "linear"
    halving_epochs: int = 25
    epochs: int = 0
    """The length of a run that is given neither steps nor minutes; 0 means ten minutes."""
    validations: int = 8
    """How often in a run the weights are scored on the held-out part, and the best kept."""
    loss: Literal["relative", "decibel", "mae"] = "relative"
    fd_weight: float = 0.0
    ssg_weight: float = 0.0

    def __post_init__(self) -> None:
        check_range(self, 0, CHANNELS, "components")
        check_range(self, 2, 1024, "patch")
        check_range(self, 1, 4096, "batch", "halving_epochs", "validations")
        check_range(self, 1, 16, "repeats")
        check_range(self, 0, 100_000, "epochs")
        check_range(self, 0, 1, "learning_rate", "weight_decay", "fd_weight", "ssg_weight")
        check_range(self, 0, 1, "softened", "softened_unfiltered", "averaging")
        check_range(self, 0, 0.9 if self.components else 0, "drawn")
        check_range(self, 0.01, 100, "cube_weight")
        check_range(self, 0, 4096 if self.components else 0, "blur_scenes")
        if self.blur != "mix":
            Blur.parse(self.blur)


@dataclass(frozen=True)
class Recipe:
    name: str
    network: Architecture
    training: TrainingSettings

    def scales(self, scale: int) -> tuple[int, ...]:
        """The scales that a run of that `--scale` trains, smallest first."""
        return tuple(sorted(set(self.training.scales))) or (scale,)

    def configured(self, path: Path) -> "Recipe":
        """With the changes that a TOML file asks for."""
        try:
            tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            for name, table in tables.items():
                if name not in ("network", "training") or not isinstance(table, dict):
                    raise UsageError(f"'{name}' must go under [network] or [training].")
            network = updated(self.network, tables.get("network", {}))
            return Recipe(self.name, network, updated(self.training, tables.get("training", {})))
        except ValueError as error:
            raise UsageError(f"The configuration {path} is wrong: {error}") from error


_PAPER = TrainingSettings(
    start="nothing", components=0, blur="bicubic", patch=32, optimiser="adam", epochs=100,
    weight_decay=0.0, averaging=0.0, loss="mae",
)  # fmt: skip

_RECIPES: dict[tuple[str, str], tuple[Architecture, TrainingSettings]] = {
    ("default", "cssfenet"): (CSSFENetSettings(light=True), TrainingSettings()),
    ("default", "frlgn"): (
        FRLGNSettings(width=64, iterations=2, groups=2, light=True),
        TrainingSettings(),
    ),
    ("paper", "cssfenet"): (
        CSSFENetSettings(),
        replace(
            _PAPER, batch=4, learning_rate=5e-4, schedule="halving", fd_weight=1e-3, ssg_weight=1e-5
        ),
    ),
    ("paper", "frlgn"): (
        FRLGNSettings(),
        replace(_PAPER, batch=12, learning_rate=2e-4, schedule="constant"),
    ),
}


def named_recipe(name: str, model: str) -> Recipe:
    if (name, model) not in _RECIPES:
        raise UsageError(
            f"There is no recipe '{name}' for '{model}'; train cssfenet or frlgn, "
            "with the recipe default or paper."
        )
    return Recipe(name, *_RECIPES[name, model])

"""How a network is trained: the two recipes, and the user's changes to them."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from hsisr.core.errors import UsageError
from hsisr.core.settings import check_range, updated
from hsisr.networks.settings import Architecture, CSSFENetSettings, FRLGNSettings
from hsisr.sensor.resample import Blur
from hsisr.training.variation import CHANNELS


@dataclass(frozen=True)
class TrainingSettings:
    """The `[training]` table of a configuration file."""

    start: Literal["shipped", "nothing"] = "shipped"
    components: int = 4
    """How many spectral components the network runs on; 0 means raw bands."""
    blur: str = "mix"
    """One blur by name, or `mix`: all four, with noise, and mostly not told to the network."""
    softened: float = 0.0
    """The share of the patches from photographs whose truth is slightly blurred."""
    softened_unfiltered: float = 0.0
    """The same share among those reduced with no filter, which then pass for filtered ones."""
    patch: int = 24
    """The side of a patch in coarse pixels."""
    batch: int = 6
    optimiser: Literal["muon", "adam"] = "muon"
    learning_rate: float = 0.001
    weight_decay: float = 0.02
    schedule: Literal["linear", "halving", "constant"] = "linear"
    halving_epochs: int = 25
    epochs: int = 0
    """The length of a run that is given neither steps nor minutes; 0 means ten minutes."""
    loss: Literal["relative", "mae"] = "relative"
    fd_weight: float = 0.0
    ssg_weight: float = 0.0

    def __post_init__(self) -> None:
        check_range(self, 0, CHANNELS, "components")
        check_range(self, 2, 1024, "patch")
        check_range(self, 1, 4096, "batch", "halving_epochs")
        check_range(self, 0, 100_000, "epochs")
        check_range(self, 0, 1, "learning_rate", "weight_decay", "fd_weight", "ssg_weight")
        check_range(self, 0, 1, "softened", "softened_unfiltered")
        if self.blur != "mix":
            Blur.parse(self.blur)


@dataclass(frozen=True)
class Recipe:
    name: str
    network: Architecture
    training: TrainingSettings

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
    weight_decay=0.0, loss="mae",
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

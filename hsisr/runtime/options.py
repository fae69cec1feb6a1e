"""The choices that shape an enlargement."""

from dataclasses import dataclass

from hsisr.core.errors import UsageError
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import check_scale

PRECISIONS = ("auto", "float32")


@dataclass(frozen=True)
class Options:
    scale: int
    blur: Blur | None = None
    """None leaves the network to infer it."""
    device: str = "auto"
    precision: str = "auto"
    tile: int | None = None
    ensemble: bool = False

    def __post_init__(self) -> None:
        check_scale(self.scale)
        if self.precision not in PRECISIONS:
            raise UsageError(f"'{self.precision}' is not a precision; choose auto or float32.")
        if self.tile is not None and self.tile < 1:
            raise UsageError(f"A tile of {self.tile} pixels is too small; give at least 1.")

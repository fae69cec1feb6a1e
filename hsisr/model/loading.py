"""Finds the weights that a name or a path stands for, and makes a model of them."""

from pathlib import Path

from hsisr.core.errors import UsageError
from hsisr.model.card import shipped_weights
from hsisr.model.module import Model
from hsisr.model.weights import read_weights
from hsisr.sensor.resample import check_scale

DEFAULT_SCALE = 4


def load_model(name: str | None, scale: int | None, weights: Path | None = None) -> Model:
    """The shipped weights, or a file's, which must agree with the name and scale if given."""
    if scale is not None:
        check_scale(scale)
    card, network, file = read_weights(weights or shipped_weights(name or "cssfenet"))
    scale = scale or (DEFAULT_SCALE if DEFAULT_SCALE in card.scales else card.scales[-1])
    if not card.serves(scale):
        raise UsageError(
            f"{weights} holds weights for scale {', '.join(map(str, card.scales))}, not {scale}; "
            f"give --scale {card.scales[-1]}, or other weights."
        )
    if name not in (None, card.model):
        raise UsageError(f"{weights} holds {card.model} weights, not {name}; leave out --model.")
    return Model(card, network, scale, str(weights or ""), file).eval()

"""Builds, loads and saves networks."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from hsisr.core.errors import HsisrError, UsageError
from hsisr.model.card import Card, digest, read_card, shipped_weights
from hsisr.networks.cssfenet import CSSFENet
from hsisr.networks.frlgn import FRLGN
from hsisr.networks.network import Network
from hsisr.networks.settings import CSSFENetSettings


@dataclass(frozen=True, eq=False)
class Model:
    """A network, with what is known about its weights."""

    card: Card
    network: Network
    sha256: str = ""
    name: str = ""
    """What tables call it."""

    def check_bands(self, name: str, bands: int) -> None:
        card = self.card
        if card.raw and isinstance(self.network, FRLGN) and bands != card.channels:
            raise HsisrError(
                f"These FRLGN weights take exactly {card.channels} bands and {name} has {bands}; "
                "use the shipped weights, which take any number."
            )


def build(card: Card) -> Network:
    if isinstance(card.architecture, CSSFENetSettings):
        return CSSFENet(card.architecture, card.scale, card.channels)
    return FRLGN(card.architecture, card.scale, card.channels)


def load_weights(path: Path) -> Model:
    card = read_card(path)
    with torch.random.fork_rng(devices=[]):  # Loading must not move the caller's random stream.
        network = build(card)
    try:
        network.load_state_dict(load_file(path))
    except RuntimeError as error:
        raise HsisrError(
            f"The tensors in {path} do not fit its description; copy it again."
        ) from error
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise HsisrError(f"{path} holds weights that are not finite; train them again.")
    return Model(card, network.eval().requires_grad_(False), digest(path), str(path))


def load_model(name: str | None, scale: int | None, weights: Path | None = None) -> Model:
    """The shipped weights, or a file's, which must agree with the name and scale if given."""
    model = load_weights(weights or shipped_weights(name or "cssfenet", scale or 4))
    card = model.card
    if scale not in (None, card.scale):
        raise UsageError(
            f"{weights} holds weights for scale {card.scale}, not {scale}; "
            f"give --scale {card.scale}, or other weights."
        )
    if name not in (None, card.model):
        raise UsageError(f"{weights} holds {card.model} weights, not {name}; leave out --model.")
    return model if weights else replace(model, name=card.model)


def weights_bytes(card: Card, network: Network) -> bytes:
    state = {
        name: tensor.cpu().half().contiguous() for name, tensor in network.state_dict().items()
    }
    return save(state, card.to_header())

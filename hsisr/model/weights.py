"""The tensors of a weights file: building a network for them, reading, converting and writing."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional

from hsisr.core.errors import HsisrError
from hsisr.model.card import Card, read_card, read_header
from hsisr.networks.blur_estimator import CONDITION_SIZE, FEATURES, OUTPUTS
from hsisr.networks.cssfenet import CSSFENet
from hsisr.networks.frlgn import FRLGN
from hsisr.networks.network import Network
from hsisr.networks.settings import CSSFENetSettings

OLD_CONDITION_SIZE = 5


@dataclass(frozen=True)
class WeightsFile:
    """What a network was loaded from."""

    path: Path
    sha256: str
    tensors: dict[str, Tensor]

    @staticmethod
    def digest(file: "WeightsFile | None", network: Network) -> str:
        """The file's hash if the network still holds its weights, or else that of its tensors."""
        if file and all(
            np.array_equal(parameter.float().numpy(force=True), file.tensors[name].numpy())
            for name, parameter in network.named_parameters()
        ):
            return file.sha256
        return hashlib.sha256(save(_stored(network))).hexdigest()


def build(card: Card) -> Network:
    """An untrained network of the kind that the card describes."""
    if isinstance(card.architecture, CSSFENetSettings):
        return CSSFENet(card.architecture, card.scales, card.channels).channels_last()
    return FRLGN(card.architecture, card.scales, card.channels).channels_last()


def from_version_1(tensors: dict[str, Tensor], scale: int) -> dict[str, Tensor]:
    """The tensors of version 1 weights, or of a checkpoint, under today's names and shapes.

    Version 1 has one tail, a shorter blur condition, and fewer features to estimate it from.
    What is new gets zero weights.
    """
    converted = {}
    for name, tensor in tensors.items():
        name = re.sub(r"^judge\.", "estimator.", name)
        name = re.sub(r"\btail\.", f"tails.{scale}.", name)
        name = name.replace("modulation.weight", f"modulations.{scale}")
        for prefix, added in (
            ("modulations", (0, 0, 0, CONDITION_SIZE - OLD_CONDITION_SIZE)),
            (f"estimator.tails.{scale}.0.weight", (0, FEATURES // 2)),
            (
                f"estimator.tails.{scale}.2.weight",
                (0, 0, 0, OUTPUTS - OLD_CONDITION_SIZE),
            ),
            (f"estimator.tails.{scale}.2.bias", (0, OUTPUTS - OLD_CONDITION_SIZE)),
        ):
            if tensor.ndim and name.startswith(prefix):
                tensor = functional.pad(tensor, added)
        converted[name] = tensor
    return converted


def read_weights(path: Path) -> tuple[Card, Network, WeightsFile]:
    card, content = read_card(path), path.read_bytes()
    with torch.random.fork_rng(devices=[]):  # Loading must not move the caller's random stream.
        network = build(card)
    try:
        tensors = load(content)
        if read_header(path, "weights")["format_version"] == "1":
            tensors = from_version_1(tensors, card.scales[0])
        network.load_state_dict(tensors)
    except (RuntimeError, IndexError) as error:
        raise HsisrError(
            f"The tensors in {path} do not fit its description; copy it again."
        ) from error
    loaded = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    if not all(tensor.sum().isfinite() for tensor in loaded.values()):
        raise HsisrError(f"{path} holds weights that are not finite; train them again.")
    return card, network, WeightsFile(path, hashlib.sha256(content).hexdigest(), loaded)


def _stored(network: Network) -> dict[str, Tensor]:
    return {name: x.cpu().half().contiguous() for name, x in network.state_dict().items()}


def weights_bytes(card: Card, network: Network) -> bytes:
    """The content of a weights file."""
    return save(_stored(network), card.to_header())

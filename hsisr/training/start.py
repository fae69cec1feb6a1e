"""The network that a run begins with."""

import math
import re
from dataclasses import replace
from pathlib import Path

import torch
from torch.nn import functional

from hsisr.core.errors import HsisrError, UsageError
from hsisr.model.card import Card, shipped_weights
from hsisr.model.weights import build, read_weights
from hsisr.networks.blur_estimator import DESCRIPTORS
from hsisr.networks.network import Network
from hsisr.training.recipe import Recipe

_OWN_SCALE = re.compile(r"(?<=tails\.)\d+|(?<=modulations\.)\d+")
"""The scale in the name of a tensor that serves only one."""


def starting_network(
    name: str, scale: int, recipe: Recipe, bands: set[int], weights: Path | None, seed: int
) -> tuple[Card, Network]:
    """A new network, or one with the given or the shipped weights, for the run's scales."""
    components = recipe.training.components
    if name == "frlgn" and not components and len(bands) > 1:
        raise HsisrError(
            f"FRLGN on raw bands takes one band count, and the data have {sorted(bands)}; "
            "train on one sensor's cubes, or use the default recipe."
        )
    if recipe.network.light != bool(components):
        raise UsageError("Set 'light' for a network on components, and unset it for raw bands.")
    scales, light = recipe.scales(scale), bool(components)
    card = Card(name, recipe.network, scales, not light, components or max(bands), resamples=light)
    torch.manual_seed(seed)
    network = build(card)
    if weights is None and recipe.training.start == "nothing":
        return card, network
    start, trained, _ = read_weights(weights or shipped_weights(name))
    card = replace(card, provenance=start.provenance)
    if replace(start, scales=scales if light else start.scales, resamples=light) != card:
        raise UsageError(
            "The starting weights are for another network than the recipe describes; "
            'give the same --model and --config, or set start = "nothing" under [training].'
        )
    given, state = trained.state_dict(), network.state_dict()
    for key, fresh in state.items():
        source = _OWN_SCALE.sub(lambda match: str(start.tail_for(int(match[0]))), key)
        tensor = given[source]
        if tensor.shape != fresh.shape:
            tensor = _resampled_tail(tensor, len(fresh), card.channels)
        # Converted weights have zeros on both sides of the descriptors, where no gradient arises.
        if (
            key.startswith("estimator.tails")
            and key.endswith("2.weight")
            and not tensor[DESCRIPTORS].any()
        ):
            tensor = tensor.clone()
            tensor[DESCRIPTORS] = fresh[DESCRIPTORS]
        state[key] = tensor
    network.load_state_dict(state)
    return card, network


def _resampled_tail(kernel: torch.Tensor, outputs: int, channels: int) -> torch.Tensor:
    """A light tail for another scale. It has a kernel for each position within a pixel."""
    old, new = (math.isqrt(count // channels) for count in (len(kernel), outputs))
    grid = kernel.flatten(1).unflatten(0, (-1, old, old)).permute(0, 3, 1, 2)
    grid = functional.interpolate(grid, (new, new), mode="bilinear", antialias=True)
    return grid.permute(0, 2, 3, 1).reshape(-1, *kernel.shape[1:])

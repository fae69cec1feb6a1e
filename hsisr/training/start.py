"""The network that a run begins with."""

from dataclasses import replace
from pathlib import Path

import torch
from torch.nn import functional

from hsisr.core.errors import HsisrError, UsageError
from hsisr.model.card import Card, shipped_weights
from hsisr.model.weights import Model, build, load_weights
from hsisr.training.recipe import Recipe


def starting_model(
    name: str, scale: int, recipe: Recipe, bands: set[int], weights: Path | None, seed: int
) -> Model:
    components = recipe.training.components
    if name == "frlgn" and not components and len(bands) > 1:
        raise HsisrError(
            f"FRLGN on raw bands takes one band count, and the data have {sorted(bands)}; "
            "train on one sensor's cubes, or use the default recipe."
        )
    if recipe.network.light != bool(components):
        raise UsageError("Set 'light' for a network on components, and unset it for raw bands.")
    card = Card(name, recipe.network, scale, not components, components or max(bands))
    torch.manual_seed(seed)
    network = build(card)
    if weights is None and recipe.training.start == "nothing":
        return Model(card, network)
    start = load_weights(weights or shipped_weights(name, scale))
    wanted = replace(card, provenance=start.card.provenance)
    if replace(start.card, scale=scale if card.architecture.light else start.card.scale) != wanted:
        raise UsageError(
            "The starting weights are for another network than the recipe describes; "
            'give the same --model and --config, or set start = "nothing" under [training].'
        )
    state = start.network.state_dict()
    if start.card.scale != scale:
        state["tail.weight"] = _rescaled_tail(state["tail.weight"], start.card, scale)
    network.load_state_dict(state)
    return Model(wanted, network)


def _rescaled_tail(kernel: torch.Tensor, card: Card, scale: int) -> torch.Tensor:
    """A light tail has one kernel for each position within a pixel; resample those positions."""
    old, new = (card.scale, scale) if card.model == "cssfenet" else (card.scale // 2, scale // 2)
    grid = kernel.flatten(1).unflatten(0, (-1, old, old)).permute(0, 3, 1, 2)
    grid = functional.interpolate(grid, (new, new), mode="bilinear" if new > old else "area")
    return grid.permute(0, 2, 3, 1).reshape(-1, *kernel.shape[1:])

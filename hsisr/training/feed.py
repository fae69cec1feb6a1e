"""Gives each step its batch. For a GPU, other processes prepare the batches ahead."""

import itertools
import os
import sys
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from hsisr.model.card import Card
from hsisr.model.module import Model
from hsisr.model.tensors import map_tensors
from hsisr.networks.network import Network
from hsisr.training.patches import PatchSampler
from hsisr.training.ranks import Ranks
from hsisr.training.step import PreparedBatch, prepare_batch

REPEAT_LAG = 19
"""A repeated batch comes back after so many new ones, when the momentum has forgotten it."""
MIRRORS = ((), (0,), (1,), (0, 1))
"""The axes along which it is then flipped, in turn."""


def batch_index(step: int, repeats: int) -> int:
    """Which batch a step takes. Every `repeats` steps begin with a new one."""
    newest, repeat = divmod(step, repeats)
    return (newest - repeat * REPEAT_LAG) % (newest + 1)


def worker_count(ranks: Ranks) -> int:
    """A rank's spare cores, if a GPU computes. Workers inherit the store, which needs a fork."""
    if ranks.device.type != "cuda" or sys.platform != "linux":
        return 0
    return max(len(os.sched_getaffinity(0)) // min(ranks.count, torch.cuda.device_count()) - 1, 0)


@dataclass(frozen=True)
class Batches(Dataset[PreparedBatch]):
    """The seed, the rank and its index fix a batch."""

    card: Card
    network: Network
    sampler: PatchSampler
    seed: int
    ranks: Ranks

    def __getitem__(self, index: int) -> PreparedBatch:
        scales = self.sampler.training.scales or self.card.scales
        model = Model(self.card, self.network, scales[index % len(scales)])
        rng = np.random.default_rng([self.seed, index, self.ranks.rank])
        return prepare_batch(model, self.sampler, rng)

    def from_step(self, first: int) -> Generator[PreparedBatch, None, None]:
        """The batch of each step from `first` on. A CUDA GPU holds those that will be repeated."""
        repeats, workers = self.sampler.training.repeats, worker_count(self.ranks)
        span, cuda = (repeats - 1) * REPEAT_LAG, self.ranks.device.type == "cuda"
        # An Apple GPU lacks operators of the model, so it gets only the network's own input.
        device = self.ranks.device if cuda else torch.device("cpu")
        indices = range(max(first // repeats - span, 0), sys.maxsize)
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=indices,
            num_workers=workers,
            pin_memory=cuda and workers > 0,
            multiprocessing_context="fork" if workers else None,
        )
        made = zip(indices, loader, strict=False)
        held: dict[int, PreparedBatch] = {}
        for step in itertools.count(first):
            while (wanted := batch_index(step, repeats)) not in held:
                index, batch = next(made)
                held.pop(index - span - 1, None)
                held[index] = map_tensors(lambda x: x.to(device, non_blocking=True), batch)
            axes = MIRRORS[step % repeats % len(MIRRORS)]
            yield held[wanted].mirrored(axes) if axes else held[wanted]

import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from hsisr.core.progress import silent
from hsisr.model.module import Model
from hsisr.model.tensors import map_tensors
from hsisr.training import feed
from hsisr.training.patches import PatchSampler
from hsisr.training.preparation import fill_store
from hsisr.training.ranks import Ranks
from hsisr.training.recipe import named_recipe
from hsisr.training.split import Region
from hsisr.training.start import starting_network
from hsisr.training.step import batch_loss, prepare_batch
from hsisr.training.store import ChipStore
from tests.support import scene


@pytest.fixture
def batches():
    np.save("a.npy", scene(64, 64))
    recipe = named_recipe("default", "cssfenet")
    training = replace(recipe.training, patch=8, batch=2, repeats=3, blur_scenes=1)
    with closing(ChipStore()) as store:
        fill_store(store, [Region(Path("a.npy"))], 2, training, silent)
        card, network = starting_network("cssfenet", 2, recipe, {8}, None, 0)
        alone = Ranks(0, 1, torch.device("cpu"))
        yield feed.Batches(card, network, PatchSampler(store, training), 0, alone)


def tensors(nested):
    found = []
    map_tensors(lambda x: found.append(x) or x, nested)
    return found


def steps(batches, first, count):
    with closing(batches.from_step(first)) as made:
        return tensors(tuple(islice(made, count)))


@pytest.mark.parametrize("repeats", [1, 2, 8])
def test_each_batch_serves_as_many_steps_as_asked(repeats):
    uses = Counter(feed.batch_index(step, repeats) for step in range(1000 * repeats))
    assert {uses[index] for index in range(200, 800)} == {repeats}


def test_a_resumed_run_gets_the_same_repeated_batches(batches):
    whole, resumed = steps(batches, 0, 140), steps(batches, 131, 9)
    torch.testing.assert_close(whole[-len(resumed) :], resumed, rtol=0, atol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_workers_make_the_same_batches(batches, monkeypatch):
    alone = steps(batches, 0, 12)
    monkeypatch.setattr(feed, "worker_count", lambda ranks: 2)
    torch.testing.assert_close(steps(batches, 0, 12), alone, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("axes", feed.MIRRORS[1:])
def test_a_mirrored_batch_is_the_batch_of_the_mirrored_patches(batches, axes, monkeypatch):
    model, sampler = Model(batches.card, batches.network, 2), batches.sampler
    mirrored = batches[1].mirrored(axes)
    monkeypatch.setattr(sampler, "batch", lambda scale, rng: mirrored.batch)
    fresh = replace(prepare_batch(model, sampler, np.random.default_rng(0)), scenes=mirrored.scenes)
    losses = [batch_loss(model, b, sampler.training, torch.float).item() for b in (mirrored, fresh)]
    assert losses[0] == pytest.approx(losses[1], abs=2e-3)

from contextlib import closing
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
import torch

from hsisr.core.progress import silent
from hsisr.sensor.resample import Blur, reduce
from hsisr.training import patches
from hsisr.training.preparation import fill_store
from hsisr.training.recipe import TrainingSettings
from hsisr.training.split import Region
from hsisr.training.store import ChipStore
from hsisr.training.variation import scene_directions
from tests.support import scene, slanted_border


def first_batch(values, **settings):
    np.save("a.npy", values)
    training = replace(TrainingSettings(patch=8), **settings)
    with closing(ChipStore()) as store:
        fill_store(store, [Region(Path("a.npy"))], 4, bool(training.components), silent)
        return patches.PatchSampler(store, training, 4, torch.device("cpu")).batch(
            np.random.default_rng(0)
        )


@pytest.mark.parametrize("blur", ["bicubic", "gaussian:0.2"])
@pytest.mark.parametrize("components", [0, 4])
def test_patches_are_degraded_by_the_operator_that_evaluation_uses(blur, components):
    batch = first_batch(scene(50, 40), blur=blur, components=components)
    truth, coarse = (images[0].permute(1, 2, 0).numpy() for images in (batch.truth, batch.coarse))
    np.testing.assert_allclose(reduce(truth, 4, Blur.parse(blur)), coarse, atol=1e-4)


@pytest.mark.parametrize("blur", ["none", "box"])
@pytest.mark.parametrize("share", ["softened", "softened_unfiltered"])
def test_each_share_softens_only_its_own_patches(share, blur):
    photograph = np.random.default_rng(0).integers(0, 256, (32, 32, 3), "uint8")
    truth = first_batch(photograph, blur=blur, **{share: 1}).truth[:, 0]
    correlation = (truth[:, 1:] * truth[:, :-1]).mean() / truth.square().mean()
    assert (correlation > 0.2) == ((blur == "none") == (share == "softened_unfiltered"))


def test_gaps_are_marked_and_their_values_never_seen():
    values = scene(32, 32, 5, "int16")
    values[slanted_border(32, 32)] = -9999
    batch = first_batch(values, blur="box", components=0)
    assert (batch.valid.sum((1, 2, 3)) == (~slanted_border(32, 32)).sum()).all()
    assert batch.truth.min() >= 0


@pytest.mark.parametrize(
    "values", [scene(50, 40, 3, "uint8", peak=250), scene(50, 40, 9, "uint16")]
)
def test_imagery_kept_on_the_device_gives_the_same_batch(values, monkeypatch):
    from_disk = first_batch(values)
    monkeypatch.setattr(patches, "spare_bytes", lambda device: 10**9)
    torch.testing.assert_close(astuple(first_batch(values)), astuple(from_disk))


def test_a_varied_scenes_components_are_uncorrelated_but_not_always_ordered():
    torch.manual_seed(0)
    pixels = torch.randn(64, 8, 500) * 0.7 ** torch.arange(8.0)[:, None]
    covariance = pixels @ pixels.mT
    directions = scene_directions(covariance, 4, np.random.default_rng(0))
    own = directions.mT @ covariance @ directions
    variance = own.diagonal(dim1=1, dim2=2)
    correlation = own / (variance[:, None] * variance[..., None]).sqrt()
    assert (correlation - torch.eye(4)).abs().max() < 0.05
    assert 0.5 < (variance.diff() < 0).all(1).float().mean() < 1

from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from hsisr.core.progress import silent
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce
from hsisr.training import acquisition, patches
from hsisr.training.preparation import fill_store
from hsisr.training.recipe import TrainingSettings
from hsisr.training.split import Region
from hsisr.training.store import ChipStore
from tests.support import scene, slanted_border


def first_batch(values, **settings):
    np.save("a.npy", values)
    training = replace(TrainingSettings(patch=8), **settings)
    with closing(ChipStore()) as store:
        fill_store(store, [Region(Path("a.npy"))], 4, training, silent)
        return patches.PatchSampler(store, training).batch(4, np.random.default_rng(0))


@pytest.mark.parametrize("blur", ["bicubic", "gaussian:0.2,0.4"])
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


def test_gaussian_blurs_cover_the_whole_range_on_each_axis():
    rng = np.random.default_rng(0)
    blurs = [acquisition.draw_blur(rng) for _ in range(3000)]
    mtfs = np.array([[axis.mtf for axis in blur.axes] for blur in blurs if blur.kind == "gaussian"])
    for axis in mtfs.T:
        assert np.histogram(axis, 12, (0.1, 0.7))[0].min() > 10
    assert (abs(mtfs[:, 0] - mtfs[:, 1]) > 0.05).mean() > 0.15


@pytest.mark.parametrize("seed", range(4))
def test_geocorrection_leaves_the_ground_where_it_is(seed):
    truth, blur = torch.from_numpy(scene(96, 96, 3)).permute(2, 0, 1), Blur("gaussian")
    plain = acquisition.reduced(truth, 4, blur)
    moved = acquisition.geocorrected(truth, 4, blur, np.random.default_rng(seed))
    assert 0 < (moved - plain).std() < 0.6 * plain.diff().std()


def test_drawn_charts_take_their_share_of_the_patches():
    noise = np.random.default_rng(0).random((64, 64, 5))
    truth = first_batch(noise, blur="box", drawn=0.5, batch=100).truth[:, 0]
    roughness = truth.diff().abs().mean((1, 2)) / truth.std((1, 2))
    assert 0.35 < (roughness > 0.8).float().mean() < 0.65

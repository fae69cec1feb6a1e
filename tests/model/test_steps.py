"""What single steps of the model are for, on scenes where any trained weights show it."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

import hsisr
from hsisr.model.filters import high_pass
from hsisr.sensor.blur import Blur
from hsisr.sensor.resample import reduce
from tests.support import MODELS, close


def spectra(count, bands, seed=0):
    """Smooth, and far from parallel."""
    curves = gaussian_filter(np.random.default_rng(seed).normal(size=(count, bands)), (0, 2))
    return 2000 + 500 * curves / curves.std(1, keepdims=True)


def texture(rows, columns, count, sigma):
    fields = np.random.default_rng(1).normal(size=(rows, columns, count))
    fields = gaussian_filter(fields, (sigma, sigma, 0))
    return fields / fields.std((0, 1))


def added(coarse, model):
    """What the model adds to the bicubic enlargement."""
    ours, plain = (hsisr.upscale(coarse.astype("f4"), 4, model=m) for m in (model, "bicubic"))
    return ours - plain


def test_a_faint_spectral_difference_under_strong_shading_gets_a_channel_of_its_own():
    materials, (shading, tint) = spectra(4, 12), texture(32, 128, 2, 1).transpose(2, 0, 1)
    parts = materials.repeat(32, 0)
    values = parts * (1 + 0.2 * shading[..., None]) + 0.02 * tint[..., None] * (parts[::-1] - parts)
    model, stored = hsisr.load_model(), torch.tensor(values[None], dtype=torch.float)
    with torch.no_grad():
        statistics = model.statistics(stored.movedim(3, 1), "gaussian")
    coarse = model.prepare(stored, None, statistics)
    given, passed = model.network_input(coarse), high_pass(coarse.components)
    images = given.images.movedim(1, 3)

    def shading_in_later_channels(channels):
        """The share of their variance that follows the first, in the middle of each material."""
        middles = channels[0].unflatten(1, (4, 32))[:, :, 12:20].movedim(1, 0).flatten(1, 2)
        products = middles.mT @ middles
        following = products[:, 0, 1:].square().sum(1) / products[:, 0, 0]
        return (following / products.diagonal(dim1=1, dim2=2)[:, 1:].sum(1)).mean()

    assert shading_in_later_channels(images) < 0.2 < 0.8 < shading_in_later_channels(passed)
    close((images[..., None, :] @ given.back)[..., 0, :], passed)


@pytest.mark.parametrize("model", MODELS)
def test_the_noise_of_calm_water_is_not_sharpened(model):
    coarse = np.full((40, 80, 40), 500.0)
    coarse[:, :40] = 2000 + 0.2 * texture(40, 40, 4, 1) @ (spectra(4, 40) - 2000)
    coarse += np.random.default_rng(2).normal(0, 20, coarse.shape)
    ratio = added(coarse, model)[:, 240:].std() / 20
    assert ratio < 0.03


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("bands", [20, 40])
def test_a_rare_material_is_sharpened_along_its_own_spectrum(model, bands):
    *common, rare = spectra(7, bands) - 2000
    rare -= rare @ np.linalg.pinv(common) @ common
    truth = 2000 + 0.3 * texture(192, 192, 6, 3) @ common
    truth[72:120, 72:120] = 2000
    truth[90:101, 91:102] += rare
    detail = added(reduce(truth, 4, Blur("gaussian")), model)[86:105, 87:106]
    along = np.square(detail @ rare).sum() / (rare @ rare) / np.square(detail).sum()
    assert along > 0.8

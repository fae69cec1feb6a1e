"""Each loss against a value worked out by hand."""

import math

import pytest
import torch

from hsisr.networks.blur_estimator import OUTPUTS, blur_condition
from hsisr.sensor.blur import Blur
from hsisr.training import losses
from hsisr.training.losses import Prediction
from hsisr.training.patches import Batch
from hsisr.training.recipe import named_recipe

IMAGES = torch.tensor([[[[0.0, 1], [2, 3]], [[4, 5], [6, 7]]]])
# Two orthogonal rows of lengths 6 and 8, over four voxels, with a mean square of 12.5.
DIVERSITY = -(6 + 8) / math.sqrt(4 * 12.5)
FEATURES = torch.tensor([[3.0, 3, 3, 3], [4, -4, 4, -4]]).view(1, 2, 1, 2, 2)
VALID = torch.ones(1, 1, 2, 2)


def test_mae_counts_only_valid_pixels():
    assert losses.mean_absolute_error(-IMAGES, VALID) == 3.5
    assert losses.mean_absolute_error(IMAGES, torch.tensor([[[[1.0, 1], [0, 0]]]])) == 2.5


def test_feature_diversity_is_minus_the_sum_of_the_singular_values():
    assert losses.feature_diversity(FEATURES) == pytest.approx(DIVERSITY)
    assert losses.feature_diversity(1000 * FEATURES) == pytest.approx(DIVERSITY)
    # Features that only repeat each other have the same energy, and one singular value of 10.
    alike = torch.tensor([[3.0] * 4, [4.0] * 4]).view(1, 2, 1, 2, 2)
    assert losses.feature_diversity(alike) == pytest.approx(-10 / math.sqrt(4 * 12.5), abs=0.01)


def test_the_gradient_loss_adds_the_steps_along_bands_rows_and_columns():
    assert losses.spatial_spectral_gradient(IMAGES) == 4 + 2 + 1


def test_relative_error_weighs_flat_and_busy_patches_alike():
    error = torch.tensor([0.5, 30]).view(2, 1, 1, 1)
    bicubic = torch.tensor([1.0, 100]).view(2, 1, 1, 1)
    assert losses.relative_errors(error, bicubic, 1).tolist() == pytest.approx([0.5, 0.3])


def test_the_blur_estimator_pays_for_the_kind_and_for_a_gaussians_mtf():
    gaussian = blur_condition(Blur("gaussian", 0.45))[None]
    assert losses.blur_loss(0 * gaussian, gaussian) == pytest.approx(
        math.log(4) + losses.MTF_WEIGHT
    )
    assert losses.blur_loss(gaussian, 0 * gaussian) == 0


@pytest.mark.parametrize(
    ("model", "expected"), [("cssfenet", 3.5 + 1e-3 * DIVERSITY + 7e-5), ("frlgn", 3.5)]
)
def test_the_paper_recipes_use_the_published_losses(model, expected):
    batch = Batch(1, None, 0 * IMAGES, VALID, None, None, None)
    loss = losses.total_loss(
        Prediction(IMAGES, FEATURES, None), batch, named_recipe("paper", model).training
    )
    assert loss == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("mistaken", "least", "most"), [(0, 0.95, 1.0), (30, 0.3, 0.6)])
def test_the_safe_share_falls_until_a_mistaken_blur_does_no_harm(mistaken, least, most):
    """Where the blur is mistaken, 0.3 of the detail would be best, and 0.6 is as good as none."""
    plain, valid = torch.ones(100, 2, 1, 1), torch.ones(100, 1, 1, 1)
    detail = torch.zeros_like(plain)
    detail[:, 0], detail[:mistaken, 0] = -1, -1 / 0.3
    shares = torch.linspace(0, 1, 101)
    totals = [
        losses.share_loss(torch.full((100, OUTPUTS), share - 1), plain + detail, plain, valid).sum()
        for share in shares
    ]
    assert least <= shares[torch.stack(totals).argmin()] <= most

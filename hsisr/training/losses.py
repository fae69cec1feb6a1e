"""The losses. Equation numbers are the CSSFENet paper's; images are (N, bands, H, W)."""

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.networks.blur_estimator import GAUSSIAN
from hsisr.networks.network import Prediction, bicubic
from hsisr.training.patches import Batch
from hsisr.training.recipe import TrainingSettings

JUDGE_WEIGHT = 0.1


def mean_absolute_error(error: Tensor, valid: Tensor) -> Tensor:
    return (error.abs().mean(1, keepdim=True) * valid).sum() / valid.sum().clamp_min(1)


def feature_diversity(features: Tensor) -> Tensor:
    """L_FD (equation 27): minus the sum of the singular values of the C x (bands H W) features.

    The paper gives no normalisation, and without one the loss falls forever as the features grow.
    So the features are brought to a mean square of one, and the values divided by the root of the
    voxel count. The loss then lies between -C and -sqrt(C), and starts at the paper's size.
    """
    matrix = features.flatten(2).float()
    gram = matrix @ matrix.mT
    gram = gram / gram.diagonal(dim1=1, dim2=2).mean(1).clamp_min(1e-12)[:, None, None]
    return -torch.linalg.eigvalsh(gram).clamp_min(1e-6).sqrt().sum(-1).mean()


def spatial_spectral_gradient(images: Tensor) -> Tensor:
    """L_SSG (equation 28): the mean absolute step along the bands, the rows and the columns."""
    steps = [images.diff(dim=axis).abs().mean() for axis in (1, 2, 3) if images.shape[axis] > 1]
    return torch.stack(steps).sum()


def relative_error(error: Tensor, interpolation_error: Tensor, valid: Tensor) -> Tensor:
    """Each patch's RMS error over bicubic's, so that flat and busy patches count alike."""

    def rms(x: Tensor) -> Tensor:
        return (x.square() * valid).mean((1, 2, 3)).add(1e-8).sqrt()

    # Patches have unit contrast; the floor keeps a perfectly smooth one from dominating.
    return (rms(error) / rms(interpolation_error).clamp_min(0.1)).mean()


def blur_loss(verdict: Tensor, blur: Tensor) -> Tensor:
    """The cross-entropy of the kind of blur, and the squared error of a Gaussian's MTF."""
    mtf_error = blur[:, GAUSSIAN] * (verdict[:, -1] - blur[:, -1]).square()
    return functional.cross_entropy(verdict[:, :-1], blur[:, :-1]) + mtf_error.mean()


def total_loss(prediction: Prediction, batch: Batch, training: TrainingSettings) -> Tensor:
    """Equation 29, and the judge's loss where there is one."""
    result, features, verdict = prediction
    error = result - batch.truth
    if training.loss == "mae":
        loss = mean_absolute_error(error, batch.valid)
    else:
        scale = result.shape[-1] // batch.coarse.shape[-1]
        loss = relative_error(error, bicubic(batch.coarse, scale) - batch.truth, batch.valid)
    if training.fd_weight:
        loss = loss + training.fd_weight * feature_diversity(features)
    if training.ssg_weight:
        loss = loss + training.ssg_weight * spatial_spectral_gradient(result)
    if verdict is not None:
        loss = loss + JUDGE_WEIGHT * blur_loss(verdict, batch.blur)
    return loss

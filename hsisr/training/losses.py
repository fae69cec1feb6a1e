"""The losses. Equation numbers are the CSSFENet paper's; images are (N, bands, H, W)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.networks.blur_estimator import GAUSSIAN, KINDS, MTFS, SAFE_SHARE
from hsisr.sensor.resample import enlargement
from hsisr.training.patches import Batch
from hsisr.training.recipe import TrainingSettings

BLUR_WEIGHT = 0.1
MTF_WEIGHT = 0.3
HARM_WEIGHT = 4.0
"""For the share of the detail, a decibel below bicubic counts this much more than one above."""


class Prediction(NamedTuple):
    result: Tensor
    features: Tensor
    logits: Tensor | None
    """The blur estimator's, if the network has one."""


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


def relative_errors(error: Tensor, interpolation_error: Tensor, valid: Tensor) -> Tensor:
    """(N,): each patch's RMS error over bicubic's, so that flat and busy patches count alike."""

    def rms(x: Tensor) -> Tensor:
        masked = x * valid
        return (masked * masked).mean((1, 2, 3)).add(1e-8).sqrt()

    # Patches have unit contrast; the floor keeps a perfectly smooth one from dominating.
    return rms(error) / rms(interpolation_error).clamp_min(0.1)


def blur_loss(logits: Tensor, blur: Tensor) -> Tensor:
    """The cross-entropy of the kind of blur, and the squared error of a Gaussian's MTFs."""
    mtf_error = blur[:, GAUSSIAN] * (logits[:, MTFS] - blur[:, MTFS]).square().sum(1)
    return (
        functional.cross_entropy(logits[:, KINDS], blur[:, KINDS]) + MTF_WEIGHT * mtf_error.mean()
    )


def _decibels(ratios: Tensor) -> Tensor:
    """Proportional to the loss in dB against bicubic. The offset keeps an exact result finite."""
    return ((ratios + 0.05) / 1.05).log()


def share_loss(logits: Tensor, error: Tensor, plain: Tensor, valid: Tensor) -> Tensor:
    """(N,): the loss if only the estimator's share of the detail is added to bicubic."""
    share = 1 + logits[:, SAFE_SHARE, None, None, None]
    losses = _decibels(relative_errors(plain.lerp(error.detach(), share), plain, valid))
    return losses + HARM_WEIGHT * losses.relu()


def total_loss(prediction: Prediction, batch: Batch, training: TrainingSettings) -> Tensor:
    """Equation 29, and the blur estimator's loss where there is one."""
    result, features, logits = prediction
    error = result - batch.truth
    if training.loss == "mae":
        loss = mean_absolute_error(error, batch.valid)
    else:
        cubic = torch.from_numpy(enlargement(batch.coarse.shape[-1], batch.scale)).to(result)
        plain = cubic @ batch.coarse @ cubic.T - batch.truth
        ratios = relative_errors(error, plain, batch.valid)
        loss = (_decibels(ratios) if training.loss == "decibel" else ratios).mean()
        if logits is not None and training.blur == "mix":
            untold = (batch.blur * batch.told).any(1).logical_not()
            loss = loss + (share_loss(logits, error, plain, batch.valid) * untold).mean()
    if training.fd_weight:
        loss = loss + training.fd_weight * feature_diversity(features)
    if training.ssg_weight:
        loss = loss + training.ssg_weight * spatial_spectral_gradient(result)
    if logits is not None:
        loss = loss + BLUR_WEIGHT * blur_loss(logits, batch.blur)
    return loss

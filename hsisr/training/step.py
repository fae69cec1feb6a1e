"""One batch through the whole model, to its loss."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from hsisr.core.metadata import Metadata
from hsisr.core.window import Window
from hsisr.model.calibration import blur_logits, network_view
from hsisr.model.module import Model
from hsisr.model.sample import take_sample
from hsisr.model.statistics import SceneStatistics
from hsisr.training.losses import BLUR_WEIGHT, Prediction, blur_loss, total_loss
from hsisr.training.patches import Batch
from hsisr.training.recipe import TrainingSettings


def _statistics(model: Model, batch: Batch, precision: torch.dtype) -> SceneStatistics:
    """The statistics of the scenes that the patches stand for."""
    sample = torch.stack([batch.coarse, batch.context], 1).movedim(2, 4).contiguous()
    statistics = model.measure(sample, Metadata())
    if model.card.raw:
        # As in the papers, values are over their scene's peak, and each patch pools its own gates.
        return replace(statistics, peak=torch.ones_like(statistics.peak))
    # Bands that are made of components have no zero of their own.
    floor, positive = torch.full_like(statistics.floor, -math.inf), statistics.positive & False
    statistics = replace(statistics, floor=floor, positive=positive)
    statistics = model.calibrate(statistics, sample[:, :1], batch.blur * batch.told, precision)
    return replace(statistics, basis=statistics.basis.first(model.card.channels))


def batch_loss(
    model: Model, batch: Batch, training: TrainingSettings, precision: torch.dtype
) -> Tensor:
    """The loss of a model, which must be of the batch's scale."""
    statistics, features = _statistics(model, batch, precision), []
    with (
        model.network.deep_features.register_forward_hook(lambda _, x, y: features.append(y)),
        torch.autocast(batch.coarse.device.type, precision, precision != torch.float),
    ):
        result = model(batch.coarse, statistics)
    logits = None if statistics.logits is None else statistics.logits.to(result.device)
    return total_loss(Prediction(result, features[0].to(result.device), logits), batch, training)


def estimator_loss(model: Model, batch: Batch, precision: torch.dtype) -> Tensor:
    """The blur estimator's loss on a batch of whole scenes, which the network itself never sees."""
    assert model.network.estimator
    stored = batch.coarse.movedim(1, 3)
    bounds = Window(0, 0, *stored.shape[1:3])
    sample = take_sample(lambda window: stored[:, *window.slices], bounds).values.contiguous()
    statistics = model.measure(sample, Metadata())
    patches = network_view(statistics, sample, model.network, model.network_input)
    logits = blur_logits(patches, model.network.estimator, model.tail, precision)
    return BLUR_WEIGHT * blur_loss(logits.to(batch.blur), batch.blur)

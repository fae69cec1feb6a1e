"""One batch through the whole model, to its loss.

The model's steps before the network have no weights. `prepare_batch` takes them, on any process,
and `batch_loss` takes the rest.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hsisr.core.metadata import Metadata
from hsisr.core.window import Window
from hsisr.model.calibration import Patches, blur_logits, calibrate, network_view, view_of
from hsisr.model.coarse import Coarse
from hsisr.model.components import NetworkInput
from hsisr.model.module import Model
from hsisr.model.sample import take_sample
from hsisr.model.tensors import map_tensors
from hsisr.training.losses import BLUR_WEIGHT, Prediction, blur_loss, total_loss
from hsisr.training.patches import Batch, PatchSampler
from hsisr.training.recipe import TrainingSettings


@dataclass(frozen=True)
class PreparedBatch:
    batch: Batch
    coarse: Coarse
    given: NetworkInput
    patches: Patches | None = None
    """What a light network estimates the blur and pools its gates from."""
    scenes: tuple[Patches, Tensor] | None = None
    """Whole scenes for the blur estimator alone, and their true blurs."""

    def pin_memory(self) -> "PreparedBatch":
        """A copy that a GPU can fetch while it computes. torch's `DataLoader` calls this."""
        return map_tensors(Tensor.pin_memory, self)

    def mirrored(self, axes: tuple[int, ...]) -> "PreparedBatch":
        """Flipped along the rows (0), the columns (1) or both, which changes no statistic."""

        def flipped[Nested](nested: Nested, rows: int) -> Nested:
            flip = [rows + axis for axis in axes]
            return map_tensors(lambda x: x.flip(flip) if x.ndim > 2 else x, nested)

        coarse, (images, *by_pixel) = self.coarse, self.given
        return PreparedBatch(
            flipped(self.batch, 2),
            replace(flipped(coarse, 1), statistics=coarse.statistics),
            NetworkInput(flipped(images, 2), *flipped(tuple(by_pixel), 1)),
            *flipped((self.patches, self.scenes), 2),
        )


def prepare_batch(model: Model, sampler: PatchSampler, rng: np.random.Generator) -> PreparedBatch:
    """Draw a batch at the model's scale, and take it as far as the network's input."""
    batch = sampler.batch(model.scale, rng)
    sample = torch.stack([batch.coarse, batch.context], 1).movedim(2, 4).contiguous()
    statistics, stored = model.measure(sample, Metadata()), sample[:, 0].contiguous()
    if model.card.raw:
        # As in the papers, values are over their scene's peak, and each patch pools its own gates.
        statistics = replace(statistics, peak=torch.ones_like(statistics.peak))
        coarse = model.prepare(stored, None, statistics)
        return PreparedBatch(batch, coarse, model.network_input(coarse))
    # Bands that are made of components have no zero of their own.
    floor, positive = torch.full_like(statistics.floor, -math.inf), statistics.positive & False
    both = model.prepare(stored, None, replace(statistics, floor=floor, positive=positive))
    coarse = both.first(model.card.channels)
    given = model.network_input(coarse)
    patches = view_of(both, given, statistics.structure[:, :1])
    scenes = (
        _scenes(model, sampler.scenes(model.scale, rng)) if sampler.training.blur_scenes else None
    )
    return PreparedBatch(batch, coarse, given, patches, scenes)


def _scenes(model: Model, batch: Batch) -> tuple[Patches, Tensor]:
    stored = batch.coarse.movedim(1, 3)
    bounds = Window(0, 0, *stored.shape[1:3])
    sample = take_sample(lambda window: stored[:, *window.slices], bounds).values.contiguous()
    statistics = model.measure(sample, Metadata())
    return network_view(statistics, sample, model.network, model.network_input), batch.blur


def batch_loss(
    model: Model, prepared: PreparedBatch, training: TrainingSettings, precision: torch.dtype
) -> Tensor:
    """The loss of a model, which must be of the batch's scale."""
    batch, coarse, network, features = prepared.batch, prepared.coarse, model.network, []
    if prepared.patches:
        named = batch.blur * batch.told
        statistics = calibrate(
            coarse.statistics, prepared.patches, network, model.tail, precision, named
        )
        coarse = replace(coarse, statistics=statistics)
    with network.deep_features.register_forward_hook(lambda _, x, y: features.append(y)):
        detail = model.detail(coarse, prepared.given, coarse.bounds, precision)
    result, logits = model.whole_result(coarse, detail), coarse.statistics.logits
    prediction = Prediction(result, features[0], logits)
    loss = total_loss(map_tensors(lambda x: x.to(result.device), prediction), batch, training)
    if prepared.scenes and network.estimator:
        patches, blur = map_tensors(lambda x: x.to(model.device), prepared.scenes)
        logits = blur_logits(patches, network.estimator, model.tail, precision)
        loss = loss + BLUR_WEIGHT * blur_loss(logits, blur).to(loss.device)
    return loss

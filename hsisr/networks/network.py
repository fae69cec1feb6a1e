"""What the trainer and the tiler may assume of a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from hsisr.networks.blur_estimator import BlurEstimator, BlurModulation, condition_from_logits
from hsisr.sensor.resample import enlargement


def bicubic(images: Tensor, scale: int) -> Tensor:
    """Enlarge (..., rows, columns) in float32."""
    down, across = (
        torch.from_numpy(enlargement(side, scale)).to(images.device) for side in images.shape[-2:]
    )
    with torch.autocast(images.device.type, enabled=False):
        return down @ images.float() @ across.T


class Prediction(NamedTuple):
    result: Tensor
    features: Tensor
    verdict: Tensor | None


class Network(nn.Module, ABC):
    """Maps (N, bands, H, W) to (N, bands, H * scale, W * scale).

    A *light* network has a short head and tail, and no biases: doubling the input doubles the
    output, so the dark and the bright parts of a scene are treated alike. It also adapts to the
    blur, which the papers' networks take to be bicubic.
    """

    memory_format: ClassVar[torch.memory_format]
    scale: int
    head: nn.Module
    tail: nn.Conv2d | nn.Conv3d
    judge: BlurEstimator | None
    modulation: BlurModulation | None

    @property
    @abstractmethod
    def halo(self) -> int:
        """The radius of the receptive field in coarse pixels, given the condition and gates."""

    @abstractmethod
    def footprint(self, bands: int) -> int:
        """About how many values it holds at once for each coarse pixel."""

    @abstractmethod
    def features(self, images: Tensor, condition: Tensor, gates: Sequence[Tensor] = ()) -> Tensor:
        """The deep features. Given `gates`, they depend only on pixels within the halo."""

    @abstractmethod
    def reconstruct(self, features: Tensor) -> Tensor:
        """The detail that bicubic interpolation lacks."""

    def gates(self, patches: Tensor, condition: Tensor) -> list[Tensor]:
        """Whatever the network pools over a whole scene, estimated from patches of it."""
        return []

    def freeze(self) -> None:
        """Work out in advance what depends only on the weights, which must then not change."""

    def modulated(self, features: Tensor, condition: Tensor, place: int) -> Tensor:
        if self.modulation is None:
            return features
        factors = self.modulation(condition)[place].to(features.dtype)
        return features * factors.view(*factors.shape, *[1] * (features.ndim - 2))

    def placed(self, device: torch.device, dtype: torch.dtype) -> "Network":
        """Moved in place, with the channels last, which is the layout that fast kernels want."""
        formats = {4: torch.channels_last, 5: torch.channels_last_3d}
        for parameter in self.to(device, dtype).parameters():
            layout = formats.get(parameter.ndim, torch.contiguous_format)
            parameter.data = parameter.data.to(memory_format=layout)
        return self

    def forward(self, images: Tensor, condition: Tensor, skip: Tensor) -> Prediction:
        """The detail, added to the bicubic enlargement of `skip`. Zeros name no blur.

        In the papers `skip` is `images`; on components it is the images before their high pass.
        """
        verdict = None
        if self.judge is not None:
            verdict = self.judge(images)
            condition = torch.where(
                condition.any(1, keepdim=True), condition, condition_from_logits(verdict.detach())
            )
        features = self.features(images, condition)
        result = self.reconstruct(features).float() + bicubic(skip, self.scale)
        return Prediction(result, features, verdict)

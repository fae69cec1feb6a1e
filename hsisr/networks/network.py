"""What the model may assume of a network."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from hsisr.core.window import Window
from hsisr.networks.blur_estimator import CONDITION_SIZE, BlurEstimator

Factors = Tensor | None
"""(places, N, width): what the blur condition multiplies the feature channels by, if anything."""


def modulated(features: Tensor, factors: Factors, place: int) -> Tensor:
    """(N, width, ...) times the factors of one place in the network."""
    if factors is None:
        return features
    here = factors[place].to(features.dtype)
    return features * here.view(*here.shape, *[1] * (features.ndim - 2))


def in_place_of(features: Tensor, part: Window, whole: Window) -> Tensor:
    """The features of a part of an image, with zeros for the rest."""
    if part == whole:
        return features
    right, bottom = whole.columns - part.columns, whole.rows - part.rows
    return functional.pad(features, (part.column, right - part.column, part.row, bottom - part.row))


class Network(nn.Module, ABC):
    """Maps (N, channels, H, W) to the detail that its bicubic enlargement lacks.

    It computes in the precision of its input; the weights stay in float32. A *light* network has
    a short head, a short tail for each of its scales, and no biases: doubling the input doubles
    the output, so the dark and the bright parts of a scene are treated alike. It also adapts to
    the blur, which the papers' networks take to be bicubic.
    """

    head: nn.Module

    def __init__(
        self, scales: Sequence[int], channels: int, modulation: tuple[int, int] | None
    ) -> None:
        """`modulation` is the number of places and of channels that the blur condition scales."""
        super().__init__()
        self.tails, self.modulations = nn.ModuleDict(), nn.ParameterDict()
        self.estimator = BlurEstimator(channels, scales) if modulation else None
        self.deep_features = nn.Identity()
        """The features pass through this, so that a loss can hook them."""
        if modulation:
            places, width = modulation
            for scale in scales:
                table = torch.zeros(places, CONDITION_SIZE, width)
                self.modulations[str(scale)] = nn.Parameter(table)

    def add_tail(self, scale: int, tail: nn.Module) -> None:
        """Add a scale's last layer. It starts at zero, so an untrained network adds nothing."""
        for parameter in tail.parameters():
            nn.init.zeros_(parameter)
        self.tails[str(scale)] = tail

    @property
    @abstractmethod
    def halo(self) -> int:
        """The radius of the receptive field in coarse pixels, given the condition and gates."""

    @abstractmethod
    def footprint(self, bands: int, scale: int) -> int:
        """About how many values it holds at once for each coarse pixel."""

    @abstractmethod
    def features(
        self,
        images: Tensor,
        factors: Factors,
        gates: Sequence[Tensor] = (),
        wanted: Window | None = None,
    ) -> Tensor:
        """The deep features. Given `gates`, they depend only on pixels within the halo.

        They need be right only as far as a light tail reads them for the detail in `wanted`.
        """

    @abstractmethod
    def reconstruct(self, features: Tensor, scale: int) -> Tensor:
        """The detail, from the deep features."""

    def gates(self, patches: Tensor, factors: Factors) -> list[Tensor]:
        """Whatever the network pools over an image, for each patch.

        A gradient reaches only the layers that compute the gates, not the trunk before them.
        """
        return []

    def gate_parameters(self) -> Iterator[nn.Parameter]:
        """The weights that serve only to compute the gates."""
        return iter(())

    def factors(self, condition: Tensor | None, scale: int) -> Factors:
        """The factors for (N, CONDITION_SIZE) blur conditions."""
        return None if condition is None else 1 + condition @ self.modulations[str(scale)].float()

    def forward(
        self,
        images: Tensor,
        scale: int,
        condition: Tensor | None = None,
        gates: Sequence[Tensor] = (),
        wanted: Window | None = None,
    ) -> Tensor:
        """The detail at one of its scales. Without `gates`, each image pools its own."""
        features = self.features(images, self.factors(condition, scale), gates, wanted)
        return self.reconstruct(self.deep_features(features), scale)

    def channels_last(self) -> "Network":
        """Store the kernels, in place, in the memory layout that fast convolutions want."""
        formats = {4: torch.channels_last, 5: torch.channels_last_3d}
        for parameter in self.parameters():
            layout = formats.get(parameter.ndim, torch.contiguous_format)
            parameter.data = parameter.data.to(memory_format=layout)
        return self

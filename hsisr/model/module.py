"""The model: one differentiable module from coarse cubes to fine ones.

    fill gaps -> components -> network -> detail to all bands -> consistency -> limits
    -> + a guide's detail -> floor

Training and a researcher's own code call it whole. The runtime calls the same steps, one method
each, on the strips and tiles of a scene that is too large for that.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from hsisr.core.errors import HsisrError, UsageError
from hsisr.core.metadata import Metadata
from hsisr.core.window import Slices, Window
from hsisr.model.basis import with_signal
from hsisr.model.calibration import calibrate, network_view
from hsisr.model.card import Card
from hsisr.model.coarse import Coarse, prepare
from hsisr.model.components import INPUT_REACH, NetworkInput, component_input, raw_input
from hsisr.model.consistency import Consistency, in_turn
from hsisr.model.defects import Mask
from hsisr.model.detail import Detail, disagreement, orientations, resampled
from hsisr.model.guide.addition import Addition, guide_addition
from hsisr.model.guide.pair import Pair, measure_pair
from hsisr.model.guide.warp import GuideReader, Warp, reader_of
from hsisr.model.limits import limits
from hsisr.model.sample import take_sample
from hsisr.model.statistics import SceneStatistics, measure
from hsisr.model.synthesis import Synthesis
from hsisr.model.weights import WeightsFile, weights_bytes
from hsisr.networks.network import Network
from hsisr.sensor.blur import Blur

AT_ONCE = 2**60
FURTHER_SCALE = 2
"""At x2 the network also runs on the next components. At larger scales its error hides them."""
Restriction = Callable[[Window, Tensor, Tensor], tuple[Tensor, Tensor]]
"""Changes the lowest and highest values allowed in a window, such as to fit a data type."""


class Interpolation(nn.Module):
    """Bicubic enlargement around the gaps: the steps of the model that need no network."""

    sharpens = False
    """Whether defects are held, and values kept near the range of those around."""
    regresses = False
    """Whether the detail comes as components, on which the bands are regressed."""

    def __init__(self, scale: int) -> None:
        super().__init__()
        self.scale = scale

    def forward(
        self, cubes: Tensor, statistics: SceneStatistics | None = None, guide: Tensor | None = None
    ) -> Tensor:
        """Enlarge (N, bands, H, W), in any unit and with NaN for gaps.

        Without `statistics`, each cube gets its own. A `guide` is (N, G, H * scale, W * scale).
        Under autocast, only the network computes in the lower precision. The result is float32,
        or float64 if the input is.
        """
        if guide is None:
            return self._whole(cubes, statistics or self.statistics(cubes))
        sides = [side * self.scale for side in cubes.shape[2:]]
        if statistics or guide.ndim != 4 or [len(guide), *guide.shape[2:]] != [len(cubes), *sides]:
            raise UsageError(
                "A guide must be (N, bands, H * scale, W * scale), with no statistics."
            )
        return torch.cat([*map(self._guided, cubes.split(1), guide.split(1))])

    def _guided(self, cube: Tensor, guide: Tensor) -> Tensor:
        stored, fine = _stored(cube.detach()).cpu(), _stored(guide)
        warp = Warp.none(Window(0, 0, *stored.shape[1:3]), self.scale)
        with torch.autocast("cpu", enabled=False):
            readers = reader_of(stored), reader_of(fine.detach().cpu())
            pair = measure_pair(*readers, warp, warp.bounds, Metadata(), None)
        statistics = self.statistics(cube, pair.registration.blur)
        return self._whole(cube, statistics, (pair, reader_of(fine)))

    def _whole(
        self,
        cubes: Tensor,
        statistics: SceneStatistics,
        guide: tuple[Pair, GuideReader] | None = None,
    ) -> Tensor:
        stored, precision = _stored(cubes), _precision(cubes)
        with torch.autocast(cubes.device.type, enabled=False):
            coarse = self.prepare(stored, None, statistics)
            return self.whole_result(coarse, self.whole_detail(coarse, precision), guide)

    def whole_result(
        self, coarse: Coarse, detail: Detail | None, guide: tuple[Pair, GuideReader] | None = None
    ) -> Tensor:
        """Every step after the network, everywhere at once: (N, bands, H * scale, W * scale)."""
        whole, synthesis = coarse.bounds, self.synthesis(coarse, detail)
        addition = guide_addition(synthesis, whole, whole, *guide, in_turn) if guide else None
        if coarse.statistics.blurs:
            step = Consistency(coarse.statistics, self.scale)
            synthesis = step.corrected(synthesis, whole, AT_ONCE, in_turn)
        ((_, fine),) = self.render(synthesis, whole, AT_ONCE, addition=addition)
        return fine.transpose(2, 3).flatten(3, 4).flatten(1, 2).movedim(3, 1)

    def statistics(self, cubes: Tensor, blur: str | Blur = "auto") -> SceneStatistics:
        """What `forward` needs to know of each of (N, bands, H, W), given a named blur or not."""
        stored, precision = _stored(cubes.detach()), _precision(cubes)
        with torch.autocast(cubes.device.type, enabled=False):
            bounds = Window(0, 0, *stored.shape[1:3])
            sample = take_sample(lambda window: stored[:, *window.slices], bounds).values
            named = Blur.parse_or_auto(blur) if isinstance(blur, str) else blur
            return self.statistics_of(sample, Metadata(), named, precision)

    def statistics_of(
        self, sample: Tensor, metadata: Metadata, blur: Blur | None, precision: torch.dtype
    ) -> SceneStatistics:
        """The statistics of a sample (N, patches, rows, columns, bands)."""
        return replace(measure(sample, 1, 1, metadata), blurs=(blur,) * len(sample) if blur else ())

    @property
    def halo(self) -> int:
        """How far around a window its detail depends on the prepared input."""
        return 0

    def prepare(self, stored: Tensor, gaps: Mask, statistics: SceneStatistics) -> Coarse:
        """Make floats (N, rows, columns, bands) ready for the other steps."""
        return prepare(stored, gaps, statistics, defects=self.sharpens)

    def whole_detail(self, coarse: Coarse, precision: torch.dtype) -> Detail | None:
        """What the network adds, everywhere at once."""
        return None

    def synthesis(self, coarse: Coarse, detail: Detail | None) -> Synthesis:
        return Synthesis(coarse, self.scale, detail, self.regresses)

    def render(
        self,
        synthesis: Synthesis,
        window: Window,
        values: int,
        planar: bool = False,
        restrict: Restriction | None = None,
        addition: Addition | None = None,
    ) -> Iterator[tuple[Window, Tensor]]:
        """The result for a window, in stored units, in the chunks of `Synthesis.chunks`."""
        coarse = synthesis.coarse
        scaling: list[Tensor] = []

        def clamped(fine: Tensor, bounds: Iterable[Tensor], here: Slices) -> Tensor:
            low, high = (bound[:, *here, None, None] for bound in bounds)
            return (
                fine.clamp(low, high)
                if fine.requires_grad
                else fine.clamp_min_(low).clamp_max_(high)
            )

        for batch in synthesis.batches(window, values):
            bounds = limits(coarse, batch, ranged=self.sharpens)
            if addition:  # True values often lie outside the range, and a guide knows where.
                unguided = [bound.nan_to_num() for bound in bounds]
                bounds = limits(coarse, batch, ranged=False)
            bounds = restrict(batch, *bounds) if restrict else bounds
            for chunk, fine in synthesis.chunks(batch, values, planar):
                fine, here = fine.to(coarse.stored.dtype), chunk.within(batch).slices
                # In a coarse pixel's own memory order, these are read as whole vectors.
                scaling = scaling or [
                    torch.empty_like(fine[:, :1, :1]).copy_(vector[:, None, None, None, None])
                    for vector in (coarse.statistics.level, coarse.statistics.unit)
                ]
                out = None if fine.requires_grad else fine
                fine = torch.addcmul(scaling[0], fine, scaling[1], out=out)
                if addition:
                    fine = clamped(fine, unguided, here).add_(addition.over(chunk, planar))
                yield chunk, clamped(fine, bounds, here)


class Model(Interpolation):
    """A network with every step around it, at one scale."""

    sharpens = True

    def __init__(
        self,
        card: Card,
        network: Network,
        scale: int,
        name: str = "",
        file: WeightsFile | None = None,
    ) -> None:
        super().__init__(scale)
        self.card, self.network, self.file = card, network, file
        self.name = name or card.model
        """What tables call it."""
        self.tail = card.tail_for(scale)
        """The scale at which the network itself works."""
        self.regresses = not card.raw

    @property
    def sha256(self) -> str:
        """The hash of the file that was loaded or, once a weight has changed, of the tensors."""
        return WeightsFile.digest(self.file, self.network)

    @property
    def files(self) -> tuple[Path, ...]:
        """What it was loaded from, which no output may replace."""
        return (self.file.path,) if self.file else ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the weights as they now are, for `load_model` and `--weights`."""
        Path(path).write_bytes(weights_bytes(self.card, self.network))

    def check_bands(self, name: str, bands: int) -> None:
        card = self.card
        if card.raw and card.model == "frlgn" and bands != card.channels:
            raise HsisrError(
                f"These FRLGN weights take exactly {card.channels} bands and {name} has {bands}; "
                "use the shipped weights, which take any number."
            )

    def measure(self, sample: Tensor, metadata: Metadata) -> SceneStatistics:
        """The part of `statistics_of` that needs no network. It has two groups of components."""
        self.check_bands("the input", sample.shape[4])
        group = self.card.channels
        return measure(sample, *((2 * group, group) if self.regresses else (1, 1)), metadata)

    def statistics_of(
        self, sample: Tensor, metadata: Metadata, blur: Blur | None, precision: torch.dtype
    ) -> SceneStatistics:
        statistics = self.measure(sample, metadata)
        patches = network_view(statistics, sample, self.network, self.network_input)
        statistics = calibrate(statistics, patches, self.network, self.tail, precision, blur)
        if not self.regresses:
            return statistics
        basis, group = statistics.basis, self.card.channels
        further = self.tail == FURTHER_SCALE
        return replace(
            statistics, basis=with_signal(basis, group) if further else basis.first(group)
        )

    @property
    def device(self) -> torch.device:
        """Where the network computes. The other steps follow the input."""
        return next(self.network.parameters()).device

    @property
    def tile_halo(self) -> int:
        """How far around a tile the network reads its input."""
        return self.network.halo + (self.tail != self.scale)

    @property
    def halo(self) -> int:
        return self.tile_halo + (0 if self.card.raw else INPUT_REACH)

    def network_input(self, coarse: Coarse) -> NetworkInput:
        return component_input(coarse, self.card.channels) if self.regresses else raw_input(coarse)

    def whole_detail(self, coarse: Coarse, precision: torch.dtype) -> Detail:
        return self.detail(coarse, self.network_input(coarse), coarse.bounds, precision)

    def detail(
        self,
        coarse: Coarse,
        given: NetworkInput,
        window: Window,
        precision: torch.dtype,
        ensemble: bool = False,
    ) -> Detail:
        """What the network adds in a window, which it reads with a halo."""
        statistics, device = coarse.statistics, self.device
        context, raw = window.grown(self.tile_halo, coarse.bounds), self.card.raw
        reach = self.tile_halo - self.network.halo
        wanted = None if ensemble or raw else window.grown(reach, context).within(context)
        gates = [gate.to(device) for gate in statistics.gates]
        condition = None if statistics.condition is None else statistics.condition.to(device)

        def network(images: Tensor, condition: Tensor | None) -> Tensor:
            groups = [images] if raw else images.split(self.card.channels, 1)
            parts = [self.network(group, self.tail, condition, gates, wanted) for group in groups]
            return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

        def restored(fine: Tensor) -> Tensor:
            fine = resampled(fine, self.tail, self.scale, window.within(context))
            fine, back = fine.to(given.back), given.back
            return (fine * back).nan_to_num(0, 0, 0) if raw else fine @ back[:, *window.slices]

        images = given.images[..., *context.slices].to(device, precision)
        if not ensemble:
            return Detail(window, restored(network(images, condition)))
        versions = torch.stack([*map(restored, orientations(network, images, condition))], 1)
        return Detail(window, versions.mean(1), disagreement(versions, statistics, raw))


def _stored(cubes: Tensor) -> Tensor:
    """(N, bands, H, W) as floats (N, H, W, bands), the one axis order within the model."""
    if cubes.ndim != 4 or not cubes.numel() or cubes.is_complex():
        raise UsageError(f"The model takes real (N, bands, H, W), not {tuple(cubes.shape)}.")
    dtype = torch.promote_types(cubes.dtype, torch.float)
    return cubes.movedim(1, 3).to(dtype).contiguous()


def _precision(cubes: Tensor) -> torch.dtype:
    """The precision that the caller's autocast asks for."""
    kind = cubes.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float

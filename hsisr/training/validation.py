"""Scores a network on held-out pixels, through the same path as `upscale`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsisr.core.cube import Cube, Part, Source
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import as_floats
from hsisr.evaluation.metrics import Scoring, score
from hsisr.model.card import Card
from hsisr.model.module import Model
from hsisr.networks.network import Network
from hsisr.runtime.degradation import Degradation, cropped, degrade
from hsisr.runtime.job import Job
from hsisr.runtime.options import Options
from hsisr.sensor.blur import BLURS, Blur
from hsisr.training.recipe import TrainingSettings
from hsisr.training.split import FEWEST_COARSE_PIXELS, Region

CROP = 256
MOST_CROPS = 32
MOST_VALUES = 2**25


def options_for(training: TrainingSettings, scale: int, device: str) -> Options:
    """How to run what was trained: light weights for one blur are told it, and others nothing."""
    told = training.blur != "mix" and training.components
    return Options(scale, Blur.parse(training.blur) if told else None, device)


@dataclass(frozen=True)
class _Case:
    reference: Source
    coarse: Source
    options: Options
    baseline: float = 0.0

    def gain(self, model: Model | None) -> float:
        options = self.options if model else replace(self.options, blur=None)
        result = Job(self.coarse, model, options).to_memory()
        return score(result, self.reference, Scoring()).mpsnr - self.baseline


class Validator:
    """Held-out crops under each blur that is trained. The crops take the scales in turn."""

    def __init__(
        self,
        regions: Sequence[Region],
        training: TrainingSettings,
        scales: Sequence[int],
        device: str,
    ) -> None:
        self.cases = []
        blurs = BLURS if training.blur == "mix" else [training.blur]
        regions = regions[:: -(-len(regions) // MOST_CROPS) or 1]
        for region, scale in zip(regions, itertools.cycle(scales)):
            for crop in self._crops(region, scale, MOST_VALUES // len(regions) // len(blurs)):
                for blur in blurs:
                    coarse = degrade(crop, Degradation(scale, Blur.parse(blur)))
                    case = _Case(crop, coarse, options_for(training, scale, device))
                    if np.isfinite(coarse.read(coarse.bounds)).any():
                        case = replace(case, baseline=case.gain(None))
                        self.cases += [case] if np.isfinite(case.baseline) else []
        if not self.cases:
            raise HsisrError(
                "The data leave no varied, valid area to hold out for validation; "
                "give larger or more scenes."
            )

    def _crops(self, region: Region, scale: int, values: int) -> list[Cube]:
        """The best-filled tiles of the region, as many as fit the number of values."""
        with region.open() as source:
            if min(source.shape[:2]) < FEWEST_COARSE_PIXELS * scale:
                return []
            tiles = list(source.bounds.even_tiles(CROP))
            count = min(max(values // (tiles[0].area * source.shape[2]), 1), 4)
            # From the middle outwards, since borders are often empty.
            order = sorted(range(len(tiles)), key=lambda index: abs(2 * index - len(tiles)))
            crops: list[Cube] = []
            for index in order:
                part = cropped(Part(source, tiles[index]), scale)
                crop = Cube(as_floats(part, part.bounds))
                if np.isfinite(crop.data).any(2).mean() > 0.25:
                    crops.append(crop)
                if len(crops) == count:
                    break
            return crops

    def __call__(self, card: Card, network: Network) -> float:
        """The mean gain over bicubic, in dB of MPSNR."""
        gains = [case.gain(Model(card, network, case.options.scale)) for case in self.cases]
        return float(np.mean(gains))

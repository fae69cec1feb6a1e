"""Scores a network on held-out pixels, through the same path as `upscale`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsisr.core.cube import Cube, Part, Source
from hsisr.core.errors import HsisrError
from hsisr.core.gaps import as_floats
from hsisr.evaluation.metrics import Scoring, score
from hsisr.model.weights import Model
from hsisr.runtime.degradation import Degradation, cropped, degrade
from hsisr.runtime.job import Job
from hsisr.runtime.options import Options
from hsisr.sensor.resample import BLURS, Blur
from hsisr.training.recipe import TrainingSettings
from hsisr.training.split import FEWEST_COARSE_PIXELS, Region

CROP = 256
MOST_CROPS = 32
MOST_VALUES = 2**25


def options_for(training: TrainingSettings, scale: int, device: str) -> Options:
    """Weights for one blur are told it, except the papers', which have no consistency step."""
    told = training.blur != "mix" and training.components
    return Options(scale, Blur.parse(training.blur) if told else None, device)


@dataclass(frozen=True)
class _Case:
    reference: Source
    coarse: Source
    baseline: float = 0.0

    def gain(self, model: Model | None, options: Options) -> float:
        result = Job(self.coarse, model, options).to_memory()
        return score(result, self.reference, Scoring()).mpsnr - self.baseline


class Validator:
    def __init__(
        self, regions: Sequence[Region], training: TrainingSettings, scale: int, device: str
    ) -> None:
        self.options, self.cases = options_for(training, scale, device), []
        blurs = BLURS if training.blur == "mix" else [training.blur]
        regions = regions[:: -(-len(regions) // MOST_CROPS) or 1]
        for region in regions:
            for crop in self._crops(region, MOST_VALUES // len(regions) // len(blurs)):
                for blur in blurs:
                    case = _Case(crop, degrade(crop, Degradation(scale, Blur.parse(blur))))
                    if np.isfinite(case.coarse.read(case.coarse.bounds)).any():
                        baseline = case.gain(None, replace(self.options, blur=None))
                        self.cases += [replace(case, baseline=baseline)] * int(
                            np.isfinite(baseline)
                        )
        if not self.cases:
            raise HsisrError(
                "The data leave no varied, valid area to hold out for validation; "
                "give larger or more scenes."
            )

    def _crops(self, region: Region, values: int) -> list[Cube]:
        """The best-filled tiles of the region, as many as fit the number of values."""
        scale = self.options.scale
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

    def __call__(self, model: Model) -> float:
        """The mean gain over bicubic, in dB of MPSNR."""
        return float(np.mean([case.gain(model, self.options) for case in self.cases]))

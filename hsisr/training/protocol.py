"""The papers' test of a data set, for `train` and for `evaluate --dataset`."""

import math
from collections.abc import Iterator, Sequence

from hsisr.core.cube import Source
from hsisr.evaluation.metrics import Scores, Scoring
from hsisr.evaluation.results import BASELINE, PUBLISHED, Row
from hsisr.evaluation.scene import EvaluationSettings
from hsisr.runtime.degradation import Degradation
from hsisr.runtime.options import Options
from hsisr.sensor.blur import Blur
from hsisr.training.datasets import Dataset
from hsisr.training.split import Region

BLUR = Blur("bicubic")


def paper_settings(dataset: Dataset, options: Options, blur: Blur = BLUR) -> EvaluationSettings:
    """Bicubic reduction, each band's own peak in MPSNR, and the data set's peak if it has one."""
    scoring = Scoring(peak=dataset.peak, band_peak=True)
    return EvaluationSettings(Degradation(options.scale, blur), options, scoring, paper=True)


def named_scenes(regions: Sequence[Region]) -> Iterator[Source]:
    """Each region, open until the next is asked for. A tile is named by its corner."""
    for region in regions:
        with region.open() as source:
            source.name = region.path.name
            if region.window and sum(other.path == region.path for other in regions) > 1:
                source.name += f" at {region.window.row},{region.window.column}"
            yield source


def published_rows(dataset: Dataset, scale: int) -> list[Row]:
    """The paper's rows for bicubic and CSSFENet, or none. What it does not report is NaN."""
    reported = [
        Scores(psnr, mpsnr, ssim, sam, cc=math.nan, rmse=math.nan, ergas=math.nan)
        for psnr, mpsnr, ssim, sam in dataset.table_7.get(scale, ())
    ]
    return [
        Row(PUBLISHED, model, scores, scores.mpsnr - reported[0].mpsnr, math.nan)
        for model, scores in zip((BASELINE, "cssfenet"), reported, strict=False)
    ]


def caveat(dataset: Dataset, scale: int) -> str:
    """What limits the comparison with the published rows, or why there are none."""
    if dataset.table_7 and scale not in dataset.table_7:
        return f"The paper has no figures for x{scale}."
    return dataset.caveat

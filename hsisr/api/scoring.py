"""Scoring results against their references."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from hsisr.api.keywords import opened_reference, warn
from hsisr.core.progress import Progress, silent
from hsisr.evaluation.comparison import in_unit_of
from hsisr.evaluation.metrics import Scores, Scoring, score
from hsisr.evaluation.report import Report
from hsisr.evaluation.results import Row
from hsisr.evaluation.view import View
from hsisr.formats.inputs import (
    CubeLike,
    PathLike,
    Reading,
    opened,
    path_or_none,
    read_options,
)


def metrics(
    result: CubeLike,
    reference: CubeLike,
    *,
    scale: int | None = None,
    peak: float | None = None,
    band_peak: bool = False,
    allow_missing: bool = False,
    reference_variable: str | None = None,
    report: PathLike | None = None,
    at: str | Sequence[int] | None = None,
    rgb: str | Sequence[int | str] | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Scores:
    """The seven metrics, over the values that are valid in both cubes. A mismatch is a warning."""
    options = read_options(**reading)
    alike = replace(options, variable=reference_variable)
    with (
        opened(result, options) as ours,
        opened_reference(reference, alike, options.variable) as truth,
    ):
        page = Report(path_or_none(report), overwrite, View.of(at, rgb))
        page.spare([*ours.files, *truth.files])
        scores = score(ours, truth, Scoring(scale, peak, band_peak), progress)
        warn(scores.notes)
        if not allow_missing:
            scores.check_complete(ours.name)
        row = Row(truth.name, Path(ours.name).name, scores, np.nan, np.nan)
        page.observe(row, in_unit_of(truth, ours)[0], truth)
        page.write([row], " ".join(scores.notes))
    return scores

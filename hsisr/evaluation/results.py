"""The rows of an evaluation, their means, and what they amount to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hsisr.evaluation.markup import Cells, csv_text
from hsisr.evaluation.metrics import NAMES, Scores
from hsisr.evaluation.verdict import finding, span

BASELINE = "bicubic"
BACK_PROJECTION = "back-projection"
GUIDED = " + guide"
"""After a model's name."""
MEAN, PUBLISHED = "mean", "published"
"""In place of a scene's name."""
SAM_TOLERANCE = 1.01
FORMATS = {"psnr": ".2f", "mpsnr": ".2f", "ssim": ".4f", "sam": ".3f", "cc": ".4f",
           "rmse": ".4g", "ergas": ".3f", "gain": "+.2f", "seconds": ".2f"}  # fmt: skip
HEADINGS = {name: name.upper() for name in NAMES} | {"gain": "Gain", "seconds": "Time, s"}


def shown(name: str, value: float) -> str:
    return "-" if math.isnan(value) else format(value, FORMATS[name])


def _leads(gains: Sequence[float], others: Sequence[float]) -> list[float]:
    return [gain - other for gain, other in zip(gains, others, strict=False)]


@dataclass(frozen=True)
class Row:
    scene: str
    model: str
    scores: Scores
    gain: float
    """In dB of MPSNR over bicubic."""
    seconds: float

    def numbers(self) -> dict[str, float]:
        return {**self.scores.seven(), "gain": self.gain, "seconds": self.seconds}

    def shown(self) -> list[str]:
        return [shown(*item) for item in self.numbers().items()]

    def record(self, per_band: bool) -> dict[str, Any]:
        labels = {"scene": self.scene, "model": self.model}
        return labels | self.numbers() | self.scores.record(per_band)


@dataclass(frozen=True)
class Evaluation:
    scale: int
    rows: Sequence[Row]
    degrade: str = "gaussian:0.3"
    """The blur that was applied."""
    snr: float | None = None
    range: Sequence["Evaluation"] = ()
    """Where no blur was named: the same under each likely one, with rows for back-projection."""
    published: Sequence[Row] = ()
    """For a paper's data set: what the paper reports."""
    caveat: str = ""
    """What limits the comparison with that."""
    notes: Sequence[str] = ()

    @property
    def means(self) -> dict[str, Row]:
        """Each model's mean, bicubic's first. A scene that bicubic restores exactly has no gain."""
        means = {}
        for model in dict.fromkeys(row.model for row in self.rows):
            rows = [row for row in self.rows if row.model == model]
            gains = [row.gain for row in rows if math.isfinite(row.gain)] or [math.nan]
            scores = Scores.averaged([row.scores for row in rows])
            seconds = sum(row.seconds for row in rows)
            means[model] = Row(MEAN, model, scores, sum(gains) / len(gains), seconds / len(rows))
        return means

    @property
    def table(self) -> list[Row]:
        """The rows, then the means if there are several scenes, and any published rows."""
        means = list(self.means.values())
        return [*self.rows, *(means if len(self.rows) > len(means) else ()), *self.published]

    @property
    def cells(self) -> tuple[Cells, int]:
        """The table as text, and how many of its columns are names."""
        rows = ([row.scene, row.model, *row.shown()] for row in self.table)
        return [["Scene", "Model", *HEADINGS.values()], *rows], 2

    @property
    def first(self) -> Row:
        """The first model's mean."""
        means = list(self.means.values())
        return means[min(1, len(means) - 1)]

    @property
    def gain(self) -> float:
        return self.first.gain

    def gains(self, model: str) -> list[float]:
        """A model's mean gain under each blur that was applied."""
        return [each.means[model].gain for each in self.range or [self]]

    @property
    def verdict(self) -> str:
        if self.first.model == BASELINE or math.isnan(self.gain):
            return f"There is nothing to compare with bicubic. {self.caveat}".rstrip()
        return " ".join([*self._findings(self.first.model), *self._limits()])

    def _findings(self, model: str) -> Iterator[str]:
        runs, gains = self.range or [self], self.gains(model)
        projected = self.gains(BACK_PROJECTION) if self.range else []
        sam, plain = max(
            ((each.first.scores.sam, each.means[BASELINE].scores.sam) for each in runs),
            key=lambda angles: angles[0] - SAM_TOLERANCE * angles[1],
        )
        bent = sam > SAM_TOLERANCE * plain + 1e-3
        yield (
            f"{model} {finding(gains, _leads(gains, projected), bent)}: {span(gains)} of MPSNR "
            f"over bicubic, and a spectral angle of {shown('sam', sam)}° against "
            f"{shown('sam', plain)}°{' at worst' if self.range else ''}."
        )
        by_blur = ([row.gain for row in each.rows if row.model == model] for each in runs)
        if len(behind := [min(scene) < 0 for scene in zip(*by_blur, strict=True)]) > 1:
            yield f"It is behind bicubic on {sum(behind)} of {len(behind)} scenes."
        if (plain_name := model.removesuffix(GUIDED)) != model and plain_name in self.means:
            alone = self.gains(plain_name)
            yield f"The guide adds {span(_leads(gains, alone))} to the {span(alone)} without it."
        if projected:
            yield f"Back-projection, which needs no network, gains {span(projected)}."

    def _limits(self) -> Iterator[str]:
        if self.published:
            theirs, ours = (row.scores.psnr for row in (self.published[-1], self.first))
            yield f"Its PSNR is {ours:.2f} dB, and the published CSSFENet's {theirs:.2f}."
        if self.caveat:
            yield self.caveat
        applied = f"the blur {self.degrade}"
        if self.range:
            *others, last = (each.degrade.partition(":")[2] for each in self.range)
            applied = f"gaussian blurs of MTF {', '.join(others)} and {last}"
        noise = f", at an SNR of {self.snr:g}" if self.snr else ""
        yield (
            "Real gains are smaller, since this measures one scale coarser than the real job: each "
            f"cube was reduced ×{self.scale} with {applied}{noise}, and its own finest detail may "
            "behave differently."
        )

    def _summary(self) -> dict[str, Any]:
        means = {model: row.numbers() for model, row in self.means.items()}
        return {"gain": self.gain, "mean": means}

    def record(self, per_band: bool = False) -> dict[str, Any]:
        return self._summary() | {
            "verdict": self.verdict,
            "rows": [row.record(per_band) for row in self.rows],
            "range": [{"degrade": each.degrade} | each._summary() for each in self.range],
            "published": {row.model: row.numbers() for row in self.published},
            "notes": self.notes,
        }

    def to_csv(self, per_band: bool = False) -> str:
        return csv_text(
            {"scene": row.scene, "model": row.model} | numbers
            for row in self.rows
            for numbers in (row.scores.bands() if per_band else [row.numbers()])
        )

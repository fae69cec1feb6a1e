"""The rows of an evaluation, their means, and what they amount to."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hsisr.evaluation.metrics import NAMES, Scores

BASELINE = "bicubic"
GUIDED = " + guide"
"""After a model's name."""
CLEAR_GAIN = 0.3
"""In dB. Below this, the error falls by less than 4%."""
SAM_TOLERANCE = 1.01
FORMATS = {"psnr": ".2f", "mpsnr": ".2f", "ssim": ".4f", "sam": ".3f", "cc": ".4f",
           "rmse": ".4g", "ergas": ".3f", "gain": "+.2f", "seconds": ".2f"}  # fmt: skip
HEADINGS = {name: name.upper() for name in NAMES} | {"gain": "Gain", "seconds": "Time, s"}


def shown(name: str, value: float) -> str:
    return "-" if math.isnan(value) else format(value, FORMATS[name])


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

    def record(self, per_band: bool) -> dict[str, Any]:
        labels = {"scene": self.scene, "model": self.model}
        return labels | self.numbers() | self.scores.record(per_band)


@dataclass(frozen=True)
class Evaluation:
    scale: int
    rows: Sequence[Row]

    @property
    def means(self) -> dict[str, Row]:
        """Each model's mean, bicubic's first. A scene that bicubic restores exactly has no gain."""
        means = {}
        for model in dict.fromkeys(row.model for row in self.rows):
            rows = [row for row in self.rows if row.model == model]
            gains = [row.gain for row in rows if math.isfinite(row.gain)] or [math.nan]
            scores, seconds = Scores.mean([r.scores for r in rows]), sum(r.seconds for r in rows)
            means[model] = Row("mean", model, scores, sum(gains) / len(gains), seconds / len(rows))
        return means

    @property
    def table(self) -> list[Row]:
        """The rows, and below them the means if there are several scenes."""
        means = list(self.means.values())
        return [*self.rows, *means] if len(self.rows) > len(means) else list(self.rows)

    @property
    def first(self) -> Row:
        """The first model's mean."""
        means = list(self.means.values())
        return means[min(1, len(means) - 1)]

    @property
    def gain(self) -> float:
        return self.first.gain

    @property
    def verdict(self) -> str:
        first, baseline = self.first, self.means[BASELINE].scores
        if first.model == BASELINE or math.isnan(first.gain):
            return "There is nothing to compare with bicubic."
        bent = first.scores.sam > SAM_TOLERANCE * baseline.sam + 1e-3
        if first.gain >= CLEAR_GAIN:
            opening = (
                "sharpens this data, but at a cost to the spectra" if bent else "helps on this data"
            )
        else:
            opening = "makes little difference here" if first.gain >= 0 else "does harm here"
        rows = [row for row in self.rows if row.model == first.model]
        behind = sum(row.gain < 0 for row in rows)
        scenes = (
            f" It is behind bicubic on {behind} of {len(rows)} scenes." if len(rows) > 1 else ""
        )
        if first.model.endswith(GUIDED):
            alone = self.means[first.model.removesuffix(GUIDED)].gain
            scenes += (
                f" The guide adds {first.gain - alone:+.2f} dB to the {alone:+.2f} without it."
            )
        return (
            f"{first.model} {opening}: {first.gain:+.2f} dB of MPSNR over bicubic, and a spectral "
            f"angle of {shown('sam', first.scores.sam)}° against {shown('sam', baseline.sam)}°."
            f"{scenes} This measures one scale coarser than the real job: each cube was reduced "
            f"×{self.scale} and restored, and its own finest detail may behave differently."
        )

    def record(self, per_band: bool = False) -> dict[str, Any]:
        return {
            "gain": self.gain,
            "verdict": self.verdict,
            "mean": {model: row.numbers() for model, row in self.means.items()},
            "rows": [row.record(per_band) for row in self.rows],
        }

    def to_csv(self, per_band: bool = False) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        extra = ["band", *self.rows[0].scores.per_band] if per_band else self.rows[0].numbers()
        writer.writerow(["scene", "model", *extra])
        for row in self.rows:
            lines = [list(row.numbers().values())]
            if per_band:
                bands = zip(*row.scores.per_band.values(), strict=True)
                lines = [[number, *values] for number, values in enumerate(bands, 1)]
            for line in lines:
                cells = [value if math.isfinite(value) else "" for value in line]
                writer.writerow([_inert(row.scene), _inert(row.model), *cells])
        return text.getvalue()


def _inert(text: str) -> str:
    """A cell's text, marked as such if a spreadsheet would run it as a formula."""
    return "'" + text if text.lstrip()[:1] in ("=", "+", "-", "@") else text

"""The scores of a folder of results, and their means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hsisr.evaluation.markup import Cells, csv_text
from hsisr.evaluation.metrics import NAMES, Scores
from hsisr.evaluation.results import HEADINGS, MEAN, Row, shown


@dataclass(frozen=True)
class Pair:
    """The scores of one result against its reference."""

    scene: str
    """The stem that they share."""
    result: str
    reference: str
    scores: Scores

    @property
    def row(self) -> Row:
        return Row(self.scene, Path(self.result).name, self.scores, math.nan, math.nan)

    def record(self, per_band: bool) -> dict[str, Any]:
        names = {"scene": self.scene, "result": self.result, "reference": self.reference}
        return names | self.scores.described(per_band)


@dataclass(frozen=True)
class FolderScores(Scores):
    """As scores, the means over the rows."""

    rows: Sequence[Pair] = ()
    unpaired: Sequence[str] = ()
    """The files of either folder that have no partner, and count in no mean."""

    @classmethod
    def of(cls, rows: Sequence[Pair], unpaired: Sequence[str] = ()) -> "FolderScores":
        notes = []
        for name in NAMES:
            left = [pair.scene for pair in rows if not math.isfinite(getattr(pair.scores, name))]
            if 0 < len(left) < len(rows):
                notes += [f"The mean leaves out {', '.join(left)}: no finite {name.upper()}."]
        mean = vars(Scores.averaged([pair.scores for pair in rows]))
        return replace(cls(**mean), notes=notes, rows=rows, unpaired=unpaired)

    @property
    def mean(self) -> dict[str, float]:
        return self.seven()

    @property
    def table(self) -> list[Row]:
        """The rows, and below them the mean if there are several."""
        rows = [pair.row for pair in self.rows]
        return [*rows, Row(MEAN, "", self, math.nan, math.nan)] if len(rows) > 1 else rows

    @property
    def cells(self) -> tuple[Cells, int]:
        """The table as text, and how many of its columns are names."""
        rows = ([r.scene, *(shown(*item) for item in r.scores.seven().items())] for r in self.table)
        return [["Scene", *(HEADINGS[name] for name in NAMES)], *rows], 1

    def described(self, per_band: bool) -> dict[str, Any]:
        return {
            "mean": self.mean,
            "rows": [pair.record(per_band) for pair in self.rows],
            "unpaired": self.unpaired,
            "notes": self.notes,
        }

    def to_csv(self, per_band: bool = False) -> str:
        return csv_text(
            {"scene": row.scene} | numbers
            for row in self.table
            for numbers in (row.scores.bands() if per_band else [row.scores.seven()])
        )

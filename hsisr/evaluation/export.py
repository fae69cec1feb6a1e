"""The files that `metrics` and `evaluate` write their scores to."""

import os
from collections.abc import Iterable
from pathlib import Path

from hsisr.core.errors import UsageError
from hsisr.evaluation.folders import FolderScores
from hsisr.evaluation.markup import latex_text, markdown_text
from hsisr.evaluation.report import Report
from hsisr.evaluation.results import Evaluation
from hsisr.formats.inputs import PathLike
from hsisr.formats.staging import check_free, write_whole

MARKUPS = {"markdown": markdown_text, "latex": latex_text}


class Exports:
    """A report, and tables by their kind: `csv`, `markdown` or `latex`. Any may be absent."""

    def __init__(self, report: Report, per_band: bool, **tables: PathLike | None) -> None:
        self.report, self.per_band = report, per_band
        self.tables = {kind: Path(path) for kind, path in tables.items() if path}
        owners: dict[str, str] = {}
        for kind, path in (self.tables | ({"report": report.path} if report.path else {})).items():
            if (other := owners.setdefault(os.path.realpath(path), kind)) != kind:
                raise UsageError(f"--{other} and --{kind} name one file; name them differently.")
        self.spare([])

    def spare(self, inputs: Iterable[Path]) -> None:
        """Begin a scene, and refuse a file that would replace one of its inputs."""
        check_free([*self.tables.values()], inputs := [*inputs], self.report.overwrite)
        self.report.spare(inputs)

    def write(self, scored: Evaluation | FolderScores, summary: str) -> None:
        self.report.write(scored.table, summary)
        for kind, path in self.tables.items():
            text = scored.to_csv(self.per_band) if kind == "csv" else MARKUPS[kind](*scored.cells)
            write_whole(path, text.encode("utf-8", "backslashreplace"), self.report.overwrite)

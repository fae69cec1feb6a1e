"""Tables of scores."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from hsisr.cli.terminal import print_table, say
from hsisr.evaluation.folders import FolderScores
from hsisr.evaluation.metrics import NAMES, Scores
from hsisr.evaluation.results import HEADINGS, Evaluation, Row, shown


def print_scores(rows: Mapping[str, Mapping[str, float]]) -> None:
    cells = (
        [label, *(shown(name, row.get(name, math.nan)) for name in NAMES)]
        for label, row in rows.items()
    )
    print_table(["", *(HEADINGS[name] for name in NAMES)], cells)


def print_rows(rows: Sequence[Row]) -> None:
    """Print a table for each scene. With the scene as a column, one would not fit 80 characters."""
    for scene, group in groupby(rows, lambda row: row.scene):
        cells = ([row.model, *row.shown()] for row in group)
        say(scene)
        print_table(["", *HEADINGS.values()], cells)
        say("")


def print_range(evaluation: Evaluation) -> None:
    """Print each model's mean gain under each of the blurs."""
    _, *models = evaluation.range[0].means
    cells = ([name, *(shown("gain", gain) for gain in evaluation.gains(name))] for name in models)
    say("Gain over bicubic under each blur, in dB:")
    print_table(["", *(each.degrade for each in evaluation.range)], cells)
    say("")


def print_folder(folder: FolderScores, per_band: bool) -> None:
    for pair in folder.rows if per_band else ():
        say(f"{pair.scene}:")
        print_bands(pair.scores)
    (headings, *rows), labels = folder.cells
    print_table(headings, rows, labels)
    every = [pair.scores for pair in folder.rows]
    peaks = {scores.peak for scores in every}
    peak = f"Peak {peaks.pop():g}" if len(peaks) == 1 else "The peak is each reference's maximum"
    say(f"{peak}; ERGAS at scale {' or '.join(dict.fromkeys(map(_scale, every)))}.")
    for pair in folder.rows:
        print_missing(pair.scores, pair.result)


def _scale(scores: Scores) -> str:
    origins = {"option": "given", "provenance": "from the file's provenance", "default": "assumed"}
    return f"{scores.scale} ({origins[scores.scale_from]})"


def print_bands(scores: Scores) -> None:
    kinds = [name if name in NAMES else "rmse" for name in scores.per_band]
    cells = (
        [number, *map(shown, kinds, values)]
        for number, values in enumerate(zip(*scores.per_band.values(), strict=True), 1)
    )
    print_table(["Band", *map(str.upper, scores.per_band)], cells, labels=0)


def print_method(scores: Scores) -> None:
    say(f"Peak {scores.peak:g}; ERGAS at scale {_scale(scores)}.")
    if counts := [f"{n} of {name.upper()}" for name, n in scores.bands_left_out.items() if n]:
        say(f"Bands left out where undefined: {', '.join(counts)}.")
    print_missing(scores)


def print_missing(scores: Scores, name: str = "The result") -> None:
    if scores.missing:
        share = f"{scores.missing:.1%}" if scores.missing >= 0.001 else "under 0.1%"
        say(f"{name} is missing {share} of the reference's valid values; they are not scored.")

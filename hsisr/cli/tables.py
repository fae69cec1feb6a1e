"""Tables of scores."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

from hsisr.cli.terminal import print_table, say
from hsisr.evaluation.metrics import NAMES, Scores
from hsisr.evaluation.results import HEADINGS, Row, shown


def print_scores(rows: Mapping[str, Mapping[str, float]]) -> None:
    cells = (
        [label, *(shown(name, row.get(name, math.nan)) for name in NAMES)]
        for label, row in rows.items()
    )
    print_table(["", *(HEADINGS[name] for name in NAMES)], cells)


def print_rows(rows: Sequence[Row]) -> None:
    """Print a table for each scene. With the scene as a column, one would not fit 80 characters."""
    for scene, group in groupby(rows, lambda row: row.scene):
        cells = ([row.model, *(shown(*item) for item in row.numbers().items())] for row in group)
        say(scene)
        print_table(["", *HEADINGS.values()], cells)
        say("")


def print_bands(scores: Scores) -> None:
    kinds = [name if name in NAMES else "rmse" for name in scores.per_band]
    cells = (
        [number, *map(shown, kinds, values)]
        for number, values in enumerate(zip(*scores.per_band.values(), strict=True), 1)
    )
    print_table(["Band", *map(str.upper, scores.per_band)], cells, labels=0)


def print_method(scores: Scores) -> None:
    origins = {"option": "given", "provenance": "from the file's provenance", "default": "assumed"}
    say(f"Peak {scores.peak:g}; ERGAS at scale {scores.scale} ({origins[scores.scale_from]}).")
    if counts := [f"{n} of {name.upper()}" for name, n in scores.bands_left_out.items() if n]:
        say(f"Bands left out where undefined: {', '.join(counts)}.")
    print_missing(scores)


def print_missing(scores: Scores) -> None:
    if scores.missing:
        share = f"{scores.missing:.1%}" if scores.missing >= 0.001 else "under 0.1%"
        say(f"The result is missing {share} of the reference's valid values; they are not scored.")

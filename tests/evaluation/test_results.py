import csv
import io
from dataclasses import replace

import pytest

from hsisr.evaluation.metrics import Scores
from hsisr.evaluation.results import Evaluation, Row

PLAIN = Scores(30, 30, 0.9, 4.0, 0.9, 1, 1)


def evaluation(gain, sam, name="scene"):
    ours = replace(PLAIN, mpsnr=30 + gain, sam=sam)
    return Evaluation(4, [Row(name, "bicubic", PLAIN, 0, 1), Row(name, "cssfenet", ours, gain, 1)])


@pytest.mark.parametrize(
    ("gain", "sam", "words"),
    [
        (2, 3, "helps"),
        (2, 5, "cost to the spectra"),
        (0.1, 4, "little difference"),
        (-1, 4, "harm"),
    ],
)
def test_the_verdict_follows_the_gain_and_the_spectra(gain, sam, words):
    verdict = evaluation(gain, sam).verdict
    assert words in verdict
    assert "one scale coarser" in verdict


def test_a_name_cannot_become_a_spreadsheet_formula():
    rows = list(csv.DictReader(io.StringIO(evaluation(-1, 4, "=1+1,2").to_csv())))
    assert (rows[1]["scene"], rows[1]["gain"]) == ("'=1+1,2", "-1")


@pytest.mark.parametrize(
    ("gains", "projected", "words"),
    [
        ((2, 1.5, 1), (1, 0.7, 0.4), "helps on this data: +1.00 to +2.00 dB"),
        ((2, 1.5, 1), (1.9, 1.4, 0.9), "but little more than back-projection"),
        ((2, 1.5, 1), (2.5, 1, 0.4), "but under some blurs less than back-projection"),
        ((2, 1, 0.1), (1, 0.7, 0.4), "little difference here under some blurs"),
        ((2, 1, -0.1), (1, 0.7, 0.4), "does harm here under some blurs"),
        ((-1, -1, -2), (1, 0.7, 0.4), "does harm here: -2.00 to -1.00 dB"),
    ],
)
def test_the_verdict_rests_on_the_whole_range_and_on_back_projection(gains, projected, words):
    runs = [
        Evaluation(4, [*evaluation(ours, 3).rows, Row("scene", "back-projection", PLAIN, other, 1)])
        for ours, other in zip(gains, projected, strict=True)
    ]
    verdict = replace(evaluation(gains[0], 3), range=runs).verdict
    assert words in verdict
    assert "Real gains are smaller" in verdict

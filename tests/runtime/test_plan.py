import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from hsisr.core.window import Window
from hsisr.runtime.plan import STRIP_BYTES, Plan

PLAN = Plan(torch.device("cpu"))
SIDES = st.integers(1, 2000)


@given(SIDES, SIDES, st.integers(100, 16_000), st.integers(0, 24), st.sampled_from([1, 40, 64]))
def test_strips_cover_the_scene_once_and_fit_the_memory(rows, columns, pixel_bytes, halo, step):
    covered = np.zeros((rows, columns), int)
    for strip in PLAN.strips(Window(0, 0, rows, columns), pixel_bytes, halo, step):
        covered[strip.slices] += 1
        assert strip.row % step == strip.column % step == 0
        assert (strip.rows + 2 * halo) * (strip.columns + 2 * halo) * pixel_bytes <= STRIP_BYTES
    assert (covered == 1).all()


def test_rows_are_cut_only_where_whole_ones_would_be_mostly_halo():
    def first(columns):
        return next(PLAN.strips(Window(0, 0, 600, columns), 4400, 19, 1))

    assert first(600).columns == 600
    assert first(3000).rows > 2 * 19
    assert first(3000).columns < 3000

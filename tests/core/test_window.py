import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hsisr.core.window import Window

sides = st.integers(1, 40)
windows = st.builds(Window, st.integers(0, 9), st.integers(0, 9), sides, sides)


@given(windows, sides, sides)
def test_tiles_cover_a_window_exactly_once(window, rows, columns):
    for tiles in (window.tiles(rows, columns), window.even_tiles(rows)):
        counts = np.zeros((50, 50))
        for tile in tiles:
            assert 0 < tile.rows <= rows
            counts[tile.slices] += 1
        assert (counts[window.slices] == 1).all()
        assert counts.sum() == window.area


@given(windows, sides, windows)
def test_a_centred_square_stays_within_its_bounds(window, side, bounds):
    square = window.centred(side, bounds)
    assert square.clipped(bounds) == square
    assert (square.rows, square.columns) == (min(side, bounds.rows), min(side, bounds.columns))

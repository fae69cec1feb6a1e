"""Rectangles of pixels."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

Slices = tuple[slice, slice]


@dataclass(frozen=True)
class Window:
    row: int
    column: int
    rows: int
    columns: int

    @property
    def area(self) -> int:
        return self.rows * self.columns

    @property
    def slices(self) -> Slices:
        return slice(self.row, self.row + self.rows), slice(self.column, self.column + self.columns)

    def shifted(self, rows: int, columns: int) -> "Window":
        return Window(self.row + rows, self.column + columns, self.rows, self.columns)

    def within(self, outer: "Window") -> "Window":
        """The same pixels, counted from the corner of `outer`."""
        return self.shifted(-outer.row, -outer.column)

    def scaled(self, scale: int) -> "Window":
        return Window(
            self.row * scale, self.column * scale, self.rows * scale, self.columns * scale
        )

    def clipped(self, bounds: "Window") -> "Window":
        row, column = max(self.row, bounds.row), max(self.column, bounds.column)
        bottom = min(self.row + self.rows, bounds.row + bounds.rows)
        right = min(self.column + self.columns, bounds.column + bounds.columns)
        return Window(row, column, max(bottom - row, 0), max(right - column, 0))

    def joined(self, other: "Window") -> "Window":
        """The smallest window that holds both."""
        row, column = min(self.row, other.row), min(self.column, other.column)
        bottom = max(self.row + self.rows, other.row + other.rows)
        right = max(self.column + self.columns, other.column + other.columns)
        return Window(row, column, bottom - row, right - column)

    def grown(self, margin: int, bounds: "Window | None") -> "Window":
        """With a margin on each side, as far as any `bounds` allow."""
        rows, columns = self.rows + 2 * margin, self.columns + 2 * margin
        window = Window(self.row - margin, self.column - margin, rows, columns)
        return window.clipped(bounds) if bounds else window

    def centred(self, side: int, bounds: "Window") -> "Window":
        """A square about the same middle, moved and cut to lie within `bounds`."""
        rows, columns = min(side, bounds.rows), min(side, bounds.columns)
        middle = Window(
            self.row + (self.rows - rows) // 2,
            self.column + (self.columns - columns) // 2,
            rows,
            columns,
        ).within(bounds)
        row = min(max(middle.row, 0), bounds.rows - rows)
        column = min(max(middle.column, 0), bounds.columns - columns)
        return Window(bounds.row + row, bounds.column + column, rows, columns)

    def tiles(self, rows: int, columns: int) -> Iterator["Window"]:
        """Cover the window in reading order; the last tiles of a row or column are smaller."""
        for row in range(self.row, self.row + self.rows, rows):
            for column in range(self.column, self.column + self.columns, columns):
                yield Window(row, column, rows, columns).clipped(self)

    def runs(self, pixels: int) -> Iterator["Window"]:
        """Cover the window with whole rows, or else parts of one row, of at most so many pixels."""
        columns = -(-self.columns // -(-self.columns // max(pixels, 1)))
        return self.tiles(max(pixels // columns, 1) if columns == self.columns else 1, columns)

    def even_tiles(self, side: int) -> Iterator["Window"]:
        """Cover the window with tiles of nearly one size, none longer than `side`."""
        return self.grid(-(-self.rows // side), -(-self.columns // side))

    def grid(self, down: int, across: int) -> Iterator["Window"]:
        """Cover the window with so many rows and columns of tiles, of nearly one size."""
        for top, bottom in _even_spans(self.rows, down):
            for left, right in _even_spans(self.columns, across):
                yield Window(self.row + top, self.column + left, bottom - top, right - left)


def _even_spans(size: int, count: int) -> Iterator[tuple[int, int]]:
    return itertools.pairwise(size * index // count for index in range(count + 1))

"""A coarse grid over the road ahead. A log keeps a detector's box as one of its cells."""

from ..camera import Box
from .preprocessing import VIEW

ROWS = slice(24, 72)  # of a view, like the next
COLUMNS = slice(16, 112)
WATCHED: Box = (COLUMNS.start / VIEW[1], ROWS.start / VIEW[0], COLUMNS.stop / VIEW[1], ROWS.stop / VIEW[0])
CELL = 8  # pixels a side
GRID = ((ROWS.stop - ROWS.start) // CELL, (COLUMNS.stop - COLUMNS.start) // CELL)


def box_at(row: int, column: int) -> Box:
    """Around a thing that stands in this cell."""
    x = COLUMNS.start + CELL * (column + 0.5)
    y = ROWS.start + CELL * (row + 0.5)
    return (x - 1.25 * CELL) / VIEW[1], (y - 2 * CELL) / VIEW[0], (x + 1.25 * CELL) / VIEW[1], (y + CELL) / VIEW[0]


def cell_of(box: Box) -> tuple[int, int]:
    """The row and column of the cell nearest to where a box stands."""
    left, _, right, bottom = box
    row = (bottom * VIEW[0] - CELL - ROWS.start) // CELL
    column = ((left + right) / 2 * VIEW[1] - COLUMNS.start) // CELL
    return int(min(max(row, 0), GRID[0] - 1)), int(min(max(column, 0), GRID[1] - 1))

"""A small second network that watches the road ahead, in colour.

A network trained to steer learns to ignore whatever never changed the steering, so its posterior stays
sure of itself before an obstacle. This one is trained to notice just such things.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..camera import DEFAULT_CAMERA, Box, Pixels
from .detector import Detection
from .nn.layers import Conv, Floats
from .nn.runtime import Runtime
from .preprocessing import VIEW

ROWS = slice(24, 72)  # with the next, the part of a view that it watches
COLUMNS = slice(16, 112)
WATCHED: Box = (COLUMNS.start / VIEW[1], ROWS.start / VIEW[0], COLUMNS.stop / VIEW[1], ROWS.stop / VIEW[0])
SHAPE = (3, ROWS.stop - ROWS.start, COLUMNS.stop - COLUMNS.start)
CELL = 8  # view pixels a side for each output
GRID = (SHAPE[1] // CELL, SHAPE[2] // CELL)
ROAD = slice(2, 6)  # rows of cells from the horizon to 4 m ahead
NEAR = 16.0
RANGE = 34.0
"""Metres within which it looks for obstacles and for hazards. Beyond the first, a thing is a few pixels, much like a
shadow, and there is time to slow down and look again."""
EARLY = (0, 1)  # the layers whose activations describe a scene
_LOGARITHMS = 3 * np.log(np.arange(256, dtype=np.float32) + 12)


def detector_input(patch: Pixels) -> Floats:
    """The watched part of a view as log ratios to the road's brightness, which a change of light leaves alone."""
    logs = np.asarray(cv2.LUT(np.concatenate(cv2.split(patch)), _LOGARITHMS)).reshape(SHAPE)
    return logs - np.float32(cv2.mean(logs[1, SHAPE[1] * 2 // 3 :])[0])


@dataclass(frozen=True)
class ObstacleDetector:
    camera = DEFAULT_CAMERA
    provides = frozenset({"obstacle", "hazard", "obscured", "novelty"})

    layers: tuple[Conv, ...]
    usual: Floats  # the mean description of training scenes
    whitening: Floats  # makes their descriptions uncorrelated, with unit variance

    @cached_property
    def _runtime(self) -> Runtime:
        return Runtime(self.layers, SHAPE, EARLY)

    def maps(self, view: Pixels) -> tuple[Floats, Floats]:
        """Log-odds of an obstacle, a hazard and a spoilt view as (3, rows, columns), and the scene's description."""
        cells, *early = self._runtime(detector_input(view[ROWS, COLUMNS]))
        return cells, np.sqrt(np.concatenate(early).ravel())

    def detect(self, image: Pixels) -> Detection:
        (obstacle, hazard, obscured), description = self.maps(image)
        nearest = int(obstacle.argmax())
        furthest = int(hazard.argmax())
        road = obscured[ROAD]
        distance = self.whitening @ (description - self.usual)
        scores = {
            "obstacle": obstacle.item(nearest),
            "hazard": hazard.item(furthest),
            "obscured": 0.5 + 0.5 * float(np.tanh(road / 2).sum()) / road.size,
            "novelty": (float(distance @ distance) / len(distance)) ** 0.5,
        }
        likeliest = nearest if scores["obstacle"] > 0 else furthest
        return Detection(scores, box_at(*divmod(likeliest, GRID[1])))


def box_at(row: int, column: int) -> Box:
    """Around a thing that stands in this cell."""
    x = COLUMNS.start + CELL * (column + 0.5)
    y = ROWS.start + CELL * (row + 0.5)
    return (x - 1.25 * CELL) / VIEW[1], (y - 2 * CELL) / VIEW[0], (x + 1.25 * CELL) / VIEW[1], (y + CELL) / VIEW[0]


def cell_of(box: Box) -> tuple[int, int]:
    """The row and column of the cell nearest to where a box stands, which is how a log keeps any detector's box."""
    left, _, right, bottom = box
    row = (bottom * VIEW[0] - CELL - ROWS.start) // CELL
    column = ((left + right) / 2 * VIEW[1] - COLUMNS.start) // CELL
    return int(min(max(row, 0), GRID[0] - 1)), int(min(max(column, 0), GRID[1] - 1))

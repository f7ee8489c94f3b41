"""A small second network that finds where things stand on the road ahead, in colour.

A network trained to steer learns to ignore whatever never changed the steering, so its posterior stays sure of itself
before an obstacle. This one is trained to notice just such things. Each of its cells sees only its own surroundings,
and says nothing of the car's path.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..camera import SHARP_CAMERA, Pixels
from ..compiling import compiler
from .detector import Detection, Sightings
from .nn.layers import Conv, Floats
from .nn.runtime import Runtime
from .scenes import EARLY, UsualScenes, described
from .strips import CELL, NEAR, ROWS, STRIPS, strip_input

# A cell's outputs: three log-odds; the column and row of each end of a thing's foot; the log of the rows' deviation.
THING, PERSON, OBSCURED, LEFT_COLUMN, LEFT_ROW, RIGHT_COLUMN, RIGHT_ROW, DEVIATION = range(8)
OUTPUTS = DEVIATION + 1
UNIT = CELL / 2  # pixels from the cell's middle, for an output of 1
FAINTEST = -8.0  # log-odds, below which a cell has sighted nothing
ROAD = slice(0, 4), slice(2, 14)  # the near strip's cells that show the road from the horizon to 5 m ahead

_NEAR_CELLS = OUTPUTS, ROWS // CELL, NEAR.columns // CELL
_PLACES = np.array([(strip.top, strip.left, strip.shrink, *strip.reach) for strip in STRIPS])
_ON_ROAD = SHARP_CAMERA.on_road()
_HORIZON = SHARP_CAMERA.horizon


@dataclass(frozen=True)
class ObstacleDetector:
    camera = SHARP_CAMERA
    provides = frozenset({"sightings", "obscured", "novelty"})

    layers: tuple[Conv, ...]
    scenes: UsualScenes

    @cached_property
    def _runtimes(self) -> list[Runtime]:
        return [Runtime(self.layers, strip.shape, EARLY if strip is NEAR else ()) for strip in STRIPS]

    @staticmethod
    def inputs(image: Pixels) -> list[Floats]:
        """The network's, for each strip."""
        return [strip_input(strip.cut(image), strip.horizon) for strip in STRIPS]

    def maps(self, image: Pixels) -> tuple[list[Floats], Floats]:
        """Each strip's cells as (`OUTPUTS`, rows, columns), and the scene's description."""
        outputs = [run(values) for run, values in zip(self._runtimes, self.inputs(image), strict=True)]
        return [own[0][0] for own in outputs], described(outputs[STRIPS.index(NEAR)][1:])

    def detect(self, image: Pixels) -> Detection:
        cells, description = self.maps(image)
        near = cells[STRIPS.index(NEAR)]
        if near.shape != _NEAR_CELLS:
            raise ValueError(f"a detector's cells must be {_NEAR_CELLS}, not {near.shape}")
        road = near[OBSCURED][ROAD]
        scores = {
            "obscured": 0.5 + 0.5 * float(np.tanh(road / 2).sum()) / road.size,
            "novelty": self.scenes.novelty(description),
        }
        return Detection(scores, sightings=sightings_of(cells))


def sightings_of(cells: Sequence[Floats]) -> Sightings:
    return Sightings(*_sightings(tuple(cells), _PLACES, _ON_ROAD, _HORIZON))


@compiler(error_model="numpy")
def _sightings(
    cells: tuple[Floats, ...], places: NDArray[np.float64], on_road: NDArray[np.float64], horizon: float
) -> tuple[Floats, Floats, Floats, Floats]:
    _, rows, columns = cells[0].shape  # the widest
    found = np.empty((3, len(cells) * rows * columns), np.float32)
    ends = np.empty((len(cells) * rows * columns, 2, 2), np.float32)
    count = 0
    for strip, row, column in np.ndindex(len(cells), rows, columns):
        if column >= cells[strip].shape[2] or cells[strip][THING, row, column] < FAINTEST:
            continue
        cell = cells[strip][:, row, column]
        top, left, shrink, nearest, furthest = places[strip]
        below = 1.0  # pixels from the horizon to the nearer end
        for end, output in enumerate((LEFT_COLUMN, RIGHT_COLUMN)):
            x = left + shrink * (CELL * (column + 0.5) + UNIT * cell[output])
            y = max(top + shrink * (CELL * (row + 0.5) + UNIT * cell[output + 1]), horizon + 1)
            below = max(below, y - horizon)
            right, ahead, scale = on_road[:, 0] * x + on_road[:, 1] * y + on_road[:, 2]
            ends[count, end] = right / scale, ahead / scale
        distance = min(ends[count, 0, 1], ends[count, 1, 1])
        if nearest <= distance <= furthest:
            found[:2, count] = cell[THING], cell[PERSON]
            found[2, count] = distance * shrink * UNIT * np.exp(cell[DEVIATION]) / below
            count += 1
    return found[0, :count], found[1, :count], ends[:count], found[2, :count]

"""A small second network that watches the road ahead, in colour.

A network trained to steer learns to ignore whatever never changed the steering, so its posterior stays
sure of itself before an obstacle. The lookout is trained to notice just such things.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from .layers import Conv, Floats, Pixels
from .runtime import Runtime

ROWS, COLUMNS = slice(24, 72), slice(16, 112)  # the part of a view that it watches
SHAPE = (3, ROWS.stop - ROWS.start, COLUMNS.stop - COLUMNS.start)
CELL = 8  # view pixels a side for each output
ROAD = slice(2, 6)  # rows of cells from the horizon to 4 m ahead
NEAR, RANGE = 16.0, 34.0
"""Metres within which it looks for obstacles and for hazards. Beyond the first, a thing is a few pixels, much like a
shadow, and there is time to slow down and look again."""
EARLY = (0, 1)  # the layers whose activations describe a scene
_LOGARITHMS = 3 * np.log(np.arange(256, dtype=np.float32) + 12)

Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the image


class Sighting(NamedTuple):
    obstacle: float  # log-odds that something stands in the path, near enough to brake for
    hazard: float  # log-odds of something in the path further on too, or of a person beside it
    obscured: float  # the share of the road ahead that cannot be seen
    novelty: float  # how unlike the training scenes this is; about 1 for a usual one
    cell: tuple[int, int]  # row and column of the likeliest obstacle or hazard


def lookout_input(patch: Pixels) -> Floats:
    """The watched part of a view as log ratios to the road's brightness, which a change of light leaves alone."""
    logs = np.asarray(cv2.LUT(np.concatenate(cv2.split(patch)), _LOGARITHMS)).reshape(SHAPE)
    return logs - np.float32(cv2.mean(logs[1, SHAPE[1] * 2 // 3 :])[0])


@dataclass(frozen=True)
class Lookout:
    layers: tuple[Conv, ...]
    usual: Floats  # the mean description of training scenes
    whitening: Floats  # makes their descriptions uncorrelated, with unit variance

    @cached_property
    def _runtime(self) -> Runtime:
        return Runtime(self.layers, SHAPE, EARLY)

    def maps(self, view: Pixels) -> tuple[Floats, Floats]:
        """Log-odds of an obstacle, a hazard and a spoilt view as (3, rows, columns), and the scene's description."""
        cells, *early = self._runtime(lookout_input(view[ROWS, COLUMNS]))
        return cells, np.sqrt(np.concatenate(early).ravel())

    def __call__(self, view: Pixels) -> Sighting:
        (obstacle, hazard, obscured), description = self.maps(view)
        near, far, road = int(obstacle.argmax()), int(hazard.argmax()), obscured[ROAD]
        distance = self.whitening @ (description - self.usual)
        return Sighting(
            obstacle.item(near),
            hazard.item(far),
            0.5 + 0.5 * float(np.tanh(road / 2).sum()) / road.size,
            (float(distance @ distance) / len(distance)) ** 0.5,
            divmod(near if obstacle.item(near) > 0 else far, obstacle.shape[1]),
        )

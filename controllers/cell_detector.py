"""The detector in a model of format 2. Each cell scores what stands in the path there, and knows no distance."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ..camera import DEFAULT_CAMERA, Pixels
from .cells import COLUMNS, GRID, ROWS, box_at
from .detector import Detection
from .nn.layers import Conv, Floats
from .nn.runtime import Runtime
from .scenes import EARLY, UsualScenes, described
from .strips import LOGARITHMS

SHAPE = (3, ROWS.stop - ROWS.start, COLUMNS.stop - COLUMNS.start)
ROAD = slice(2, 6)  # rows of cells from the horizon to 4 m ahead


@dataclass(frozen=True)
class CellDetector:
    camera = DEFAULT_CAMERA
    provides = frozenset({"obstacle", "hazard", "obscured", "novelty"})

    layers: tuple[Conv, ...]
    scenes: UsualScenes

    @cached_property
    def _runtime(self) -> Runtime:
        return Runtime(self.layers, SHAPE, EARLY)

    @staticmethod
    def inputs(image: Pixels) -> Floats:
        """A batch of one: the watched part of a view, as log ratios to the road's brightness."""
        logs = np.asarray(cv2.LUT(np.concatenate(cv2.split(image[ROWS, COLUMNS])), LOGARITHMS)).reshape(1, *SHAPE)
        return logs - np.float32(cv2.mean(logs[0, 1, SHAPE[1] * 2 // 3 :])[0])

    def detect(self, image: Pixels) -> Detection:
        (obstacle, hazard, obscured), *early = (output[0] for output in self._runtime(self.inputs(image)))
        nearest = int(obstacle.argmax())
        furthest = int(hazard.argmax())
        road = obscured[ROAD]
        scores = {
            "obstacle": obstacle.item(nearest),
            "hazard": hazard.item(furthest),
            "obscured": 0.5 + 0.5 * float(np.tanh(road / 2).sum()) / road.size,
            "novelty": self.scenes.novelty(described(early)),
        }
        likeliest = nearest if scores["obstacle"] > 0 else furthest
        return Detection(scores, box_at(*divmod(likeliest, GRID[1])))

"""The two strips of the sharp camera's image that the detector watches: the road far off, and near at half size.

A thing's size in pixels follows from its row below the horizon alone, so one network serves both.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..camera import SHARP_CAMERA, Pixels
from .nn.layers import Floats

ROWS = 40
CHANNELS = 4  # of the network's input
CELL = 8  # pixels a side for each output
MIDDLE = 64  # columns to either side of a strip's middle, whose nearest third of the rows gives the road's brightness
ROW_UNIT = 15.0  # pixels below the horizon, for an input of 1
_ROWS = np.arange(ROWS, dtype=np.float32)[:, None]


def logarithm[Float: np.floating](levels: NDArray[Float]) -> NDArray[Float]:
    """What the network gets for grey levels, before the road's own is taken off."""
    return 3 * np.log(levels + 12)


LOGARITHMS = logarithm(np.arange(256, dtype=np.float32))


class Strip(NamedTuple):
    top: int  # in the image's pixels, like the next
    left: int
    shrink: int
    reach: tuple[float, float]  # metres from the camera, between which its sightings count
    columns: int

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the network's input."""
        return CHANNELS, ROWS, self.columns

    @property
    def horizon(self) -> float:
        """In its own pixels, like the next."""
        return (SHARP_CAMERA.horizon - self.top) / self.shrink

    @property
    def focal_length(self) -> float:
        return SHARP_CAMERA.focal_length / self.shrink

    def cut(self, image: Pixels) -> Pixels:
        part = image[self.top : self.top + self.shrink * ROWS, self.left : self.left + self.shrink * self.columns]
        return np.asarray(cv2.resize(part, (self.columns, ROWS), interpolation=cv2.INTER_AREA), np.uint8)


FAR = Strip(68, 32, 1, (10.0, 50.0), 192)  # wide enough for the kerb in a bend of 60 m radius
NEAR = Strip(72, 0, 2, (0.0, 13.0), 128)
STRIPS = (FAR, NEAR)


def strip_input(pixels: Pixels, horizon: float) -> Floats:
    """Log ratios to the road's brightness, which a change of light leaves alone, and each row's place."""
    values = np.empty((CHANNELS, *pixels.shape[:2]), np.float32)
    cv2.LUT(np.concatenate(cv2.split(pixels)), LOGARITHMS, values[:3].reshape(-1, pixels.shape[1]))
    middle = pixels.shape[1] // 2
    values[:3] -= cv2.mean(values[1, ROWS * 2 // 3 :, max(middle - MIDDLE, 0) : middle + MIDDLE])[0]
    values[3] = (_ROWS - horizon) / ROW_UNIT - 1
    return values

"""From a camera image to what the networks see, and between steering angles and classes.

A *view* is the camera's image at 128x96. A *frame* is PilotNet's input: the view below the sky, in grey at 64x48, with
its exposure corrected.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ..camera import DEFAULT_CAMERA, Pixels
from ..settings import Settings
from .nn.layers import Floats

VIEW = DEFAULT_CAMERA.shape
FRAME = (48, 64)
MID_GREY = 128.0  # a corrected frame's mean
CONTRAST = 48.0  # and its standard deviation
LEAST_CONTRAST = 4.0  # keeps the gain finite


def exposed(image: Pixels) -> Pixels:
    """The image with a standard mean and contrast."""
    mean, deviation = (value.item() for value in cv2.meanStdDev(image.reshape(len(image), -1)))
    gain = CONTRAST / (deviation + LEAST_CONTRAST)
    return np.asarray(cv2.addWeighted(image, gain, image, 0, MID_GREY - gain * mean), np.uint8)


def normalised(pixels: Pixels) -> Floats:
    """PilotNet's fixed first layer."""
    return (pixels - np.float32(MID_GREY)) / np.float32(CONTRAST)


class Preprocessing(Settings):
    standardise: bool = True
    # Rows of the view that are cut off. A card without them must keep its digest.
    top: int = Field(default=0, ge=0, le=VIEW[0] - FRAME[0], exclude_if=lambda rows: not rows)

    def frame(self, view: Pixels) -> Pixels:
        return self.corrected(self.grey(view))

    def grey(self, view: Pixels) -> Pixels:
        grey = cv2.cvtColor(DEFAULT_CAMERA.resample(view)[self.top :], cv2.COLOR_RGB2GRAY)
        return np.asarray(cv2.resize(grey, FRAME[::-1], interpolation=cv2.INTER_AREA), np.uint8)

    def corrected(self, grey: Pixels) -> Pixels:
        return exposed(grey) if self.standardise else grey


class SteeringClasses(Settings):
    count: int = Field(default=21, ge=2, le=1001)
    spacing: float = Field(default=2.0, gt=0)  # degrees

    @property
    def limit(self) -> float:
        return (self.count - 1) / 2 * self.spacing

    @property
    def angles(self) -> NDArray[np.float64]:
        return np.arange(self.count, dtype=np.float64) * self.spacing - self.limit

    def position(self, degrees: ArrayLike) -> NDArray[np.float64]:
        """Angles on the scale of class numbers, not rounded."""
        return np.clip((np.asarray(degrees) + self.limit) / self.spacing, 0, self.count - 1)

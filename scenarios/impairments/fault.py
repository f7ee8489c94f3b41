"""What a camera fault is, and what several of them share."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from ...camera import Pixels

Shape = tuple[int, int]  # rows, columns
Field = NDArray[np.float32]  # a value for each pixel

Fault = Callable[[Pixels, float], Pixels]
"""From an episode's next image and the severity, which is above 0, to the spoiled image."""
FaultMaker = Callable[[np.random.Generator, Shape], Fault]


def pixel_grid(shape: Shape) -> tuple[Field, Field]:
    """Each pixel's column and row."""
    y, x = np.indices(shape, np.float32)
    return x, y


def resized(image: Pixels, shape: Shape) -> Pixels:
    method = cv2.INTER_AREA if shape[1] < image.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=method), np.uint8)


def shrunk(image: Pixels, factor: float) -> Pixels:
    rows, columns = (max(round(side / factor), 1) for side in image.shape[:2])
    return resized(image, (rows, columns))


def smeared(image: Pixels, share: float) -> Pixels:
    return np.asarray(cv2.blur(image, (int(share * image.shape[1]) | 1,) * 2), np.uint8)


def refracted(image: Pixels, x: Field, y: Field) -> Pixels:
    """Each pixel shows the one at its `x` and `y`."""
    return np.asarray(cv2.remap(image, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def covered(image: Pixels, layer: Pixels, opacity: Field) -> Pixels:
    return np.asarray(cv2.blendLinear(layer, image, opacity, 1 - opacity), np.uint8)

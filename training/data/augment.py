"""Changes to an image that should change neither the steering nor the warning."""

from functools import cache
from math import prod

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ...camera import Pixels
from ...controllers.nn.layers import Floats

MOST_NOISE = 16  # grey levels


@cache
def _grain() -> Floats:
    return np.random.default_rng(1).standard_normal(2**19, np.float32)


@cache
def _curves() -> Pixels:
    """Gamma curves, as look-up tables."""
    return (255 * np.linspace(0, 1, 256) ** np.geomspace(0.65, 1.5, 32)[:, None]).round().astype(np.uint8)


def grain(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """White noise of unit variance, far cheaper than fresh draws."""
    size = prod(shape)
    first = rng.integers(len(_grain()) - size)
    return _grain()[first : first + size].reshape(shape)


def noisy(image: Pixels, deviation: float, rng: np.random.Generator, gain: float = 1.0) -> Pixels:
    return np.asarray(cv2.addWeighted(image, gain, grain(image.shape, rng), deviation, 0, dtype=cv2.CV_8U), np.uint8)


def shade(image: Pixels, outline: ArrayLike, light: float, blue: float = 0.0) -> Pixels:
    """Scale the light inside a polygon of (column, row) corners. What the sky alone lights is `blue` by some share."""
    gain = np.full(image.shape, 128, np.uint8)
    cv2.fillPoly(
        gain,
        [np.multiply(outline, 16).astype(np.int32)],
        [128 * light * (1 + side * blue) for side in (-1, 0, 1)],
        shift=4,
    )
    return np.asarray(cv2.multiply(image, cv2.GaussianBlur(gain, (3, 3), 0.6), scale=1 / 128), np.uint8)


def vary(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Other light, a shadow across the road, more noise. Grey or colour."""
    shadow, light, noise, gain = rng.random(4).tolist()
    image = np.asarray(cv2.LUT(image, _curves()[rng.integers(32)]), np.uint8)
    if shadow < 0.25:
        rows, columns = image.shape[:2]
        corners = rng.uniform((-0.4, 0), (1.4, 1), (4, 2))
        corners[:, 1] = 0.42 + rng.uniform(0, 0.5) * (0.5 + 0.7 * corners[:, 1])
        image = shade(image, corners * (columns, rows), 0.5 + 0.4 * light)
    most_noise = MOST_NOISE if image.ndim == 3 else MOST_NOISE / 2  # a grey frame averages twelve values
    return noisy(image, most_noise * noise**3, rng, 0.6 + 0.55 * gain)

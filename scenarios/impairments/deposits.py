"""Water on the glass: drops, snow and frost."""

from functools import lru_cache

import cv2
import numpy as np

from ...camera import Pixels
from .fault import Fault, Field, Shape, covered, pixel_grid, refracted, smeared

# All at severity 1.
DROPS = 110
SETTLED_FLAKES = 900
FALLING_FLAKES = 40
NEEDLES = 500

DROP_FIELD = 3.5  # a drop shows this many times its own width of the scene, upside down
NEVER = 2.0  # a severity that is not reached


def _softened(cover: np.ndarray) -> Field:
    side = max(cover.shape[1] // 42, 1) | 1
    return np.asarray(cv2.blur(cover.astype(np.float32), (side, side)), np.float32).clip(0, 1)


def _settled(rng: np.random.Generator, shape: Shape, radii: np.ndarray) -> tuple[Field, np.ndarray]:
    """Discs that land one after another: the severity from which each pixel is covered, and the discs' centres."""
    centres = (rng.random((len(radii), 2)) * shape[::-1]).astype(int)
    arrival = np.full(shape, NEVER, np.float32)
    for number in reversed(range(len(radii))):
        cv2.circle(arrival, centres[number].tolist(), round(radii[number] * shape[1]), (number + 0.5) / len(radii), -1)
    return arrival, centres


def drops(rng: np.random.Generator, shape: Shape) -> Fault:
    arrival, centres = _settled(rng, shape, rng.uniform(0.025, 0.1, DROPS))
    own = centres[np.minimum((arrival * DROPS).astype(int), DROPS - 1)].astype(np.float32)
    x, y = (own - DROP_FIELD * (np.dstack(pixel_grid(shape)) - own)).transpose(2, 0, 1).astype(np.float32, order="C")

    @lru_cache(1)
    def opacity(severity: float) -> Field:
        return _softened(arrival < severity)

    return lambda image, severity: covered(image, smeared(refracted(image, x, y), 0.025), opacity(severity))


def snow(rng: np.random.Generator, shape: Shape) -> Fault:
    """Flakes fly past, and some stick. Those are lit by the scene behind them."""
    arrival, _ = _settled(rng, shape, rng.uniform(0.012, 0.04, SETTLED_FLAKES))
    lumps = cv2.resize(rng.uniform(105, 150, (24, 32)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    white = (lumps[..., None] * (0.97, 1, 1.05)).astype(np.uint8)

    @lru_cache(1)
    def opacity(severity: float) -> Field:
        return _softened(arrival < severity**2)

    def fall(image: Pixels, severity: float) -> Pixels:
        layer = np.asarray(cv2.addWeighted(smeared(image, 0.15), 0.55, white, 1, 0), np.uint8)
        flying = image.copy()
        starts = rng.random((int(FALLING_FLAKES * severity), 2)) * shape[::-1]
        ends = starts + 0.08 * (starts - (shape[1] / 2, shape[0] / 4))
        streaks = np.stack([starts, ends], axis=1).astype(np.int32)
        cv2.polylines(flying, list(streaks), False, (230, 232, 238), max(shape[1] // 128, 1))
        return covered(flying, layer, opacity(severity))

    return fall


def frost(rng: np.random.Generator, shape: Shape) -> Fault:
    """Needles of ice grow in from the rim, and scatter what is behind them."""
    x, y = pixel_grid(shape)
    rows, columns = shape
    crystals = np.zeros(shape, np.float32)
    starts = rng.random((NEEDLES, 2)) * (columns, rows)
    ends = starts + rng.normal(0, 0.05 * columns, (NEEDLES, 2))
    for start, end in zip(starts.astype(int).tolist(), ends.astype(int).tolist(), strict=True):
        cv2.line(crystals, start, end, rng.uniform(0.3, 1), max(columns // 128, 1))
    from_rim = 1 - np.hypot(x / columns - rng.uniform(0.4, 0.6), y / rows - rng.uniform(0.4, 0.6)) / 0.7
    arrival = (0.85 * from_rim - 0.15 * crystals).astype(np.float32)
    scatter_x, scatter_y = (0.06 * columns * rng.standard_normal((2, *shape))).astype(np.float32)
    seen_x = x + scatter_x
    seen_y = y + scatter_y
    ice = ((95 + 45 * crystals)[..., None] * (0.94, 1, 1.08)).astype(np.uint8)

    def freeze(image: Pixels, severity: float) -> Pixels:
        layer = np.asarray(cv2.addWeighted(refracted(smeared(image, 0.2), seen_x, seen_y), 0.5, ice, 1, 0), np.uint8)
        return covered(image, layer, np.clip(6 * (severity - arrival), 0, min(10 * severity, 1)))

    return freeze

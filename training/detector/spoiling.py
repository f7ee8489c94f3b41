"""Made-up ways to lose sight of the road: darkness, haze, glare and dirt."""

import cv2
import numpy as np

from ...camera import Pixels
from ...controllers.nn.layers import Floats
from ..data.augment import noisy

DARKNESS, HAZE, GLARE = range(3)
KINDS = 5  # the other two are dirt


def spoil(patch: Pixels, horizon: float, depth: float, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """Hide some of the scene. Also gives the share of each pixel that is lost.

    The road that is n rows below the horizon is `depth` / n metres away.
    """
    height, width, _ = patch.shape
    kind = rng.integers(KINDS)
    strength = rng.random()
    rows, columns = np.ogrid[:height, :width]
    veil = np.ones((height, width), np.float32)
    if kind == DARKNESS:
        gain = 0.01 * 50**strength
        contrast = gain * cv2.meanStdDev(patch.reshape(height, -1))[1].item()
        deviation = rng.uniform(1, 4)
        return noisy(patch, deviation, rng, gain), veil * np.float32(1 / (1 + contrast / deviation / 2))
    cover = rng.uniform(0.8, 1.2, 3) * rng.uniform(10, 240)
    if kind == HAZE:
        veil *= 1 - np.exp(-0.02 * 50**strength * depth / np.maximum(rows - horizon, 2))
        cover = 0.7 * cover.mean() + 0.3 * cover
    elif kind == GLARE:
        x, y = rng.uniform((0, -15), (width, height))
        squared_distance = ((columns - x) ** 2 + (rows - y) ** 2) / rng.uniform(15, 50) ** 2
        veil *= np.minimum(3 * strength / (1 + squared_distance) ** 2, 1)
        cover = rng.uniform(240, 275, 3)
    else:
        coarse = rng.random(rng.integers(2, 9, 2), np.float32)
        spots = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
        veil *= np.clip((1.1 * strength - spots) * rng.uniform(3, 12) + 0.5, 0, 1)
        seen_through = rng.uniform(0, 0.8)
        cover = cover * (1 - seen_through) * (0.7 + 0.6 * spots[..., None]) + seen_through * cv2.blur(patch, (19, 19))
    spoilt = np.clip(patch + veil[..., None] * (np.asarray(cover, np.float32) - patch), 0, 255).astype(np.uint8)
    return noisy(spoilt, rng.uniform(0, 3.5), rng), veil

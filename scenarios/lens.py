"""What happens to an image between the scene and the controller: glare, dirt, darkness and sensor noise."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..camera import Pixels
from ..seeding import random_stream
from .episode import Episode


@cache
def _noise(size: int) -> NDArray[np.float32]:
    """Each frame takes a random stretch of this, which is far cheaper than fresh draws."""
    return np.random.default_rng(0).standard_normal(size + 2**18, np.float32)


class Lens:
    def __init__(self, episode: Episode) -> None:
        self._kind = episode.scenario.impairment.kind if episode.scenario.impairment else None
        self._sigma = episode.scenario.noise * 255
        self._rng = random_stream(episode.seed, "lens")
        self._spot = self._rng.uniform((0.3, 0.25), (0.7, 0.55))
        self._blotches = self._rng.random((6, 8), np.float32)

    def __call__(self, image: Pixels, severity: float) -> Pixels:
        gain = 1.0
        if severity > 0:
            if self._kind == "darkness":
                gain = 0.01**severity
            elif self._kind == "glare":
                image = self._glare(image, severity)
            elif self._kind == "dirty_lens":
                image = self._dirt(image, severity)
        first = self._rng.integers(2**18)
        noise = _noise(image.size)[first : first + image.size].reshape(image.shape)
        return np.asarray(cv2.addWeighted(image, gain, noise, self._sigma, 0, dtype=cv2.CV_8U), np.uint8)

    def _glare(self, image: Pixels, severity: float) -> Pixels:
        rows, columns = image.shape[:2]
        y, x = np.ogrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j]
        spread = 0.1 + 0.4 * severity
        glow = 520 * severity * np.exp(-((x - self._spot[0]) ** 2 + (y - self._spot[1]) ** 2) / (2 * spread**2))
        return np.minimum(image + glow[..., None] * (1, 0.97, 0.9), 255).astype(np.uint8)

    def _dirt(self, image: Pixels, severity: float) -> Pixels:
        """Mud covers about `severity` of the lens, and smears what is beside it."""
        rows, columns = image.shape[:2]
        field = cv2.resize(self._blotches, (columns, rows), interpolation=cv2.INTER_CUBIC)[..., None]
        cover = np.clip((1.2 * severity - 0.1 - field) * 5 + 0.5, 0, 1) * min(severity * 10, 1)
        smeared = cv2.blur(image, (columns // 8, columns // 8))
        mud = 0.35 * smeared + (0.5 + 0.5 * field) * (70, 55, 38)
        return (image + cover * (mud - image)).astype(np.uint8)

"""What happens to an image between the scene and the controller: glare, dirt, darkness, faults and noise."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..camera import DEFAULT_CAMERA, Pixels
from ..seeding import random_stream
from .episode import Episode
from .impairments import deposits, electronics, optics
from .impairments.fault import Fault, FaultMaker

SPARE_NOISE = 2**18  # values beyond one frame's

BEFORE_SENSOR: dict[str, FaultMaker] = {
    "knocked_mount": optics.knocked_mount,
    "defocus": optics.defocus,
    "shake": optics.shake,
    "cracked_lens": optics.cracked_lens,
    "drops": deposits.drops,
    "snow": deposits.snow,
    "frost": deposits.frost,
}
AFTER_SENSOR: dict[str, FaultMaker] = {  # so they act on its noise too
    "colour_cast": electronics.colour_cast,
    "compression": electronics.compression,
    "torn_rows": electronics.torn_rows,
    "dead_columns": electronics.dead_columns,
    "interference": electronics.interference,
}


@cache
def _noise(size: int) -> NDArray[np.float32]:
    """Each frame takes a random slice of this, which is far cheaper than fresh draws."""
    return np.random.default_rng(0).standard_normal(size + SPARE_NOISE, np.float32)


class Lens:
    def __init__(self, episode: Episode) -> None:
        self._kind = episode.impairment_kind
        self._sigma = episode.scenario.noise * 255
        self._rng = random_stream(episode.seed, "lens")
        self._glare_centre = self._rng.uniform((0.3, 0.25), (0.7, 0.55))
        self._blotches = self._rng.random((6, 8), np.float32)
        self._fault: Fault | None = None

    def __call__(self, image: Pixels, severity: float) -> Pixels:
        kind = self._kind if severity > 0 else None
        gain = 0.01**severity if kind == "darkness" else 1.0
        if kind == "glare":
            image = self._glare(image, severity)
        elif kind == "dirty_lens":
            image = self._dirt(image, severity)
        elif kind in BEFORE_SENSOR:
            image = self._spoiled(BEFORE_SENSOR[kind], image, severity)
        first = self._rng.integers(SPARE_NOISE)
        noise = _noise(image.size)[first : first + image.size].reshape(image.shape)
        sigma = self._sigma * max(image.shape[1] / DEFAULT_CAMERA.width, 1)  # smaller pixels catch less light
        image = np.asarray(cv2.addWeighted(image, gain, noise, sigma, 0, dtype=cv2.CV_8U), np.uint8)
        return self._spoiled(AFTER_SENSOR[kind], image, severity) if kind in AFTER_SENSOR else image

    def _spoiled(self, make: FaultMaker, image: Pixels, severity: float) -> Pixels:
        if self._fault is None:
            [rng] = self._rng.spawn(1)  # the noise stays that of the same drive without the fault
            self._fault = make(rng, (image.shape[0], image.shape[1]))
        return self._fault(image, float(severity))

    def _glare(self, image: Pixels, severity: float) -> Pixels:
        rows, columns = image.shape[:2]
        y, x = np.ogrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j]
        spread = 0.1 + 0.4 * severity
        squared_distance = (x - self._glare_centre[0]) ** 2 + (y - self._glare_centre[1]) ** 2
        glow = 520 * severity * np.exp(-squared_distance / (2 * spread**2))
        return np.minimum(image + glow[..., None] * (1, 0.97, 0.9), 255).astype(np.uint8)

    def _dirt(self, image: Pixels, severity: float) -> Pixels:
        """Mud covers about `severity` of the lens, and smears what is beside it."""
        rows, columns = image.shape[:2]
        field = cv2.resize(self._blotches, (columns, rows), interpolation=cv2.INTER_CUBIC)[..., None]
        cover = np.clip((1.2 * severity - 0.1 - field) * 5 + 0.5, 0, 1) * min(severity * 10, 1)
        smeared = cv2.blur(image, (max(columns // 8, 1),) * 2)
        mud = 0.35 * smeared + (0.5 + 0.5 * field) * (70, 55, 38)
        return (image + cover * (mud - image)).astype(np.uint8)

"""Which frames a member learns from next."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor


class HardExampleSampler:
    """Draws batches in which frames that went badly when last seen come up more often.

    Nearly all of a drive is easy. What decides safety is the odd parked car or lamp post's shadow.
    """

    def __init__(self, frames: int, share: float, rng: np.random.Generator) -> None:
        self._losses = np.full(frames, 1e-6)
        self._share = share
        self._rng = rng

    def draw(self, size: int) -> NDArray[np.intp]:
        hard = int(size * self._share)
        running = self._losses.cumsum()
        by_loss = running.searchsorted(self._rng.random(hard) * running[-1])
        return np.concatenate([self._rng.integers(len(running), size=size - hard), by_loss])

    def update(self, chosen: NDArray[np.intp], losses: Tensor) -> None:
        self._losses[chosen] = 0.5 * self._losses[chosen] + losses.detach().clamp(1e-6, 3).cpu().numpy()

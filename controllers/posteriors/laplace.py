"""A Laplace approximation about a network that was trained elsewhere."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..nn.layers import Dense, Floats, run_dense


@dataclass(frozen=True)
class Laplace:
    """One dense layer, in which each sample adds its own linear function of the features to the steering.

    That is `shifts` of the features, in degrees, weighted by independent standard normals. A degree adds `tilt` to the
    logits. So the mean is the network as it was, and the samples spread as far as the features are unusual.
    """

    kind: ClassVar[str] = "laplace"
    head: Dense
    shifts: Dense
    tilt: Floats  # (classes,)

    @property
    def mean(self) -> tuple[Dense, ...]:
        return (self.head,)

    def sample_logits(self, features: Floats, samples: int, rng: np.random.Generator) -> Floats:
        deviation = np.linalg.norm(run_dense([self.shifts], features))
        logits = np.outer(deviation * self.tilt, rng.standard_normal(samples, np.float32))
        return np.asarray(logits + run_dense(self.mean, features)[:, None], np.float32)

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        draws = rng.standard_normal((samples, len(self.shifts.bias)), np.float32)
        weight = self.head.weight + self.tilt[:, None] * (draws @ self.shifts.weight)[:, None]
        bias = self.head.bias + np.outer(draws @ self.shifts.bias, self.tilt)
        return (Dense(np.asarray(weight, np.float32), np.asarray(bias, np.float32)),)

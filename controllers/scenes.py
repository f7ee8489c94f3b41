"""How unlike the scenes of its training a detector finds one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .nn.layers import Floats

EARLY = (0, 1)  # the layers whose activations describe a scene


def described(means: Sequence[Floats]) -> Floats:
    """A scene, from each channel's mean activation in those layers."""
    return np.sqrt(np.concatenate(means).ravel())


@dataclass(frozen=True)
class UsualScenes:
    mean: Floats  # of their descriptions
    whitening: Floats  # makes those uncorrelated, with unit variance

    @classmethod
    def of(cls, descriptions: Floats) -> Self:
        mean = descriptions.mean(0)
        variances, axes = np.linalg.eigh(np.cov(descriptions.T))
        whitening = axes.T / np.sqrt(variances + 0.01 * variances.mean() + 1e-9)[:, None]
        whitening /= np.sqrt(np.mean(((descriptions - mean) @ whitening.T) ** 2)) + 1e-9
        return cls(mean, whitening.astype(np.float32))

    def novelty(self, description: Floats) -> float:
        """About 1 for a usual scene."""
        distance = self.whitening @ (description - self.mean)
        return (float(distance @ distance) / len(distance)) ** 0.5

"""Concrete dropout."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..nn.layers import Dense, Floats
from .sampling import drop, random_bits


@dataclass(frozen=True)
class Dropout:
    """Learnt dropout rates on the inputs of every layer but the first."""

    kind: ClassVar[str] = "mcd"
    mean: tuple[Dense, ...]
    rates: Floats

    def sample_logits(self, features: Floats, samples: int, rng: np.random.Generator) -> Floats:
        values = np.repeat((self.mean[0].weight @ features)[:, None], samples, axis=1)
        for before, layer, rate in zip(self.mean, self.mean[1:], self.rates.tolist(), strict=False):
            drop(values, before.bias, rate, random_bits(rng, len(values), samples))
            values = layer.weight @ values
        values += self.mean[-1].bias[:, None]
        return values

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        layers = []
        for layer, rate in zip(self.mean, [0.0, *self.rates.tolist()], strict=True):
            kept = rng.random((samples, 1, layer.weight.shape[1])) >= rate
            layers.append(Dense(layer.weight * kept / np.float32(1 - rate), np.tile(layer.bias, (samples, 1))))
        return tuple(layers)

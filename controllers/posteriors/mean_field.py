"""Mean-field variational inference."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..nn.layers import Dense, Floats, run_dense
from .sampling import first_gaussian, next_gaussian, normal_quantiles, random_bits


@dataclass(frozen=True)
class MeanField:
    """Independent normal weights, from variational inference."""

    kind: ClassVar[str] = "vi"
    mean: tuple[Dense, ...]
    deviation: tuple[Dense, ...]

    @cached_property
    def _variance(self) -> list[Dense]:
        return [Dense(layer.weight**2, layer.bias**2) for layer in self.deviation]

    def sample_logits(self, features: Floats, samples: int, rng: np.random.Generator) -> Floats:
        # Given its input, a layer's outputs are independent normals: draw those, not the weights.
        quantiles = normal_quantiles()
        centre = run_dense(self.mean[:1], features)
        spread = np.sqrt(run_dense(self._variance[:1], features**2))
        values, squares = first_gaussian(centre, spread, random_bits(rng, len(centre), samples), quantiles)
        for mean, variance in zip(self.mean[1:], self._variance[1:], strict=True):
            values = mean.weight @ values
            squares = variance.weight @ squares
            floor = -np.inf if mean is self.mean[-1] else 0.0
            bits = random_bits(rng, len(values), samples)
            next_gaussian(values, squares, mean.bias, variance.bias, floor, bits, quantiles)
        return values

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        def draw(mean: Floats, deviation: Floats) -> Floats:
            return np.asarray(mean + deviation * rng.standard_normal((samples, *mean.shape), np.float32), np.float32)

        pairs = zip(self.mean, self.deviation, strict=True)
        return tuple(Dense(draw(mean.weight, spread.weight), draw(mean.bias, spread.bias)) for mean, spread in pairs)

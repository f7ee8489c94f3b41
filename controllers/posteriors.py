"""Distributions over the weights of PilotNet's head, behind one interface."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from .layers import Dense, Floats, run_dense
from .sampling import drop, first_gaussian, next_gaussian, normal_quantiles, one_thread, random_bits


class Posterior(Protocol):
    kind: ClassVar[str]

    @property
    def mean(self) -> tuple[Dense, ...]:
        """One head of the right shape. It is the posterior's mean unless that is a `Chain`, which has none."""
        ...

    def sample_logits(self, features: Floats, samples: int, rng: np.random.Generator) -> Floats:
        """(classes, samples) for one frame, distributed as under `sample_weights` but far quicker."""
        ...

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        """Independent heads, stacked along each array's first axis."""
        ...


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
        with one_thread():
            for mean, variance in zip(self.mean[1:], self._variance[1:], strict=True):
                values, squares = mean.weight @ values, variance.weight @ squares
                floor, bits = -np.inf if mean is self.mean[-1] else 0.0, random_bits(rng, len(values), samples)
                next_gaussian(values, squares, mean.bias, variance.bias, floor, bits, quantiles)
        return values

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        def draw(mean: Floats, deviation: Floats) -> Floats:
            return np.asarray(mean + deviation * rng.standard_normal((samples, *mean.shape), np.float32), np.float32)

        pairs = zip(self.mean, self.deviation, strict=True)
        return tuple(Dense(draw(mean.weight, spread.weight), draw(mean.bias, spread.bias)) for mean, spread in pairs)


@dataclass(frozen=True)
class Dropout:
    """Learnt dropout rates on the inputs of every layer but the first."""

    kind: ClassVar[str] = "mcd"
    mean: tuple[Dense, ...]
    rates: Floats

    def sample_logits(self, features: Floats, samples: int, rng: np.random.Generator) -> Floats:
        values = np.repeat((self.mean[0].weight @ features)[:, None], samples, axis=1)
        with one_thread():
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


@dataclass(frozen=True)
class Chain:
    """The draws that Hamiltonian Monte Carlo kept, each as likely as the next.

    Guarantees are about this finite set; the model's validation says how well it stands for the posterior.
    """

    kind: ClassVar[str] = "hmc"
    draws: tuple[Dense, ...]

    @property
    def mean(self) -> tuple[Dense, ...]:
        """The last draw, which stands for no other. An average would be no network: hidden units can trade places."""
        return tuple(Dense(layer.weight[-1], layer.bias[-1]) for layer in self.draws)

    def sample_logits(self, features: Floats, samples: int, rng: np.random.Generator) -> Floats:
        with one_thread():
            logits = run_dense(self.draws, features)
        return np.ascontiguousarray(logits.T).take(rng.integers(len(logits), size=samples), axis=1)

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        chosen = rng.integers(len(self.draws[0].bias), size=samples)
        return tuple(Dense(layer.weight[chosen], layer.bias[chosen]) for layer in self.draws)


@dataclass(frozen=True)
class DeepEnsemble(Chain):
    """Heads trained apart, from different starts and on different batches, each as likely as the next."""

    kind: ClassVar[str] = "ensemble"

"""Finite sets of heads: Hamiltonian Monte Carlo's draws, and deep ensembles."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..nn.layers import Dense, Floats, run_dense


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
        logits = run_dense(self.draws, features)
        return np.ascontiguousarray(logits.T).take(rng.integers(len(logits), size=samples), axis=1)

    def sample_weights(self, samples: int, rng: np.random.Generator) -> tuple[Dense, ...]:
        chosen = rng.integers(len(self.draws[0].bias), size=samples)
        return tuple(Dense(layer.weight[chosen], layer.bias[chosen]) for layer in self.draws)


@dataclass(frozen=True)
class DeepEnsemble(Chain):
    """Heads trained apart, from different starts and on different batches, each as likely as the next."""

    kind: ClassVar[str] = "ensemble"

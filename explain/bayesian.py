"""A network with uncertain weights, and probabilities estimated from samples of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..controllers.model import Model
from ..controllers.nn.layers import Dense, Floats, Layer, unstacked
from ..controllers.posteriors.posterior import Posterior
from ..controllers.preprocessing import FRAME
from ..errors import SteerwatchError
from .networks.network import Network

MAX_SAMPLES = 100_000
AT_A_TIME = 20  # heads held in memory


@dataclass(frozen=True, eq=False)
class BayesianNetwork:
    """Fixed layers, of which there may be none, and then dense layers drawn from a posterior."""

    shape: tuple[int, ...]
    posterior: Posterior
    trunk: tuple[Layer, ...] = ()

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls((1, *FRAME), model.posterior, model.trunk)

    @cached_property
    def _fixed(self) -> Network:
        return Network.taking(*self.shape).then(self.trunk)

    @cached_property
    def mean(self) -> Network:
        return self.with_head(self.posterior.mean)

    def features(self, point: Floats) -> Floats:
        """What the head receives."""
        values = self._fixed.logits(point).astype(np.float32)
        return np.maximum(values, 0) if self.trunk else values

    def with_head(self, head: tuple[Dense, ...]) -> Network:
        return self._fixed.then(head)

    def heads(self, samples: int, rng: np.random.Generator) -> Iterator[tuple[Dense, ...]]:
        if not 1 <= samples <= MAX_SAMPLES:
            raise SteerwatchError(f"Cannot draw {samples} posterior samples. Ask for 1 to {MAX_SAMPLES:,}.")
        for done in range(0, samples, AT_A_TIME):
            yield from unstacked(self.posterior.sample_weights(min(AT_A_TIME, samples - done), rng))

    def networks(self, samples: int, rng: np.random.Generator) -> Iterator[Network]:
        return map(self.with_head, self.heads(samples, rng))

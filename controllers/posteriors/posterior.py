"""What every distribution over the weights of PilotNet's head offers."""

from typing import ClassVar, Protocol

import numpy as np

from ..nn.layers import Dense, Floats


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

"""One whole network of a model's posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .nn.layers import Dense, Floats, Layer, without_dead_channels
from .nn.runtime import Runtime
from .posteriors.posterior import Posterior
from .preprocessing import CONTRAST, FRAME, MID_GREY

MAX_MEMBERS = 64


@dataclass(frozen=True)
class Member:
    """Logits are `head(relu(trunk(normalised(frame))))`, for a head drawn from `posterior`."""

    trunk: tuple[Layer, ...]
    posterior: Posterior
    lane: tuple[Dense, ...] = ()  # from the same features to a reading of the lane, if it was taught one

    @cached_property
    def _runtime(self) -> Runtime:
        # Training for narrow bounds switches some channels off for good.
        return Runtime(without_dead_channels(self.trunk, MID_GREY / CONTRAST), (1, *FRAME))

    def features(self, values: Floats) -> Floats:
        """Of a normalised frame."""
        return np.maximum(self._runtime(values)[0][0], 0)

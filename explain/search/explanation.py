"""What a search for the cheapest robust set gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..networks.network import Mask

Features = tuple[int, ...]


def features_of(mask: Mask) -> Features:
    return tuple(np.flatnonzero(mask).tolist())


@dataclass(frozen=True)
class Explanation:
    features: Features  # proved robust
    cost: float
    lower_bound: float  # no robust set costs less
    optimal: bool
    seconds: float
    collection: tuple[Features, ...]  # the sets of this cost that were proved robust
    complete: bool  # proved to be all the optimal sets
    unbroken: Features = ()  # the cheapest set that no attack broke, proved or not

    def summary(self) -> dict[str, Any]:
        proof = {"lower_bound": self.lower_bound, "optimal": self.optimal, "seconds": round(self.seconds, 3)}
        return {"explanation": self.features, "cost": self.cost, **proof, "unbroken": self.unbroken}

"""Between which decisions a posterior's samples are split."""

from typing import NamedTuple

import numpy as np

from ...controllers.nn.layers import Floats
from ...monitor.signals.measures import TOLERANCE
from ..bayesian import BayesianNetwork
from ..driving.witness import PREDICTING_SAMPLES

LEAST_SHARE = 0.1  # of the samples, that make a side


class Side(NamedTuple):
    decision: int
    share: float  # of the samples; each counts for the first side that it is within the tolerance of


def sides_of(network: BayesianNetwork, point: Floats, seed: int) -> list[Side]:
    """The largest first."""
    logits = network.posterior.sample_logits(network.features(point), PREDICTING_SAMPLES, np.random.default_rng(seed))
    left = np.bincount(logits.argmax(0), minlength=len(logits)) / PREDICTING_SAMPLES
    sides: list[Side] = []
    while left.any():
        decision = int(left.argmax())
        agreeing = abs(np.arange(len(left)) - decision) <= TOLERANCE
        sides.append(Side(decision, float(left[agreeing].sum())))
        left[agreeing] = 0
    first, *rest = sorted(sides, key=lambda side: -side.share)
    return [first, *(side for side in rest if side.share >= LEAST_SHARE)]

"""Which one network stands for the posterior when a decision is explained."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...controllers.nn.layers import Floats, run_dense, unstacked
from ...controllers.posteriors.chain import Chain, DeepEnsemble
from ...errors import SteerwatchError
from ..bayesian import BayesianNetwork, Sample
from ..networks.network import Doubles

SEARCHED_SAMPLES = 200
PREDICTING_SAMPLES = 4000


class Witness(NamedTuple):
    sample: Sample
    name: str
    number: int | None  # its place among its member's own draws, or else among all those drawn; None for a mean


class NoWitness(SteerwatchError):
    """The posterior's average can favour a class that none of its networks does."""


def predicted(network: BayesianNetwork, point: Floats, seed: int) -> int:
    """The class with the most predictive probability, which is how the car decides."""
    logits = network.posterior.sample_logits(network.features(point), PREDICTING_SAMPLES, np.random.default_rng(seed))
    return int(_probabilities(logits.T).mean(0).argmax())


def witness(network: BayesianNetwork, point: Floats, decision: int, tolerance: int, seed: int) -> Witness:
    """A member's mean network, if members have one and any agrees with the decision. Otherwise a sample.

    Of several, it is the most typical of those that come nearest to the decision.
    """
    several = len(network.members) > 1
    features = [member.features(point) for member in network.members]

    def nearest(candidates: Sequence[tuple[int | None, Sample]], kind: str) -> Witness | None:
        logits = [run_dense(sample.head, features[sample.member.number]) for _, sample in candidates]
        probabilities = _probabilities(np.array(logits))
        miss = abs(probabilities.argmax(1) - decision)
        oddness = abs(probabilities - probabilities.mean(0)).sum(1)
        best = int(np.lexsort((oddness, miss))[0])
        number, sample = candidates[best]
        is_whole = network.imported and isinstance(sample.member.posterior, Chain)
        name = "the network" if is_whole else kind if number is None else f"{kind} {number}"
        name += f" of member {sample.member.number}" if several else ""
        return Witness(sample, name, number) if miss[best] <= tolerance else None

    candidates = [
        (number, Sample(member, head))
        for member in network.members
        if isinstance(member.posterior, Chain)
        for number, head in enumerate(unstacked(member.posterior.draws))
    ]
    if network.posterior.kind == DeepEnsemble.kind:
        kind = "ensemble head" if several else "ensemble member"
    elif candidates:
        kind = "posterior draw"
    elif found := nearest([(None, mean) for mean in network.means], "the mean network"):
        return found
    else:
        candidates = list(enumerate(network.samples(SEARCHED_SAMPLES, np.random.default_rng(seed))))
        kind = "posterior sample"
    if found := nearest(candidates, kind):
        return found
    raise NoWitness(f"none of {len(candidates)} {kind}s makes that decision on its own")


def _probabilities(logits: Floats) -> Doubles:
    odds = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64)
    return odds / odds.sum(1, keepdims=True)

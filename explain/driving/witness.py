"""Which one network stands for the posterior when a decision is explained."""

from typing import NamedTuple

import numpy as np

from ...controllers.nn.layers import Floats, run_dense, unstacked
from ...controllers.posteriors.chain import Chain, DeepEnsemble
from ...errors import SteerwatchError
from ..bayesian import BayesianNetwork
from ..networks.network import Doubles, Network

SEARCHED_SAMPLES = 200
PREDICTING_SAMPLES = 4000


class Witness(NamedTuple):
    network: Network
    name: str
    sample: int | None  # its place among the posterior's own draws, or else among those drawn; None for the mean


class NoWitness(SteerwatchError):
    """The posterior's average can favour a class that none of its networks does."""


def predicted(network: BayesianNetwork, point: Floats, seed: int) -> int:
    """The class with the most predictive probability, which is how the car decides."""
    logits = network.posterior.sample_logits(network.features(point), PREDICTING_SAMPLES, np.random.default_rng(seed))
    return int(_probabilities(logits.T).mean(0).argmax())


def witness(network: BayesianNetwork, point: Floats, decision: int, tolerance: int, seed: int) -> Witness:
    """The mean network, if there is one and it agrees with the decision. Otherwise the most typical of the samples
    that come nearest to the decision."""
    posterior = network.posterior
    if isinstance(posterior, Chain):
        heads = list(unstacked(posterior.draws))
        kind = "ensemble member" if isinstance(posterior, DeepEnsemble) else "posterior draw"
    elif abs(network.mean.logits(point).argmax() - decision) <= tolerance:
        return Witness(network.mean, "the mean network", None)
    else:
        heads = list(network.heads(SEARCHED_SAMPLES, np.random.default_rng(seed)))
        kind = "posterior sample"
    features = network.features(point)
    probabilities = _probabilities(np.array([run_dense(head, features) for head in heads]))
    miss = abs(probabilities.argmax(1) - decision)
    oddness = abs(probabilities - probabilities.mean(0)).sum(1)
    best = int(np.lexsort((oddness, miss))[0])
    if miss[best] > tolerance:
        raise NoWitness(f"none of {len(heads)} {kind}s makes that decision on its own")
    return Witness(network.with_head(heads[best]), f"{kind} {best}", best)


def _probabilities(logits: Floats) -> Doubles:
    odds = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64)
    return odds / odds.sum(1, keepdims=True)

"""Bayes-optimal robust explanations, and the probability that a decision is robust."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..progress import Progress, silent
from ..stats import chernoff_samples
from .bayesian import BayesianNetwork
from .estimates import ProbabilityEstimate, estimate
from .networks.network import Network
from .ore import SAME_COST, Explanation, Features, Search, checked_timeout
from .problem import Problem
from .search.ensemble import Ensemble
from .verify.relaxation import SharedBounds
from .verify.verifier import Verifier, start_clock

CHOOSING = 0.6  # of the time; the rest goes to fresh samples
HEAD_START = 5  # the first sample has nothing to start from, and gets this many shares of time
HINTS = 4


@dataclass(frozen=True)
class BayesianExplanation:
    """Why some posterior samples make one decision. Both probabilities are over fresh samples that make it."""

    decision: int
    ensemble: Ensemble
    probability: ProbabilityEstimate  # that the B-ORCE is one of a sample's optimal explanations
    robust: ProbabilityEstimate  # that it is robust, optimal or not

    @property
    def proved(self) -> bool:
        """Whether the B-ORCE was proved robust for every sample that makes the decision, fresh ones included."""
        return self.ensemble.covered == len(self.ensemble.explanations) and self.robust.probability == 1

    @property
    def lower_bound(self) -> float:
        """No sample that chose the B-ORCE has a robust set that costs less."""
        return min(own.lower_bound for own in self.ensemble.explanations)


class _Samples:
    """Verifiers for one posterior sample after another, each given what the others found."""

    def __init__(self, network: BayesianNetwork, problem: Problem, seed: int, deadline: float, shares: float) -> None:
        self._problem, self._seed, self.deadline, self.shares = problem, seed, deadline, shares
        self._bounds = SharedBounds(len(network.trunk))
        self._last: dict[int, Verifier] = {}

    def verifier(self, network: Network, decision: int | None = None) -> Verifier:
        verifier = Verifier(self._problem.of(network, decision), self._seed, self._bounds)
        if last := self._last.get(verifier.problem.decision):
            verifier.mixes, verifier.attacker.memory = last.mixes, last.attacker.memory
        self._last[verifier.problem.decision] = verifier
        return verifier

    def allot(self, shares: float = 1) -> float:
        """The deadline for the next sample. Time that one leaves goes to the rest."""
        now, self.shares = time.monotonic(), self.shares - shares
        return now + (self.deadline - now) * shares / (self.shares + shares)


def explain_bayesian(
    network: BayesianNetwork,
    problem: Problem,
    *,
    samples: int = 100,
    costs: ArrayLike | None = None,
    timeout: float = 60.0,
    seed: int = 0,
    progress: Progress = silent,
) -> list[BayesianExplanation]:
    """One reason for each decision that the samples make, the commonest first. `problem` gives the input, the box and
    the tolerance. `samples` choose each B-ORCE and as many fresh ones judge it, which would otherwise flatter it."""
    start, rng = start_clock(), np.random.default_rng(seed)
    source = _Samples(network, problem, seed, start + CHOOSING * checked_timeout(timeout), samples + HEAD_START - 1)
    found: dict[int, list[Explanation]] = defaultdict(list)
    popular: dict[int, Counter[Features]] = defaultdict(Counter)
    for done, sample in enumerate(network.networks(samples, rng)):
        deadline = source.allot(1 if done else HEAD_START)
        search = Search(source.verifier(sample), costs)
        decision = search.verifier.problem.decision
        hints = popular[decision] or sum(popular.values(), Counter[Features]())
        explanation = search.run(deadline, True, [features for features, _ in hints.most_common(HINTS)])
        found[decision].append(explanation)
        popular[decision].update(features for features in explanation.collection if len(features) < problem.features)
        progress("Explaining posterior samples", done + 1, samples)
    ensembles = {decision: Ensemble(problem.features, tuple(own)) for decision, own in found.items()}

    source.deadline, source.shares = start + timeout, samples
    trials: dict[int, list[tuple[bool | None, bool | None, bool]]] = defaultdict(list)
    for done, sample in enumerate(network.networks(samples, rng)):
        deadline, verifier = source.allot(), source.verifier(sample)
        if (decision := verifier.problem.decision) in ensembles:
            hints = [features for features, _ in popular[decision].most_common(HINTS)]
            trials[decision].append(_judge(Search(verifier, costs), ensembles[decision].covering, hints, deadline))
        progress("Judging on fresh samples", done + 1, samples)

    def reason(decision: int) -> BayesianExplanation:
        optimal, robust, likely = ([trial[k] for trial in trials[decision]] for k in range(3))
        return BayesianExplanation(
            decision, ensembles[decision], estimate(optimal, likely=likely.count(True)), estimate(robust)
        )

    return [reason(decision) for decision in sorted(found, key=lambda decision: -len(found[decision]))]


def _judge(
    search: Search, covering: Features, hints: list[Features], deadline: float
) -> tuple[bool | None, bool | None, bool]:
    """Whether the set is optimal, whether it is robust, and whether it is the best proved though not proved best."""
    fixed, search.deadline = search.verifier.problem.mask(covering), deadline
    if search.test(fixed).counterexample is not None:
        return False, False, False
    explanation = search.run(deadline, hints=hints)
    robust = search.settle(fixed).holds
    if robust is False or explanation.cost < search.cost(fixed) * (1 - SAME_COST):
        return False, robust, False
    if robust and search.optimal:
        return True, True, False
    return None, robust, bool(robust)


def robustness(
    network: BayesianNetwork,
    problem: Problem,
    fixed: Iterable[int] = (),
    *,
    error: float = 0.05,
    confidence: float = 0.95,
    samples: int | None = None,
    timeout: float = 60.0,
    seed: int = 0,
    progress: Progress = silent,
) -> ProbabilityEstimate:
    """The probability that a posterior sample holds `problem`'s decision throughout the box, with some features fixed.

    Unless `samples` is given, the Chernoff bound sets their number from the error and the confidence.
    """
    samples = chernoff_samples(error, confidence) if samples is None else samples
    source = _Samples(network, problem, seed, start_clock() + checked_timeout(timeout), samples + HEAD_START - 1)
    mask, trials = problem.mask(fixed), []
    for done, sample in enumerate(network.networks(samples, np.random.default_rng(seed))):
        deadline = source.allot(1 if done else HEAD_START)
        holds = replace(problem, network=sample).holds_at(problem.point)
        trials.append(holds and source.verifier(sample, problem.decision).decide(mask, deadline).holds)
        progress("Verifying posterior samples", done + 1, samples)
    return estimate(trials, confidence)

"""Bayes-optimal robust explanations (B-OREs), and the probability that a decision is robust."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..progress import Progress, silent
from ..stats import chernoff_samples
from .bayesian import BayesianNetwork
from .estimates import ProbabilityEstimate, estimate
from .networks.network import Network
from .problem import Problem
from .search.anytime import Search, checked_timeout, just_below
from .search.ensemble import Ensemble
from .search.explanation import Explanation, Features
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


class _Judged(NamedTuple):
    """What one fresh sample says of a B-ORCE. None is undecided."""

    optimal: bool | None
    robust: bool | None
    best_found: bool = False  # it is the best set proved, though not proved to be the best


class _Verifiers:
    """Verifiers for one posterior sample after another, each given what the others found."""

    def __init__(self, network: BayesianNetwork, problem: Problem, seed: int) -> None:
        self._problem = problem
        self._seed = seed
        self._bounds = SharedBounds(len(network.trunk))
        self._last: dict[int, Verifier] = {}

    def of(self, network: Network, decision: int | None = None) -> Verifier:
        verifier = Verifier(self._problem.of(network, decision), self._seed, self._bounds)
        if last := self._last.get(verifier.problem.decision):
            verifier.mixes = last.mixes
            verifier.attacker.memory = last.attacker.memory
        self._last[verifier.problem.decision] = verifier
        return verifier

    def share_out(self, deadline: float, shares: float) -> None:
        self._deadline = deadline
        self._shares = shares

    def allot(self, shares: float = 1) -> float:
        """The deadline for the next sample. Time that one leaves goes to the rest."""
        now = time.monotonic()
        self._shares -= shares
        return now + (self._deadline - now) * shares / (self._shares + shares)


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
    """One for each decision that the samples make, the commonest first.

    `problem` gives the input, the box and the tolerance. `samples` choose each B-ORCE, and as many fresh ones judge it,
    since those that chose it would flatter it.
    """
    start = start_clock()
    rng = np.random.default_rng(seed)
    verifiers = _Verifiers(network, problem, seed)
    verifiers.share_out(start + CHOOSING * checked_timeout(timeout), samples + HEAD_START - 1)
    found: dict[int, list[Explanation]] = defaultdict(list)
    popular: dict[int, Counter[Features]] = defaultdict(Counter)
    for done, sample in enumerate(network.networks(samples, rng)):
        deadline = verifiers.allot(1 if done else HEAD_START)
        search = Search(verifiers.of(sample), costs)
        decision = search.verifier.problem.decision
        hints = _commonest(popular[decision] or sum(popular.values(), Counter[Features]()))
        explanation = search.run(deadline, every=True, hints=hints)
        found[decision].append(explanation)
        popular[decision].update(features for features in explanation.collection if len(features) < problem.features)
        progress("Explaining posterior samples", done + 1, samples)
    ensembles = {decision: Ensemble(problem.features, tuple(own)) for decision, own in found.items()}

    verifiers.share_out(start + timeout, samples)
    judged: dict[int, list[_Judged]] = defaultdict(list)
    for done, sample in enumerate(network.networks(samples, rng)):
        deadline = verifiers.allot()
        verifier = verifiers.of(sample)
        decision = verifier.problem.decision
        if decision in ensembles:
            covering = ensembles[decision].covering
            judged[decision].append(_judge(Search(verifier, costs), covering, _commonest(popular[decision]), deadline))
        progress("Judging on fresh samples", done + 1, samples)

    explanations = []
    for decision in sorted(found, key=lambda decision: -len(found[decision])):
        fresh = judged[decision]
        optimal = estimate([one.optimal for one in fresh], likely=sum(one.best_found for one in fresh))
        robust = estimate([one.robust for one in fresh])
        explanations.append(BayesianExplanation(decision, ensembles[decision], optimal, robust))
    return explanations


def _commonest(sets: Counter[Features]) -> list[Features]:
    return [features for features, _ in sets.most_common(HINTS)]


def _judge(search: Search, covering: Features, hints: list[Features], deadline: float) -> _Judged:
    fixed = search.verifier.problem.mask(covering)
    search.deadline = deadline
    if search.test(fixed).counterexample is not None:
        return _Judged(optimal=False, robust=False)
    explanation = search.run(deadline, hints=hints)
    robust = search.settle(fixed).holds
    if robust is False or explanation.cost < just_below(search.cost(fixed)):
        return _Judged(optimal=False, robust=robust)
    if robust and search.optimal:
        return _Judged(optimal=True, robust=True)
    return _Judged(optimal=None, robust=robust, best_found=bool(robust))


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
    verifiers = _Verifiers(network, problem, seed)
    verifiers.share_out(start_clock() + checked_timeout(timeout), samples + HEAD_START - 1)
    mask = problem.mask(fixed)
    verdicts = []
    for done, sample in enumerate(network.networks(samples, np.random.default_rng(seed))):
        deadline = verifiers.allot(1 if done else HEAD_START)
        holds = replace(problem, network=sample).holds_at(problem.point)
        verdicts.append(holds and verifiers.of(sample, problem.decision).decide(mask, deadline).holds)
        progress("Verifying posterior samples", done + 1, samples)
    return estimate(verdicts, confidence)

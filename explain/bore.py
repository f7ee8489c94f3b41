"""Bayes-optimal robust explanations (B-OREs), and the probability that a decision is robust."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..progress import Progress, silent
from ..stats import chernoff_samples
from .bayesian import BayesianNetwork, Sample
from .clock import start_clock
from .estimates import ProbabilityEstimate, estimate
from .problem import Problem
from .search.anytime import Search, checked_timeout, just_below
from .search.ensemble import Ensemble
from .search.explanation import Explanation, Features
from .verify.relaxation import SharedBounds
from .verify.verifier import Verifier

CHOOSING = 0.6  # of the time; the rest goes to fresh samples
HEAD_START = 5  # a member's first sample has nothing to start from, and gets this many shares of time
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
    """Verifiers for one posterior sample after another, each given what the others of its member found.

    Samples keep the order in which they were drawn, so a shortage of time falls on every member alike.
    """

    def __init__(self, network: BayesianNetwork, problem: Problem, seed: int) -> None:
        self._problem = problem
        self._seed = seed
        self._bounds = [SharedBounds(len(member.fixed.layers), 1 / len(network.members)) for member in network.members]
        self._last: dict[tuple[int, int], Verifier] = {}  # by member and decision

    def of(self, sample: Sample, decision: int | None = None) -> Verifier:
        member = sample.member.number
        verifier = Verifier(self._problem.of(sample.network(), decision), self._seed, self._bounds[member])
        if last := self._last.get((member, verifier.problem.decision)):
            verifier.mixes = last.mixes
            verifier.attacker.memory = last.attacker.memory
        self._last[member, verifier.problem.decision] = verifier
        return verifier


def _timed(
    network: BayesianNetwork, samples: int, rng: np.random.Generator, deadline: float, head_start: int = 1
) -> Iterator[tuple[Sample, float]]:
    """Samples, each with its own deadline. Time that one leaves goes to the rest."""
    unseen = set(network.members)
    for done, sample in enumerate(network.samples(samples, rng)):
        shares = head_start if sample.member in unseen else 1
        unseen.discard(sample.member)
        later = samples - done - 1
        kept_back = later + (head_start - 1) * min(len(unseen), later)
        now = time.monotonic()
        yield sample, now + (deadline - now) * shares / (shares + kept_back)


class _Hints:
    """The sets that were proved for the most samples, which are the first to try on the next."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, int], Counter[Features]] = defaultdict(Counter)  # by member and decision

    def add(self, member: int, decision: int, sets: Iterable[Features]) -> None:
        self._counts[member, decision].update(sets)

    def of(self, member: int | None, decision: int | None) -> list[Features]:
        """None stands for any."""
        total = Counter[Features]()
        for (own_member, own_decision), counts in self._counts.items():
            if member in (None, own_member) and decision in (None, own_decision):
                total += counts
        return [features for features, _ in total.most_common(HINTS)]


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
    chosen_by = start + CHOOSING * checked_timeout(timeout)
    found: dict[int, list[Explanation]] = defaultdict(list)
    popular = _Hints()
    for done, (sample, deadline) in enumerate(_timed(network, samples, rng, chosen_by, HEAD_START)):
        search = Search(verifiers.of(sample), costs)
        decision = search.verifier.problem.decision
        member = sample.member.number
        hints = popular.of(member, decision) or popular.of(member, None) or popular.of(None, decision)
        explanation = search.run(deadline, every=True, hints=hints)
        found[decision].append(explanation)
        popular.add(member, decision, (own for own in explanation.collection if len(own) < problem.features))
        progress("Explaining posterior samples", done + 1, samples)
    ensembles = {decision: Ensemble(problem.features, tuple(own)) for decision, own in found.items()}

    judged: dict[int, list[_Judged]] = defaultdict(list)
    for done, (sample, deadline) in enumerate(_timed(network, samples, rng, start + timeout)):
        verifier = verifiers.of(sample)
        decision = verifier.problem.decision
        if decision in ensembles:
            hints = popular.of(sample.member.number, decision) or popular.of(None, decision)
            judged[decision].append(_judge(Search(verifier, costs), ensembles[decision].covering, hints, deadline))
        progress("Judging on fresh samples", done + 1, samples)

    explanations = []
    for decision in sorted(found, key=lambda decision: -len(found[decision])):
        fresh = judged[decision]
        optimal = estimate([one.optimal for one in fresh], likely=sum(one.best_found for one in fresh))
        robust = estimate([one.robust for one in fresh])
        explanations.append(BayesianExplanation(decision, ensembles[decision], optimal, robust))
    return explanations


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
    timed = _timed(network, samples, np.random.default_rng(seed), start_clock() + checked_timeout(timeout), HEAD_START)
    mask = problem.mask(fixed)
    verdicts = []
    for done, (sample, deadline) in enumerate(timed):
        holds = replace(problem, network=sample.network()).holds_at(problem.point)
        verdicts.append(holds and verifiers.of(sample, problem.decision).decide(mask, deadline).holds)
        progress("Verifying posterior samples", done + 1, samples)
    return estimate(verdicts, confidence)

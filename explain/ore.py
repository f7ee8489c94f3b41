"""Optimal robust explanations, anytime.

Two searches take turns. One lowers the cost of the best proved set. The other collects counterexamples, every one of
which a robust set must hit, and so raises a lower bound. The answer is optimal when they meet.
"""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..controllers.nn.layers import Floats
from ..errors import SteerwatchError
from .networks.network import Doubles, Mask
from .problem import Problem
from .search.hitting import HittingSets, members
from .verify.verifier import MAX_EFFORT, VerificationResult, Verifier, start_clock

Features = tuple[int, ...]
MAX_COLLECTION = 10_000
MAX_COST = 1e100  # so that no sum or ratio of costs overflows
SAME_COST = 1e-12  # relative: sums of the same costs differ by rounding
SET_WORK = 3000  # one set looked at by the hitting-set search, in multiplications


@dataclass(frozen=True)
class Explanation:
    features: Features  # proved robust
    cost: float
    lower_bound: float  # no robust set costs less
    optimal: bool
    seconds: float
    collection: tuple[Features, ...]  # the sets of this cost that were proved robust
    complete: bool  # proved to be all the optimal sets

    def summary(self) -> dict[str, Any]:
        proof = {"lower_bound": self.lower_bound, "optimal": self.optimal, "seconds": round(self.seconds, 3)}
        return {"explanation": self.features, "cost": self.cost, **proof}


class NoExplanation(SteerwatchError):
    """No set without the excluded features was proved robust. `verdict` says whether none exists."""

    def __init__(self, verdict: VerificationResult) -> None:
        self.verdict = verdict
        super().__init__(
            "No explanation without the excluded features could be proved in time. Allow more time, or exclude fewer."
            if verdict.undecided
            else "The excluded features alone can change the decision, so every explanation needs one of them. "
            "Exclude fewer, or use a smaller radius."
        )


def explain(
    problem: Problem,
    *,
    costs: ArrayLike | None = None,
    include: Iterable[int] = (),
    exclude: Iterable[int] = (),
    every: bool = False,
    timeout: float = 60.0,
    seed: int = 0,
) -> Explanation:
    """The cheapest set of features that can be proved to hold the decision; with `every`, all such sets."""
    start = start_clock()
    found = Search(Verifier(problem, seed), costs, include, exclude).run(start + checked_timeout(timeout), every)
    return replace(found, seconds=time.monotonic() - start)


def repair(
    problem: Problem, features: Iterable[int], costs: ArrayLike | None = None, timeout: float = 60.0
) -> Explanation:
    """The cheapest robust set that contains a heuristic explanation."""
    return explain(problem, costs=costs, include=features, timeout=timeout)


def check_bias(problem: Problem, protected: Iterable[int], timeout: float = 60.0, seed: int = 0) -> VerificationResult:
    """Can the protected features alone change the decision? Robust means no; a counterexample means yes."""
    deadline = start_clock() + checked_timeout(timeout)
    return Verifier(problem, seed).decide(~problem.mask(protected), deadline)


def checked_timeout(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise SteerwatchError(f"The timeout is {seconds}. Give a number of seconds, 0 or more.")
    return seconds


def features_of(mask: Mask) -> Features:
    return tuple(np.flatnonzero(mask).tolist())


class Search:
    """The state of one explanation. `run` may be called again with a later deadline."""

    def __init__(
        self,
        verifier: Verifier,
        costs: ArrayLike | None = None,
        include: Iterable[int] = (),
        exclude: Iterable[int] = (),
    ) -> None:
        self.verifier, problem = verifier, verifier.problem
        self._seconds = 0.0
        self.costs = _checked_costs(costs, problem.features)
        self._include, exclude_mask = problem.mask(include), problem.mask(exclude)
        if (both := features_of(self._include & exclude_mask)) != ():
            raise SteerwatchError(f"Feature {both[0]} is both included and excluded. Choose one.")
        self._open = ~(self._include | exclude_mask)
        self.best = ~exclude_mask
        self.proved: dict[Features, None] = {} if exclude_mask.any() else {features_of(self.best): None}
        self.lower = self._base = self.cost(self._include)
        self.deadline, self._effort = 0.0, 0
        self._verdicts: dict[bytes, tuple[int, VerificationResult]] = {}
        verifier.attacker.descend(problem.point, (problem.low, problem.high), 4)
        self._blame = problem.by_feature(abs(verifier.attacker.gradient) * (problem.high - problem.low))
        self._elements = self._ranked(self._open)
        self._sets = HittingSets(self.costs[self._elements].tolist())
        self._workers = {self._descend(): 0.0, self._climb(): 1.0}

    def cost(self, fixed: Mask) -> float:
        return math.fsum(self.costs[fixed])

    @property
    def optimal(self) -> bool:
        return self.lower >= self.cost(self.best) * (1 - SAME_COST)

    def run(self, deadline: float, every: bool = False, hints: Iterable[Features] = ()) -> Explanation:
        """`hints` are sets to try first, such as those of similar networks."""
        start, self.deadline = time.monotonic(), deadline
        if not self.proved and not (verdict := self.settle(self.best)).robust:
            raise NoExplanation(verdict)
        for fixed in sorted(map(self.verifier.problem.mask, hints), key=self.cost):
            permitted = (fixed == self._include)[~self._open].all()
            if permitted and self.cost(fixed) <= self.cost(self.best) * (1 + SAME_COST):
                self.test(fixed)
        while self._workers and not self.optimal and time.monotonic() < deadline:
            worker, before = min(self._workers, key=self._workers.__getitem__), self._work()
            if next(worker, True):
                del self._workers[worker]
            else:
                self._workers[worker] += self._work() - before + 1
        complete = every and self.optimal and self._enumerate()
        self._seconds += time.monotonic() - start
        cost, collection = self.cost(self.best), tuple(sorted(self.proved))
        lower = cost if self.optimal else self.lower
        return Explanation(features_of(self.best), cost, lower, self.optimal, self._seconds, collection, complete)

    def test(self, fixed: Mask, effort: int = 0) -> VerificationResult:
        """Check a set, and learn from the answer."""
        key = fixed.tobytes()
        tried, verdict = self._verdicts.get(key, (-1, VerificationResult()))
        if not verdict.undecided or tried >= effort:
            return verdict
        verdict = self.verifier.check(fixed, effort, self.deadline)
        self._verdicts[key] = (effort if time.monotonic() < self.deadline else tried), verdict
        if verdict.counterexample is not None:
            self._learn(verdict.counterexample)
        elif verdict.robust and self.cost(fixed) <= self.cost(self.best) * (1 + SAME_COST):
            if self.cost(fixed) < self.cost(self.best) * (1 - SAME_COST):
                self.best, self.proved = fixed.copy(), {}
            self.proved[features_of(fixed)] = None
        return verdict

    def settle(self, fixed: Mask) -> VerificationResult:
        """Test with ever more effort until there is an answer or no time."""
        for effort in range(MAX_EFFORT):
            if not self.test(fixed, effort).undecided or time.monotonic() > self.deadline:
                break
        return self._verdicts[fixed.tobytes()][1]

    def _work(self) -> float:
        return self.verifier.work + SET_WORK * self._sets.work

    def _learn(self, suspect: Floats) -> bool:
        """Returns whether it was a counterexample."""
        if (moved := self.verifier.attacker.sparsify(suspect)) is None:
            return False
        bits = np.packbits(moved[self._elements], bitorder="little")
        self._sets.family.append(int.from_bytes(bits.tobytes(), "little"))
        return True

    def _with(self, features: Sequence[int]) -> Mask:
        fixed = self._include.copy()
        fixed[list(features)] = True
        return fixed

    def _ranked(self, among: Mask) -> list[int]:
        order = np.argsort(-self._blame / self.costs, kind="stable")
        return order[among[order]].tolist()

    def _descend(self) -> Iterator[None]:
        """Lower the cost: bisect along a ranking of the features, then drop them one at a time."""
        for self._effort in range(MAX_EFFORT):
            doubt = False
            for _ in range(2):
                order = self._ranked(self._open)
                totals = self._base + np.cumsum([0, *self.costs[order]])
                low = int(np.searchsorted(totals, self.lower * (1 - SAME_COST))) - 1
                high = int(np.searchsorted(totals, self.cost(self.best) * (1 - SAME_COST)))
                middle = high - 1 if self.cost(self.best) < totals[-1] * (1 - SAME_COST) else high // 6
                while high - low > 1:
                    verdict = self.test(self._with(order[:middle]), self._effort)
                    low, high = (low, middle) if verdict.robust else (middle, high)
                    middle = min((low + high) // 2, 2 * low + 2) if low >= 0 else high // 2
                    if verdict.blame is not None:  # a running mean, since steering can fail to either side
                        self._blame = self._blame / (self._blame.sum() + 1e-30) + verdict.blame / (
                            verdict.blame.sum() + 1e-30
                        )
                    doubt |= verdict.undecided
                    yield
            failures = 0
            for feature in reversed(self._ranked(self.best & self._open)):
                trial = self.best.copy()
                trial[feature] = False
                failures += self.test(trial, self._effort).undecided
                yield
                if failures == 3:
                    break
            if not doubt and not failures:
                return

    def _candidates(self, budget: float, restarts: int = 2) -> Iterator[Mask | None]:
        """The sets within a budget that attacks cannot break."""
        for bits in self._sets.search(budget - self._base):
            fixed = None if bits is None else self._with([self._elements[k] for k in members(bits)])
            suspects = () if fixed is None else self.verifier.attacker.suspects(fixed, restarts, self.deadline)
            yield None if any(map(self._learn, suspects)) else fixed

    def _climb(self) -> Iterator[None]:
        """Raise the lower bound. Only counterexamples do: a set that stays undecided holds the bound at its cost."""
        step, previous, effort = 0.0, 0, 0
        while effort < MAX_EFFORT:
            ceiling, before, doubts = self.cost(self.best), self._sets.work, []
            budget = max(min(self.lower + step, ceiling * (1 - 2 * SAME_COST)), self.lower * (1 + SAME_COST / 4))
            for fixed in self._candidates(budget, 2 << effort):
                if fixed is not None and self.cost(fixed) > self.lower * (1 + SAME_COST):
                    ceiling = min(ceiling, self.cost(fixed))
                    self._sets.budget = ceiling * (1 - SAME_COST) - self._base
                elif fixed is not None and (verdict := self.test(fixed)).counterexample is None:
                    ceiling, self._sets.budget = self.lower, self.lower * (1 + SAME_COST) - self._base
                    doubts.append((-verdict.bound, fixed))
                yield
                if len(doubts) > 3 + 3 * effort:
                    break
            self.lower = max(self.lower, min(ceiling, self._base + self._sets.beyond))
            spent = self._sets.work - before
            step = 0.0 if self.lower >= ceiling else step if spent > 2 * previous + 500 else 2 * step + self.costs.min()
            previous = spent
            yield
            if doubts:
                nearest = min(doubts, key=lambda doubt: doubt[0])[1]
                within_reach = len(self._workers) == 1 or self.best.sum() <= nearest.sum() + 1
                effort += self.test(nearest, (effort + 1) * within_reach).undecided
                yield

    def _enumerate(self) -> bool:
        """Find every optimal set. Returns whether that was finished."""
        for effort in range(MAX_EFFORT):
            doubt = False
            for fixed in self._candidates(self.cost(self.best) * (1 + SAME_COST)):
                if time.monotonic() > self.deadline or len(self.proved) >= MAX_COLLECTION:
                    return False
                doubt |= fixed is not None and self.test(fixed, effort).undecided
            if not doubt:
                return True
        return False


def _checked_costs(costs: ArrayLike | None, features: int) -> Doubles:
    values = np.ones(features) if costs is None else np.asarray(costs, np.float64)
    if values.shape != (features,) or not ((values > 0) & (values < math.inf)).all():
        raise SteerwatchError(f"Give {features} costs, one a feature, each a finite number above 0.")
    if values.min() < 1 / MAX_COST or values.max() > MAX_COST:
        raise SteerwatchError(f"Costs must be from {1 / MAX_COST:g} to {MAX_COST:g}. Scale them all by one number.")
    if values.sum() > values.min() * 1e11:
        raise SteerwatchError("The costs add up to over 1e11 times the smallest. Bring them closer, or use exclude.")
    return values

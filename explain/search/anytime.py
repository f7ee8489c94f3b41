"""The search for an optimal robust explanation, which has a proved answer whenever it is stopped.

Two searches take turns. One lowers the cost of the best proved set. The other collects counterexamples, every one of
which a robust set must hit, and so raises a lower bound. The answer is optimal when they meet.
"""

import math
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...controllers.nn.layers import Floats
from ...errors import SteerwatchError
from ..networks.network import Doubles, Mask
from ..verify.verifier import MAX_EFFORT, VerificationResult, Verifier
from .explanation import Explanation, Features, features_of
from .hitting_sets import HittingSets

MAX_COLLECTION = 10_000
MAX_COST = 1e100  # so that no sum or ratio of costs overflows
SAME_COST = 1e-12  # relative: sums of the same costs differ by rounding
SET_WORK = 100  # one set looked at by the hitting-set search, in multiplications
WORK_ALLOWANCE = 500  # sets by which a round of that search may exceed twice the last, and not count as harder
# Sets that the search offers next are much like the last few, so a counterexample rules out most of them if it spares
# the features of those. A feature's *worth* is a running share of the offers that had it.
RECENCY = 0.1  # the weight of the newest
LEAST_WORTH = 0.03
MOST_UNDECIDED = 3  # sets at one level of effort, before a search turns to something else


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


class Search:
    """The state of one explanation. `run` may be called again with a later deadline."""

    def __init__(
        self,
        verifier: Verifier,
        costs: ArrayLike | None = None,
        include: Iterable[int] = (),
        exclude: Iterable[int] = (),
    ) -> None:
        problem = verifier.problem
        self.verifier = verifier
        self.costs = _checked_costs(costs, problem.features)
        self._included = problem.mask(include)
        excluded = problem.mask(exclude)
        if both := features_of(self._included & excluded):
            raise SteerwatchError(f"Feature {both[0]} is both included and excluded. Choose one.")
        self._optional = ~(self._included | excluded)
        self._included_cost = self.cost(self._included)

        self.best = ~excluded
        self._best_cost = self.cost(self.best)
        self.proved: set[Features] = set() if excluded.any() else {features_of(self.best)}
        self.lower = self._included_cost
        self.deadline = 0.0
        self._seconds = 0.0
        self._verdicts: dict[bytes, tuple[int, VerificationResult]] = {}  # with the effort spent on each

        verifier.attacker.descend(problem.point, (problem.low, problem.high), steps=4)
        self._blame = problem.by_feature(abs(verifier.attacker.gradient) * (problem.high - problem.low))
        self._worth = np.full(problem.features, LEAST_WORTH)
        self._sets = HittingSets(self.costs, self._ranked(self._optional))
        self._work_done = {self._lower_cost(): 0.0, self._raise_bound(): 1.0}  # by each search that goes on

    def cost(self, fixed: Mask) -> float:
        return math.fsum(self.costs[fixed])

    @property
    def optimal(self) -> bool:
        return self.lower >= just_below(self._best_cost)

    def run(self, deadline: float, every: bool = False, hints: Iterable[Features] = ()) -> Explanation:
        """`hints` are sets to try first, such as those of similar networks."""
        start = time.monotonic()
        self.deadline = deadline
        if not self.proved:
            verdict = self.settle(self.best)
            if not verdict.robust:
                raise NoExplanation(verdict)
        for fixed in sorted(map(self.verifier.problem.mask, hints), key=self.cost):
            permitted = (fixed == self._included)[~self._optional].all()
            if permitted and self.cost(fixed) <= just_above(self._best_cost):
                self.test(fixed)
        while self._work_done and not self.optimal and time.monotonic() < deadline:
            self._take_turn()
        complete = every and self.optimal and self._enumerate()
        self._seconds += time.monotonic() - start
        cost = self._best_cost
        lower = cost if self.optimal else self.lower
        collection = tuple(sorted(self.proved))
        best = features_of(self.best)
        return Explanation(best, cost, lower, self.optimal, self._seconds, collection, complete, self._unbroken())

    def test(self, fixed: Mask, effort: int = 0) -> VerificationResult:
        """Check a set, and learn from the answer."""
        key = fixed.tobytes()
        tried, verdict = self._verdicts.get(key, (-1, VerificationResult()))
        if not verdict.undecided or tried >= effort:
            return verdict
        verdict = self.verifier.check(fixed, effort, self.deadline)
        in_time = time.monotonic() < self.deadline
        self._verdicts[key] = (effort if in_time else tried), verdict
        if verdict.counterexample is not None:
            self._learn(verdict.counterexample)
        elif verdict.robust and self.cost(fixed) <= just_above(self._best_cost):
            if self.cost(fixed) < just_below(self._best_cost):
                self.best = fixed.copy()
                self._best_cost = self.cost(fixed)
                self.proved.clear()
            self.proved.add(features_of(fixed))
        return verdict

    def settle(self, fixed: Mask) -> VerificationResult:
        """Test with ever more effort until there is an answer or no time."""
        for effort in range(MAX_EFFORT):
            if not self.test(fixed, effort).undecided or time.monotonic() > self.deadline:
                break
        return self._verdicts[fixed.tobytes()][1]

    def _unbroken(self) -> Features:
        """Of the sets left undecided, the cheapest that no counterexample since, nor a last attack, breaks."""
        undecided = (np.frombuffer(key, bool) for key, (_, verdict) in self._verdicts.items() if verdict.undecided)
        for fixed in sorted((fixed for fixed in undecided if self.cost(fixed) < self._best_cost), key=self.cost):
            if self._sets.all_hit_by(fixed) and self.verifier.attacker.attack(fixed) is None:
                return features_of(fixed)
        return features_of(self.best)

    def _take_turn(self) -> None:
        """One step of the search that has done less work."""
        search = min(self._work_done, key=self._work_done.__getitem__)
        before = self._work()
        try:
            next(search)
        except StopIteration:
            del self._work_done[search]
        else:
            self._work_done[search] += self._work() - before + 1

    def _work(self) -> float:
        return self.verifier.work + SET_WORK * self._sets.work

    def _learn(self, suspect: Floats) -> bool:
        """Add the features that a counterexample moves to the sets that must be hit. Returns whether it was one."""
        moved = self.verifier.attacker.sparsify(suspect, self._worth)
        if moved is None:
            return False
        self._sets.add(moved)
        return True

    def _with(self, features: Sequence[int]) -> Mask:
        fixed = self._included.copy()
        fixed[list(features)] = True
        return fixed

    def _ranked(self, among: Mask) -> list[int]:
        """The most to blame for their cost come first."""
        order = np.argsort(-self._blame / self.costs, kind="stable")
        return order[among[order]].tolist()

    def _lower_cost(self) -> Iterator[None]:
        """Bisect twice, since the first pass improves the ranking, then drop features. Try harder while unsure."""
        for effort in range(MAX_EFFORT):
            unsure = False
            for method in (self._bisect, self._bisect, self._drop_features):
                for verdict in method(effort):
                    unsure |= verdict.undecided
                    yield
            if not unsure:
                return

    def _bisect(self, effort: int) -> Iterator[VerificationResult]:
        """Look for the shortest robust start of the ranking, among those between the lower bound and the best set."""
        order = self._ranked(self._optional)
        totals = self._included_cost + np.cumsum([0, *self.costs[order]])
        too_few = int(np.searchsorted(totals, just_below(self.lower))) - 1
        enough = int(np.searchsorted(totals, just_below(self._best_cost)))
        improved_before = self._best_cost < just_below(totals[-1])
        count = enough - 1 if improved_before else enough // 6
        while enough - too_few > 1:
            verdict = self.test(self._with(order[:count]), effort)
            if verdict.robust:
                enough = count
            else:
                too_few = count
            # Most explanations are small, so the count at most doubles.
            count = min((too_few + enough) // 2, 2 * too_few + 2) if too_few >= 0 else enough // 2
            if verdict.blame is not None:  # a running mean, since steering can fail to either side
                self._blame = _shares(self._blame) + _shares(verdict.blame)
            yield verdict

    def _drop_features(self, effort: int) -> Iterator[VerificationResult]:
        """Try the best set without each of its features, the least to blame first."""
        undecided = 0
        for feature in reversed(self._ranked(self.best & self._optional)):
            smaller = self.best.copy()
            smaller[feature] = False
            verdict = self.test(smaller, effort)
            yield verdict
            undecided += verdict.undecided
            if undecided == MOST_UNDECIDED:
                return

    def _candidates(self, budget: float, restarts: int = 2) -> Iterator[Mask | None]:
        """The hitting sets within a budget that attacks cannot break, and None wherever the caller may pause."""
        for chosen in self._sets.search(budget - self._included_cost):
            if chosen is None:
                yield None
                continue
            fixed = chosen | self._included
            self._worth += RECENCY * (chosen + LEAST_WORTH - self._worth)
            broken = any(map(self._learn, self.verifier.attacker.suspects(fixed, restarts, self.deadline)))
            yield None if broken else fixed

    def _raise_bound(self) -> Iterator[None]:
        """Refute every set within a growing budget. A set that stays undecided holds the bound at its cost."""
        step = 0.0
        previous = 0
        effort = 0
        while effort < MAX_EFFORT:
            ceiling = self._best_cost  # the cheapest set that is not refuted
            budget = max(min(self.lower + step, ceiling * (1 - 2 * SAME_COST)), self.lower * (1 + SAME_COST / 4))
            work_before = self._sets.work
            unrefuted: list[tuple[float, Mask]] = []  # sets at the lower bound, and how near their proofs came
            for fixed in self._candidates(budget, restarts=2 << effort):
                if fixed is not None and self.cost(fixed) > just_above(self.lower):
                    ceiling = min(ceiling, self.cost(fixed))
                    self._sets.budget = just_below(ceiling) - self._included_cost
                elif fixed is not None:
                    verdict = self.test(fixed)
                    if verdict.counterexample is None:
                        ceiling = self.lower
                        self._sets.budget = just_above(self.lower) - self._included_cost
                        unrefuted.append((verdict.bound, fixed))
                yield
                if len(unrefuted) > MOST_UNDECIDED * (effort + 1):
                    break
            self.lower = max(self.lower, min(ceiling, self._included_cost + self._sets.beyond))

            spent = self._sets.work - work_before
            got_harder = spent > 2 * previous + WORK_ALLOWANCE
            previous = spent
            if self.lower >= ceiling:
                step = 0.0
            elif not got_harder:
                step = 2 * step + self.costs.min()
            yield

            if unrefuted:
                _, nearest = max(unrefuted, key=lambda entry: entry[0])
                within_reach = len(self._work_done) == 1 or self.best.sum() <= nearest.sum() + 1
                if self.test(nearest, effort + 1 if within_reach else 0).undecided:
                    effort += 1
                yield

    def _enumerate(self) -> bool:
        """Find every optimal set. Returns whether that was finished."""
        for effort in range(MAX_EFFORT):
            unsure = False
            for fixed in self._candidates(just_above(self._best_cost)):
                if time.monotonic() > self.deadline or len(self.proved) >= MAX_COLLECTION:
                    return False
                unsure |= fixed is not None and self.test(fixed, effort).undecided
            if not unsure:
                return True
        return False


def just_below(cost: float) -> float:
    """What costs less than this is cheaper beyond rounding."""
    return cost * (1 - SAME_COST)


def just_above(cost: float) -> float:
    return cost * (1 + SAME_COST)


def _shares(values: Doubles) -> Doubles:
    return values / (values.sum() + 1e-30)


def checked_timeout(seconds: float) -> float:
    if not 0 <= seconds < math.inf:
        raise SteerwatchError(f"The timeout is {seconds}. Give a number of seconds, 0 or more.")
    return seconds


def _checked_costs(costs: ArrayLike | None, features: int) -> Doubles:
    values = np.ones(features) if costs is None else np.asarray(costs, np.float64)
    if values.shape != (features,) or not ((values > 0) & (values < math.inf)).all():
        raise SteerwatchError(f"Give {features} costs, one a feature, each a finite number above 0.")
    if values.min() < 1 / MAX_COST or values.max() > MAX_COST:
        raise SteerwatchError(f"Costs must be from {1 / MAX_COST:g} to {MAX_COST:g}. Scale them all by one number.")
    if values.sum() > values.min() * 1e11:
        raise SteerwatchError("The costs add up to over 1e11 times the smallest. Bring them closer, or use exclude.")
    return values

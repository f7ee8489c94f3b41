"""Optimal robust explanations (OREs): the cheapest features that, once fixed, provably hold a network's decision."""

import time
from collections.abc import Iterable
from dataclasses import replace

from numpy.typing import ArrayLike

from .clock import start_clock
from .problem import Problem
from .search.anytime import Search, checked_timeout
from .search.explanation import Explanation
from .verify.verifier import VerificationResult, Verifier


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
    search = Search(Verifier(problem, seed), costs, include, exclude)
    found = search.run(start + checked_timeout(timeout), every)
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

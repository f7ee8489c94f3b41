"""The conjunctions that could be part of a best theory.

Rows with the same concepts are merged into one *pattern*, whose weight is its true rows less its false ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Reals = NDArray[np.float64]
Clause = tuple[int, ...]  # of literals: twice a concept's column, plus 1 for its negation

MAX_LITERALS = 6  # in one clause
MAX_CONCEPTS = 500  # so that a clause fits in 64 bits
WORK = 2e8  # multiplications for each length of clause, which sets how many clauses are extended
BEAM = 100, 4000  # the fewest and the most


def holds(clause: Clause, concepts: Bools) -> Bools:
    """For each row of (rows, concepts)."""
    literals = np.array(clause, np.int64)
    return (concepts[:, literals // 2] != literals % 2).all(axis=1)


def any_holds(clauses: Sequence[Clause], concepts: Bools) -> Bools:
    return np.logical_or.reduce([np.zeros(len(concepts), bool), *(holds(clause, concepts) for clause in clauses)])


class Candidates(NamedTuple):
    literals: NDArray[np.int64]  # (clauses, MAX_LITERALS), filled up with -1
    right: Reals  # the weight of the true patterns that each covers
    wrong: Reals  # and of the false ones
    price: Reals
    complete: bool  # whether they are sure to include the clauses of a best theory

    def clauses(self, chosen: NDArray[np.intp]) -> list[Clause]:
        return [tuple(literal for literal in row if literal >= 0) for row in self.literals[chosen].tolist()]

    def best(self, count: int, caution: float) -> list[Clause]:
        """Those that gain most, if a wrongly covered row counts `caution` times."""
        gain = self.right - caution * self.wrong - self.price
        order = np.argsort(-gain, kind="stable")[:count]
        return self.clauses(order[gain[order] > 0])


@dataclass(frozen=True)
class Patterns:
    concepts: Bools  # (patterns, concepts)
    weights: Reals
    prices: Reals  # of each literal, in rows

    @cached_property
    def _literals(self) -> Bools:
        return np.stack([self.concepts, ~self.concepts], axis=2).reshape(len(self.concepts), len(self.prices))

    def price(self, clause: Clause) -> float:
        return float(self.prices[list(clause)].sum())

    def cost(self, clauses: list[Clause]) -> float:
        """The literals' prices, and the rows that are wrong beyond those that every theory gets wrong."""
        wrong = any_holds(clauses, self.concepts) != (self.weights > 0)
        return float(np.abs(self.weights[wrong]).sum()) + sum(map(self.price, clauses))

    def candidates(self, chosen: list[Clause]) -> Candidates:
        """Clauses worth adding to `chosen`, grown a literal at a time.

        Two kinds are never in a best theory, and nor are their extensions: a clause that covers less than its price,
        and one with a literal that keeps out less than its own.
        """
        weights = self.weights * ~any_holds(chosen, self.concepts)
        true, false = (_Side(self._literals[side], np.abs(weights[side])) for side in (weights > 0, weights < 0))
        beam = int(np.clip(WORK / max(self._literals.size, 1), *BEAM))
        grown = np.empty((1, 0), np.int64)  # the one clause without literals
        right = np.array([true.total])
        wrong = np.array([false.total])
        price = np.zeros(1)
        levels = [(grown, right, wrong, price)]
        complete = True
        for length in range(1, MAX_LITERALS + 1):
            impure = np.flatnonzero(wrong > self.prices.min(initial=np.inf))
            if len(impure) > beam:
                promise = np.sqrt(right * false.total) - np.sqrt(wrong * true.total)  # small pure clauses do well too
                impure = impure[np.argsort(-promise[impure], kind="stable")[:beam]]
                complete = False
            if not len(impure):
                break
            rights = true.extended(grown[impure])
            wrongs = false.extended(grown[impure])
            prices = price[impure, None] + self.prices
            parent, literal = np.nonzero((rights > prices) & (wrong[impure, None] - wrongs > self.prices))
            grown = np.sort(np.column_stack([grown[impure[parent]], literal]), axis=1)
            keys = grown @ (2 * MAX_CONCEPTS) ** np.arange(length)
            _, first, parents = np.unique(keys, return_index=True, return_counts=True)
            first = first[parents == length] if complete else first  # each literal must earn its place
            grown = grown[first]
            right, wrong, price = (values[parent[first], literal[first]] for values in (rights, wrongs, prices))
            levels.append((grown, right, wrong, price))
        clauses, *columns = zip(*levels, strict=True)
        padded = [np.pad(level, ((0, 0), (0, MAX_LITERALS - level.shape[1])), constant_values=-1) for level in clauses]
        right, wrong, price = map(np.concatenate, columns)
        return Candidates(np.vstack(padded), right, wrong, price, complete)


class _Side:
    """The true patterns, or the false ones."""

    def __init__(self, literals: Bools, weights: Reals) -> None:
        self.total = float(weights.sum())
        self._rows = np.ascontiguousarray(literals.T)
        self._weighted = literals * weights[:, None].astype(np.float32)  # whole numbers below 2**24, so exact

    def extended(self, clauses: NDArray[np.int64]) -> Reals:
        """The weight that each clause covers with each further literal."""
        covered = np.ones((len(clauses), self._rows.shape[1]), bool)
        for literals in clauses.T:
            covered &= self._rows[literals]
        return (covered.astype(np.float32) @ self._weighted).astype(np.float64)

"""The smallest theory that fits: the disjunction of clauses with the least errors plus price of literals.

A search proposes clauses and HiGHS chooses among them.
"""

from itertools import chain, zip_longest
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint
from scipy.special import entr

from ...errors import SteerwatchError
from ..solver import solve
from .clauses import MAX_CONCEPTS, Bools, Candidates, Clause, Patterns, Reals, any_holds, holds

PRICE = 0.01  # of a literal, as a share of the rows with the rarer answer
NOISE_RATES = 0.45, 0.38, 0.25, 0.1, 0.01
PATIENCE = 4  # literals' worth of description by which a rough theory may be worse before lower rates are given up
NEGATION = 1.001  # of two theories that are otherwise as good, the one with fewer "not"s wins
SHORTLIST = 12  # clauses that each search adds to the solver's choice, for each degree of caution
CAUTIONS = 1.0, 4.0
MAX_CHOICE = 400  # clauses in one program
MAX_OVERLAPS = 4000  # pairs in it of a clause and a false pattern that it covers
MAX_NODES = 50  # ends a hard program at the same point on every machine
MAX_SECONDS = 2  # for the rare one whose first node is slow
MAX_ROUNDS = 4
MAX_CLAUSES = 64


class Prices(NamedTuple):
    share: float = PRICE
    surcharges: Reals | None = None  # multiply the price of each concept's literals
    repeats: float = 1.0  # how many rows in a row are so alike that they count as one observation


class Induced(NamedTuple):
    clauses: list[Clause]  # the widest first
    optimal: bool


def induce(concepts: Bools, target: Bools, prices: Prices, prove: bool = True) -> Induced:
    """A theory of `target` from (rows, concepts).

    A literal never costs less than noise alone could earn it. The noise is taken to be at the rate whose rough theory,
    with its errors, is shortest to write down.
    """
    rows, count = concepts.shape
    if count > MAX_CONCEPTS:
        raise SteerwatchError(f"There are {count} concepts, and the limit is {MAX_CONCEPTS}. Leave some out.")
    first, pattern = _distinct(concepts)
    weights = np.bincount(pattern, np.where(target, 1, -1)).astype(np.float64)
    distinct = concepts[first[weights != 0]]
    weights = weights[weights != 0]
    relative = np.outer(np.ones(count) if prices.surcharges is None else prices.surcharges, [1, NEGATION]).ravel()
    asked = prices.share * min(target.sum(), rows - target.sum())

    nats = prices.repeats * log(2 * count + 1)  # to name a literal
    tried: list[tuple[float, Patterns]] = []
    for price in dict.fromkeys(max(asked, nats / log(1 / noise - 1)) for noise in NOISE_RATES):
        patterns = Patterns(distinct, weights, price * relative)
        rough, _ = _cover(patterns, [], patterns.candidates([]))
        wrong = (any_holds(rough, concepts) != target).mean()
        length = nats * sum(map(len, rough)) + rows * (entr(wrong) + entr(1 - wrong))
        if tried and length > min(shortest for shortest, _ in tried) + PATIENCE * nats:
            break
        tried.insert(0, (length, patterns))
    found = best_theory(min(tried, key=lambda entry: entry[0])[1], prove)
    return Induced(sorted(found.clauses, key=lambda clause: (-holds(clause, concepts).sum(), clause)), found.optimal)


def best_theory(patterns: Patterns, prove: bool = True) -> Induced:
    """It is `optimal` if the solver had every clause that could be in a better theory, and finished."""
    candidates = patterns.candidates([])
    theory: list[Clause] = []
    for round_ in range(MAX_ROUNDS):
        # First cover the rows from nothing; later, look for what could stand in for each clause.
        starts = [[other for other in theory if other != clause] for clause in theory] if round_ else [[]]
        proposals = [_cover(patterns, start, candidates) for start in starts or [[]]]
        covered = min([theory, *(clauses for clauses, _ in proposals)], key=patterns.cost)
        shortlists = [shortlist for _, lists in proposals for shortlist in lists]
        ranked = [clause for clause in chain.from_iterable(zip_longest(*shortlists)) if clause is not None]
        if round_ and patterns.cost(covered) >= patterns.cost(theory) and not prove:
            break
        better = min(covered, _choose(patterns, [*covered, *ranked]).clauses, key=patterns.cost)
        if round_ and patterns.cost(better) >= patterns.cost(theory):
            break
        theory = better
        if not (prove and candidates.complete):
            continue
        contenders = _contenders(patterns, candidates, theory)
        if len(contenders) <= MAX_CHOICE:
            exact = _choose(patterns, [*theory, *candidates.clauses(contenders)])
            theory = min(theory, exact.clauses, key=patterns.cost)
            if exact.optimal:
                return Induced(theory, True)
    return Induced(theory, False)


def _cover(
    patterns: Patterns, start: list[Clause], first_candidates: Candidates
) -> tuple[list[Clause], list[list[Clause]]]:
    """Add the best clause while one pays. Gives that theory, and the runners-up of each step."""
    theory = list(start)
    shortlists = []
    while len(theory) < MAX_CLAUSES:
        candidates = patterns.candidates(theory) if theory else first_candidates
        bold, careful = (candidates.best(SHORTLIST, caution) for caution in CAUTIONS)
        if not bold:
            break
        shortlists += [bold, careful]
        theory.append(bold[0] if start else (careful or bold)[0])
    return theory, shortlists


def _contenders(patterns: Patterns, candidates: Candidates, theory: list[Clause]) -> NDArray[np.intp]:
    """The clauses that could be in a better theory."""
    missed = patterns.weights[patterns.weights > 0].sum() - candidates.right
    least = candidates.wrong + candidates.price + np.minimum(missed, patterns.prices.min(initial=np.inf))
    return np.flatnonzero(least < patterns.cost(theory) - 1e-9)


def _choose(patterns: Patterns, clauses: list[Clause]) -> Induced:
    """The best subset of these clauses, or of the first of them if all would make too large a program."""
    clauses = list(dict.fromkeys(clauses))
    if not clauses:
        return Induced([], True)
    covers = np.column_stack([holds(clause, patterns.concepts) for clause in clauses[:MAX_CHOICE]])
    while True:
        first, group = _distinct(covers)
        weights = np.bincount(group, patterns.weights)
        true = covers[first[weights > 0]]
        false = covers[first[weights < 0]]
        if false.sum() <= MAX_OVERLAPS:
            break
        covers = covers[:, : covers.shape[1] * 3 // 4]
    count = covers.shape[1]
    pattern, clause = np.nonzero(false)
    # Variables: each clause is chosen; each true pattern is missed; each false pattern is covered.
    cost = np.concatenate([list(map(patterns.price, clauses[:count])), weights[weights > 0], -weights[weights < 0]])
    unit = sparse.csr_array(sparse.eye_array(len(cost)))
    found_or_missed = sparse.csr_array(true.astype(float)) @ unit[:count] + unit[count : count + len(true)]
    covered_if_chosen = unit[count + len(true) + pattern] - unit[clause]
    result = solve(
        cost,
        integrality=np.arange(len(cost)) < count,
        bounds=Bounds(0, 1),
        constraints=[LinearConstraint(found_or_missed, 1), LinearConstraint(covered_if_chosen, 0)],
        options={"node_limit": MAX_NODES, "time_limit": MAX_SECONDS, "mip_rel_gap": 0},
    )
    chosen = [] if result.x is None else [clauses[index] for index in np.flatnonzero(result.x[:count] > 0.5)]
    return Induced(chosen, result.success and count == len(clauses))


def _distinct(rows: Bools) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first is, and which of them each row equals."""
    packed = np.ascontiguousarray(np.packbits(np.column_stack([rows, np.ones(len(rows), bool)]), axis=1))
    _, first, which = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return first, which

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from steerwatch.errors import SteerwatchError
from steerwatch.explain.concepts.clauses import Patterns, any_holds
from steerwatch.explain.concepts.induction import Prices, best_theory, induce

ALL = np.array(list(product([False, True], repeat=3)))


def least_cost(weights, prices):
    """Over every theory of three concepts: the cheapest way to cover each set of patterns, then its errors."""
    cheapest = {0: 0.0}
    for signs in product([None, True, False], repeat=3):
        asked = [(column, sign) for column, sign in enumerate(signs) if sign is not None]
        covered = sum(1 << index for index, row in enumerate(ALL) if all(row[c] == sign for c, sign in asked))
        price = sum(prices[2 * column + (not sign)] for column, sign in asked)
        for before, cost in list(cheapest.items()):
            cheapest[before | covered] = min(cheapest.get(before | covered, np.inf), cost + price)
    return min(
        cost + sum(abs(weight) for index, weight in enumerate(weights) if (covered >> index & 1) != (weight > 0))
        for covered, cost in cheapest.items()
    )


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-20, 20), min_size=8, max_size=8), st.lists(st.integers(1, 12), min_size=6, max_size=6))
def test_no_theory_beats_the_one_found(weights, prices):
    patterns = Patterns(ALL, np.array(weights, float), np.array(prices) / 4)
    found = best_theory(patterns)
    assert found.optimal
    assert patterns.cost(found.clauses) == pytest.approx(least_cost(weights, patterns.prices))


@pytest.mark.parametrize(
    ("rows", "count", "noise", "planted"),
    [
        (150, 12, 0.1, [(0,), (2, 5)]),
        (1500, 14, 0.1, [(0, 3), (1, 2), (4, 6, 9)]),
        (600, 8, 0.02, [(0, 2, 4), (1, 3, 4), (0, 3, 5), (1, 2, 5)]),  # parity: no literal helps on its own
        (2000, 8, 0, [(0,), (2, 4, 6, 8, 11)]),  # a rare exception
    ],
)
def test_a_planted_theory_is_found_through_noise(rows, count, noise, planted):
    rng = np.random.default_rng(0)
    concepts = rng.random((rows, count)) < 0.5
    target = any_holds(planted, concepts) ^ (rng.random(rows) < noise)
    assert set(induce(concepts, target, Prices(0.005)).clauses) == set(planted)


def test_noise_alone_earns_no_literal():
    rng = np.random.default_rng(0)
    assert induce(rng.random((400, 12)) < 0.5, rng.random(400) < 0.4, Prices()).clauses == []


def test_a_higher_price_or_repeated_rows_drop_the_rare_clause():
    concepts = np.random.default_rng(0).random((800, 5)) < 0.5
    target = any_holds([(0,), (2, 4, 6, 8)], concepts)
    assert len(induce(concepts, target, Prices()).clauses) == 2
    assert induce(concepts, target, Prices(0.1)).clauses == [(0,)]
    assert induce(concepts, target, Prices(repeats=40)).clauses == [(0,)]


def test_of_two_equal_concepts_the_cheaper_is_named():
    target = np.arange(100) % 2 == 0
    twins = np.column_stack([target, target])
    assert induce(twins, target, Prices(surcharges=np.array([1, 1.5]))).clauses == [(0,)]
    assert induce(twins, target, Prices(surcharges=np.array([1.5, 1]))).clauses == [(2,)]


def test_without_concepts_the_theory_is_the_commoner_answer():
    nothing = np.empty((50, 0), bool)
    mostly = np.arange(50) > 10
    assert induce(nothing, mostly, Prices()).clauses == [()]
    assert induce(nothing, ~mostly, Prices()).clauses == []


def test_too_many_concepts_are_refused():
    with pytest.raises(SteerwatchError, match="limit is 500"):
        induce(np.zeros((30, 501), bool), np.zeros(30, bool), Prices())

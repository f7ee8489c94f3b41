import json
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from oracles import random_layers, robust_sets
from steerwatch.errors import SteerwatchError
from steerwatch.explain.cases import explain_case, read_case
from steerwatch.explain.networks.network import Network
from steerwatch.explain.ore import check_bias, explain, repair
from steerwatch.explain.problem import Problem
from steerwatch.explain.search.anytime import NoExplanation
from steerwatch.explain.search.hitting_sets import HittingSets

SEEDS = range(10)


@cache
def solved(seed):
    rng = np.random.default_rng(seed)
    layers = random_layers(rng, 7, 4, 3)
    point = rng.normal(0, 0.5, 7)
    below, above = rng.uniform(0.2, 1.2, (2, 7))
    groups = [[0, 5], [1], [2, 6], [3], [4]]
    problem = Problem.box(Network.taking(7).then(layers), point, point - below, point + above, groups)
    return problem, robust_sets(layers, problem)


def cheapest(sets, costs):
    least = min(costs[list(features)].sum() for features in sets)
    return least, tuple(sorted(features for features in sets if np.isclose(costs[list(features)].sum(), least)))


def test_the_problems_are_not_trivial():
    assert len({len(solved(seed)[1][0]) for seed in SEEDS}) >= 3


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_optimal_explanation_matches_brute_force(seed, weighted):
    problem, robust = solved(seed)
    costs = np.random.default_rng(seed).uniform(0.1, 3, 5) if weighted else np.ones(5)
    found = explain(problem, costs=costs, every=True)
    least, sets = cheapest(robust, costs)
    assert (found.optimal, found.complete, found.collection) == (True, True, sets)
    assert found.cost == pytest.approx(least) == found.lower_bound


@pytest.mark.parametrize("seed", SEEDS)
def test_constraints_bias_and_repair_match_brute_force(seed):
    problem, robust = solved(seed)
    unbiased = (0, 1, 3, 4) in robust
    assert check_bias(problem, [2]).holds is unbiased
    if unbiased:
        allowed = [features for features in robust if 2 not in features and 0 in features]
        assert explain(problem, include=[0], exclude=[2], every=True).collection == cheapest(allowed, np.ones(5))[1]
    else:
        with pytest.raises(NoExplanation, match="excluded features alone"):
            explain(problem, exclude=[2])
    assert repair(problem, [3]).features in cheapest([own for own in robust if 3 in own], np.ones(5))[1]


@pytest.mark.parametrize("timeout", [0, 0.0005, 0.003])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_answer_cut_short_claims_only_what_is_true(seed, timeout):
    problem, robust = solved(seed)
    found = explain(problem, timeout=timeout)
    assert found.features in robust
    assert found.lower_bound <= len(robust[0]) <= found.cost
    assert found.optimal == (found.lower_bound == found.cost)


@pytest.mark.parametrize("seed", range(20))
def test_hitting_sets_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    costs = rng.integers(1, 4, 8).astype(float)
    family = [set(rng.choice(8, rng.integers(1, 4), replace=False).tolist()) for _ in range(6)]
    subsets = (chosen for size in range(9) for chosen in combinations(range(8), size))
    least, expected = cheapest([chosen for chosen in subsets if all(own & set(chosen) for own in family)], costs)
    places = np.sort(rng.choice(150, 8, replace=False))  # across the words of a set
    spread = np.ones(150)
    spread[places] = costs
    search = HittingSets(spread, rng.permutation(150))
    found = []
    for chosen in search.search(least):  # it is told of a set only once it has missed it
        own = set() if chosen is None else set(np.flatnonzero(chosen[places]).tolist())
        if missed := [other for other in family if not other & own]:
            search.add(np.isin(np.arange(150), places[list(missed[0])]))
        else:
            found.append(tuple(sorted(own)))
    assert tuple(sorted(found)) == expected
    assert all(chosen is None for chosen in search.search(least - 0.5))
    assert least - 0.5 < search.beyond <= least


def test_the_thesis_networks_give_the_known_collections(outside_data):
    cases = {path: json.loads(path.read_text()) for path in sorted((outside_data / "networks" / "cases").iterdir())}
    known = {path: case for path, case in cases.items() if case.get("collection")}
    assert len(known) == 10
    for path, case in known.items():
        found = explain_case(outside_data / "networks" / case["network"], read_case(path), every=True)
        assert found["complete"], path.name
        assert sorted(map(list, found["collection"])) == sorted(map(sorted, case["collection"])), path.name


@pytest.mark.parametrize("costs", [[1, 1], [1, 1, 1, 1, 0], [1, 1, 1, 1, np.inf], [1, 1, 1, 1, np.nan]])
def test_bad_costs_are_refused(costs):
    with pytest.raises(SteerwatchError, match="5 costs"):
        explain(solved(0)[0], costs=costs)


def test_a_ball_stays_within_the_valid_range():
    network = Network.taking(1).dense([[1.0], [0.0]], [0.01, 0.0])
    assert explain(Problem.ball(network, [0.1], 0.5)).features == (0,)
    assert explain(Problem.ball(network, [0.1], 0.5, valid=(0, 1))).features == ()

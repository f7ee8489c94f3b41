"""Nothing is proved, and nothing refuted, by rounding. The oracle works in fractions.

`STEERWATCH_FUZZ=N` tries N networks of each kind.
"""

import os
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from oracles import exact_margin, exact_worst_margin, random_layers
from scipy.optimize import OptimizeResult
from steerwatch.controllers.nn.layers import Dense
from steerwatch.errors import SteerwatchError
from steerwatch.explain.networks.network import Network
from steerwatch.explain.ore import check_bias, explain
from steerwatch.explain.problem import Problem
from steerwatch.explain.verify import regions
from steerwatch.explain.verify.verifier import Verifier

SEEDS = range(int(os.environ.get("STEERWATCH_FUZZ", 8)))
ORIGIN = np.zeros(2)


def scaled(rng, kind):
    """Layers whose weights are of sizes from 1e-10 to 1e20."""
    layers = random_layers(rng, 2, 4, 3, int(rng.integers(2, 4)))
    size = np.ones(2)
    found = []
    for layer in layers:
        before = size
        last = layer is layers[-1]
        if kind == "neurons":
            size = 10 ** rng.uniform(-5, 10, 1 if last else len(layer.bias))
        elif kind == "layers":
            size = before[:1] * 10 ** rng.uniform(-10, 20, 1)
        else:
            size = before[:1]
        weight = layer.weight * size[:, None] / before
        bias = layer.bias * size
        if kind == "weights":
            weight *= 10 ** np.where(rng.random(weight.shape) < 0.3, rng.uniform(-10, 20, weight.shape), 0)
        elif kind == "cancelling":  # large offsets, which the next layer takes away again
            bias += 0 if last else 10 ** rng.uniform(0, 8)
            bias -= weight.astype(np.float32) @ np.full(len(weight.T), found[-1].bias.mean()) if found else 0
        found.append(Dense(weight.astype(np.float32), bias))
    return found


def near_a_tie(seed, kind):
    """A network whose decision holds or fails over the unit box, by anything from a tenth to 1e-18 of its range."""
    rng = np.random.default_rng(seed)
    while True:
        layers = scaled(rng, kind)
        decision = max(range(len(layers[-1].bias)), key=lambda own: exact_margin(layers, ORIGIN, own))
        worst = exact_worst_margin(layers, ORIGIN - 1, ORIGIN + 1, decision)
        span = exact_margin(layers, ORIGIN, decision) - worst
        lead = rng.choice([-1, 1]) * 10 ** rng.uniform(-18 if seed % 2 else -3, -1)
        layers[-1].bias[decision] += float(span * Fraction(lead) - worst)
        if span > 0 and exact_margin(layers, ORIGIN, decision) > 0:
            return layers, Problem.ball(Network.taking(2).then(layers), ORIGIN, 1, decision=decision)


def robust_sets(layers, problem):
    sets = [chosen for size in range(3) for chosen in combinations(range(2), size)]
    return [own for own in sets if exact_worst_margin(layers, *problem.limits(problem.mask(own)), problem.decision) > 0]


@pytest.mark.parametrize("kind", ["layers", "neurons", "weights", "cancelling"])
def test_every_claim_holds_in_fractions(kind):
    settled = 0
    for seed in SEEDS:
        layers, problem = near_a_tie(seed, kind)
        robust = robust_sets(layers, problem)
        verifier = Verifier(problem)
        for features in (), (0,), (1,):
            verdict = verifier.check(problem.mask(features), effort=1)
            assert verdict.holds in (None, features in robust), seed
            settled += not verdict.undecided
            if verdict.counterexample is not None:
                assert exact_margin(layers, verdict.counterexample, problem.decision) <= 0, seed
        found = explain(problem, every=True, timeout=0.05)
        assert set(found.collection) <= set(robust), seed
        assert found.lower_bound <= len(robust[0]), seed
        assert not found.complete or list(found.collection) == [own for own in robust if len(own) == found.cost], seed
    assert settled >= len(SEEDS) / 2  # the rest are closer to a tie than double precision can tell


@pytest.mark.parametrize("kind", ["layers", "neurons"])
def test_scale_alone_leaves_nothing_undecided(kind):
    for seed in SEEDS[::2]:
        layers, problem = near_a_tie(seed, kind)
        found = explain(problem, timeout=30)
        assert found.optimal, seed
        assert found.cost == len(robust_sets(layers, problem)[0]), seed


def spike(size):
    """Class 1 wins only within 0.01 of one spot, where no attack goes."""
    spot = np.array([-0.23, 0.71])
    distance = Dense(np.vstack([np.eye(2), -np.eye(2)]) * size, np.append(-spot, spot) * size)
    layers = (
        distance,
        Dense(-np.ones((1, 4)), np.array([0.02 * size])),
        Dense(np.array([[0], [100 / size]]), np.eye(2)[0]),
    )
    return Problem.ball(Network.taking(2).then(layers), ORIGIN, 1)


@pytest.mark.parametrize("size", [1e-30, 1e-10, 1, 1e16, 1e30])
def test_a_narrow_spike_is_found_at_any_scale(size):
    found = explain(spike(size), every=True)
    assert (found.collection, found.complete) == (((0,), (1,)), True)


@pytest.mark.parametrize("success", [False, True])
def test_a_solver_that_fails_or_errs_proves_nothing(monkeypatch, success):
    def solver(cost, rows, *_, **__):
        marginals = OptimizeResult(marginals=-np.ones(len(rows)) / len(rows))
        return OptimizeResult(success=success, status=2, fun=1.0, x=np.zeros(len(cost)), ineqlin=marginals)

    problem = Problem.ball(Network.taking(1).dense([[1.0], [0.0]]), [1.0], 1.0)  # a tie at 0
    monkeypatch.setattr(regions, "linprog", solver)
    assert Verifier(problem).check(problem.mask([]), effort=1).undecided


def test_a_lead_too_small_for_single_precision_is_proved_in_double():
    network = Network.taking(2).dense([[1, 1], [1, -1]]).relu().dense([[0, 0], [1, 1]], [2 + 1e-10, 0])
    assert check_bias(Problem.ball(network, ORIGIN, 1), [0, 1]).robust


def test_a_long_sum_cannot_hide_its_small_terms():
    """Single precision adds nothing to 2 ** 24, however many halves follow."""
    weight = np.append(np.full(64, 2.0**24), np.full(100_000, 0.5))
    network = Network.taking(len(weight)).dense(weight[None]).relu().dense([[0], [1]], [weight.sum() - 1000, 0])
    large = (weight > 1).astype(float)
    problem = Problem.box(network, large, large, np.ones(len(weight)), [range(len(weight))])
    assert not Verifier(problem).check(problem.mask([])).robust


def test_a_class_that_leads_only_by_rounding_is_not_the_decision():
    network = Network.taking(1).dense([[1.0]], 1e17).dense([[1.0], [0.0]], [-1e17, 0.5])  # x against 0.5
    with pytest.raises(SteerwatchError, match="does not win outright"):
        Problem.ball(network, [1.0], 0.1, decision=1)


def test_an_attack_that_wins_only_by_rounding_raises_no_lower_bound():
    """Class 0 leads by 1 - x / 2. In single precision the 1 is lost, and class 1 seems to win."""
    network = (
        Network.taking(1).dense([[0], [0], [1]], [1e9 + 1, 1e9, 2]).relu().dense([[1, -1, 0], [0, 0, 0.5]], [0, -1])
    )
    problem = Problem.ball(network, [-0.5], 1)
    assert next(Verifier(problem).attacker.suspects(problem.mask([]), 0, np.inf), None) is not None
    found = explain(problem)
    assert (found.features, found.lower_bound) == ((), 0)


def test_a_box_is_not_rounded_away():
    network = Network.taking(1).dense([[1.0], [0.0]], [0.5 - 1e8, 0])
    assert not check_bias(Problem.ball(network, [1e8], 1), [0], timeout=0.1).robust
    assert check_bias(Problem.ball(network, [1e8], 0.25), [0], timeout=0.1).counterexample is None


def test_overflow_is_refused():
    network = Network.taking(1).dense([[1e200]]).relu().dense([[1e200], [0]])
    with pytest.raises(SteerwatchError, match="overflow"):
        Problem.ball(network, [1.0], 0.5)

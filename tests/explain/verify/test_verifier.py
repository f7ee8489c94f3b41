import numpy as np
import pytest
from oracles import holds_throughout, random_layers
from steerwatch.explain.clock import start_clock
from steerwatch.explain.networks.network import Network
from steerwatch.explain.problem import Problem
from steerwatch.explain.verify.relaxation import Relaxation
from steerwatch.explain.verify.verifier import Verifier


def near_the_edge(seed, classes, tolerance):
    """Problems just inside and just outside the radius at which the decision first changes."""
    rng = np.random.default_rng(seed)
    layers = random_layers(rng, 3, 3, 3, classes)
    point = rng.normal(size=3)
    network = Network.taking(3).then(layers)
    inside = 0.0
    outside = 8.0

    def ball(radius):
        return Problem.ball(network, point, radius, tolerance=tolerance)

    for _ in range(9):
        middle = (inside + outside) / 2
        problem = ball(middle)
        holds = holds_throughout(layers, problem.low, problem.high, problem.allowed)
        inside, outside = (middle, outside) if holds else (inside, middle)
    return [(ball(0.99 * inside), True)] + [(ball(1.01 * outside), False)] * (outside < 8)


@pytest.mark.parametrize(("classes", "tolerance"), [(2, 0), (5, 1)])
@pytest.mark.parametrize("seed", range(6))
def test_verdicts_match_brute_force_at_the_edge(seed, classes, tolerance):
    for problem, holds in near_the_edge(seed, classes, tolerance):
        verdict = Verifier(problem).decide(problem.mask([]), start_clock() + 30)
        assert verdict.holds is holds
        if not holds:
            point = verdict.counterexample
            assert ((problem.low <= point) & (point <= problem.high)).all()
            assert problem.margin(problem.network.logits(point)) <= 0


@pytest.mark.parametrize("seed", range(8))
def test_no_bound_passes_a_real_margin_with_convolution_and_pooling(seed):
    rng = np.random.default_rng(seed)
    network = Network.taking(2, 6, 6).conv(rng.normal(size=(3, 2, 3, 3)), rng.normal(size=3), pads=(1, 1, 1, 1)).relu()
    network = network.max_pool((2, 2), (2, 2)).dense(rng.normal(size=(8, 27))).relu().dense(rng.normal(size=(2, 8)))
    problem = Problem.ball(network, rng.normal(size=72), 10 ** rng.uniform(-2.5, -0.5))
    relaxation = Relaxation(problem)
    mix = np.ones(2, np.float32) * problem.allowed
    relaxation.refine({1 - problem.decision: mix}, 1000, 4, np.inf)
    unstable = relaxation.unstable()
    duals = np.concatenate([rng.random(len(unstable), np.float32), mix])
    bound = relaxation.bound(1 - problem.decision, unstable, np.zeros_like(unstable), duals, 20)
    _, attacked = Verifier(problem).attacker.descend(problem.point, (problem.low, problem.high), 50)
    corners = np.where(rng.random((200, 72)) < 0.5, problem.low, problem.high)
    assert -1e4 < bound <= min(problem.margin(network.logits(point)) for point in [attacked, *corners])


def test_a_tie_is_a_counterexample():
    problem = Problem.ball(Network.taking(1).dense([[1.0], [0.0]]), [1.0], 1.0)
    assert Verifier(problem).decide(problem.mask([]), start_clock() + 30).counterexample == [0]


def test_an_attack_makes_no_restart_past_its_deadline():
    problem = Problem.ball(Network.taking(1).dense([[1.0], [0.0]]), [1.0], 0.5)
    late = Verifier(problem).attacker
    plain = Verifier(problem).attacker
    assert late.attack(problem.mask([]), 1000, deadline=0) is plain.attack(problem.mask([])) is None
    assert late.passes == plain.passes

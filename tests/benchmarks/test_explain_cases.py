"""The thesis's networks, beside hitting sets with sparse attacks and Marabou. Run with `pytest -s`.

Marabou gets an environment of its own on first use. The baseline borrows our compiled attacks, so it is quicker than
the thesis's own.
"""

import json
import time
from statistics import geometric_mean

import numpy as np
import pytest
from marabou import Marabou
from pysat.examples.hitman import Hitman
from steerwatch.explain.clock import start_clock
from steerwatch.explain.networks.onnx_file import load_onnx
from steerwatch.explain.ore import explain
from steerwatch.explain.problem import Problem
from steerwatch.explain.verify.verifier import Verifier

SECONDS = 60


def baseline(problem, peer):
    """The least size of a robust set, or None after SECONDS."""
    deadline = time.monotonic() + SECONDS
    attacker = Verifier(problem).attacker
    with Hitman(htype="sorted") as sets:
        while (left := deadline - time.monotonic()) > 0:
            fixed = problem.mask(sets.get())
            box = problem.limits(fixed)
            point = attacker.attack(fixed, 2)
            if point is None and not fixed.all():
                try:
                    point = peer.counterexample(*box, problem.decision, int(left) + 1)
                except (TimeoutError, ChildProcessError):  # Marabou can take its process down with it
                    break
            if point is None:
                return int(fixed.sum())
            moved = attacker.sparsify(np.clip(point.astype(np.float32), *box))
            sets.hit(np.flatnonzero(~fixed if moved is None else moved).tolist())
    return None


def timed_baseline(problem, network):
    with Marabou(network) as peer:
        began = time.monotonic()
        return baseline(problem, peer), time.monotonic() - began


@pytest.mark.parametrize("name", ["sst-fc-10-2", "imdb-fc-10-2", "imdb-fc-10-3"])
def test_verdicts_match_marabou(outside_data, name):
    case = json.loads((outside_data / "networks" / "cases" / f"{name}.json").read_text())
    path = outside_data / "networks" / case["network"]
    problem = Problem.ball(load_onnx(path), case["input"], case["eps"], case["groups"])
    best = case["collection"][0]
    answers = set()
    with Marabou(path) as peer:
        for features in [best, *(best[:k] + best[k + 1 :] for k in range(len(best)))]:
            fixed = problem.mask(features)
            holds = peer.counterexample(*problem.limits(fixed), case["label"]) is None
            assert Verifier(problem).decide(fixed, start_clock() + 30).holds is holds
            answers.add(holds)
    assert answers == {True, False}


def test_the_cases(outside_data):
    speedups = []
    solved = []
    for path in sorted((outside_data / "networks" / "cases").iterdir()):
        case = json.loads(path.read_text())
        network = outside_data / "networks" / case["network"]
        problem = Problem.ball(load_onnx(network), case["input"], case["eps"], case["groups"])
        start_clock()
        size, theirs = timed_baseline(problem, network)
        ours = explain(problem, timeout=SECONDS)
        print(
            f"{path.stem:<16} baseline {size} in {theirs:.2f} s; "
            f"ours {ours.lower_bound:g} to {ours.cost:g} in {ours.seconds:.3f} s",
            flush=True,
        )
        for known in {size, case["optimal_size"]} - {None}:
            assert ours.optimal and ours.cost == known
        if size is None:
            solved.append(ours.seconds if ours.optimal else np.inf)
        elif theirs > 1:
            speedups.append(theirs / ours.seconds)
    print(f"{geometric_mean(speedups):.0f}x on {len(speedups)}; {len(solved)} open ones within {max(solved):.1f} s")
    assert geometric_mean(speedups) >= 40
    assert max(solved) <= 15

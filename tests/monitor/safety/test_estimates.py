from dataclasses import replace
from math import inf, log, sqrt

import numpy as np
import pytest
from scipy import stats
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.logformat import Cell
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.estimates import estimate
from steerwatch.monitor.safety.evidence import Evidence, from_run, judged_again
from steerwatch.monitor.safety.stopping import StoppingRule, Whole
from steerwatch.monitor.safety.verdicts import judge
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import Scenario
from steerwatch.scenarios.weather import WEATHERS


def cell(rule=None, **counts):
    outcomes = np.repeat(list(counts), list(counts.values()))
    n = len(outcomes)
    return Evidence("", Cell(name="c"), np.arange(n), np.ones(n, int), outcomes, dict, 1.5, rule or Whole(episodes=n))


def test_no_failure_in_738():
    found = estimate([cell(StoppingRule(), completed=700, stopped=38)])
    assert (found.safe, found.completed, found.stopped, found.estimate) == (738, 700, 38, 1)
    assert found.interval == pytest.approx((0.02 ** (1 / 738), 1))  # four fifths of the risk, half on each side
    assert found.chernoff_error == pytest.approx(0.05, abs=1e-4)
    assert found.clopper_pearson == pytest.approx((0.995, 1), abs=1e-4)


@pytest.mark.parametrize("rule", [StoppingRule(), StoppingRule(stop="sequential")])
def test_a_count_not_fixed_in_advance_gets_only_the_wider_anytime_interval(rule):
    found = estimate([cell(rule, completed=90, collision=10)])
    exact = stats.binomtest(90, 100).proportion_ci()
    assert found.chernoff_error is found.clopper_pearson is None
    assert found.interval[0] < exact.low and exact.high < found.interval[1]


def test_cells_pool_with_equal_weights():
    found = estimate([cell(completed=900), cell(collision=100)])
    assert found.estimate == found.completion == 0.5
    assert found.chernoff_error == pytest.approx(sqrt(log(40) / 2 * (0.25 / 900 + 0.25 / 100)))
    assert found.clopper_pearson is None


def test_undecided_episodes_widen_the_interval_both_ways():
    found = estimate([cell(completed=60, undecided=30, collision=10)])
    assert (found.safe, found.undecided) == (60, 30)
    ends = stats.binomtest(60, 100).proportion_ci().low, stats.binomtest(90, 100).proportion_ci().high
    assert found.clopper_pearson == pytest.approx(ends)


def test_a_verdict_splits_its_risk_among_the_cells():
    perfect = cell(completed=100)  # 0.025 ** 0.01 = 0.964, and 0.0025 ** 0.01 = 0.942
    assert judge([perfect], 0.95).verdict == "safe"
    assert judge([perfect] * 10, 0.95).verdict == "undecided"
    found = judge([perfect, cell(completed=50, collision=50)], 0.9)
    assert (found.verdict, [place for place, _ in found.reasons]) == ("not safe", [1])


def test_a_car_that_never_moves_fails_a_floor_on_completion():
    assert judge([cell(stopped=100)], 0.9).verdict == "safe"
    assert judge([cell(stopped=100)], 0.9, completion=0.5).verdict == "not safe"
    with pytest.raises(SteerwatchError, match="--finish"):
        judge([replace(cell(timeout=9), knows_completion=False)], 0.9, completion=0.5)
    with pytest.raises(SteerwatchError, match="between 0 and 1"):
        judge([cell(stopped=9)], 95)


def straight_on(images):
    return np.broadcast_to(np.eye(21)[10], (len(images), 738, 21))


def test_judging_again_agrees_with_driving_again(tmp_path):
    def outcome(seed, width, horizon, out=None):
        scenario = Scenario(
            name="askew",
            route={"points": [[0, 0], [14, 0]]},
            start={"offset": 0, "heading": [0, 14]},
            obstacles=[{"along": 14, "offset": [1, 4]}],
            safe_set={"half_width": width},
            horizon=horizon,
        )
        episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["ClearNoon"], seed)
        return drive(simulator, episode, Monitor(straight_on, deadline=inf), out).outcome

    seen = set()
    with open_simulator() as simulator:
        for seed in range(8):
            logged = outcome(seed, 1.5, 1.5, tmp_path / str(seed))
            [stored] = from_run(Run(tmp_path / str(seed)))
            for width, horizon in [(0.6, 1.5), (1.5, 0.62), (1.5, 1.5), (1.0, 1.0), (3.0, 0.5), (3.0, 1.5), (1.5, 4)]:
                [again] = judged_again(stored, width, horizon).outcomes
                seen.add(again)
                if again == "undecided":
                    assert (logged, True) in (("left_safe_set", width > 1.5), ("timeout", horizon > 1.5))
                else:
                    assert again == outcome(seed, width, horizon), (seed, width, horizon)
    assert seen >= {"undecided", "timeout", "left_safe_set", "collision"}

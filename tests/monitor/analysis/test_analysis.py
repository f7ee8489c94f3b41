import numpy as np
import pytest
from scipy import stats
from steerwatch.monitor.analysis.events import Kind, first_distances
from steerwatch.monitor.analysis.places import nearest_hexagons
from steerwatch.monitor.analysis.prediction import evaluate, f_score
from steerwatch.monitor.analysis.survey import survey
from steerwatch.monitor.logformat import DEFAULT_LAYOUT, Cell
from steerwatch.monitor.safety.evidence import Evidence
from steerwatch.monitor.safety.stopping import StoppingRule
from steerwatch.rules import Level, Rule

RULES = (Rule(signal="obstacle", level=Level.SEVERE, threshold=1, frames=3),)


def episode(steps, **spans):
    """Half a metre a step along +x. Each span is (value, first step, step after the last)."""
    rows = np.zeros(steps, DEFAULT_LAYOUT.row)
    rows["step"] = np.arange(steps)
    rows["x"] = rows["along"] = rows["step"] / 2
    rows["gap"] = 50 - rows["x"]
    rows["confidence"] = 1
    for name, (value, first, last) in spans.items():
        rows[name][first:last] = value
    return rows


def evidence(*episodes, monitor=False):
    outcomes, parts = zip(*episodes, strict=True)
    rows = np.concatenate(parts)
    n = len(parts)
    cell = Cell(name="c", rules=RULES, monitor=monitor, route=((0, 0), (100, 0)))
    steps = np.array(list(map(len, parts)))
    return Evidence(
        "",
        cell,
        np.arange(n),
        steps,
        np.array(outcomes),
        lambda names: {name: rows[name] for name in names},
        1.5,
        StoppingRule(episodes=n),
    )


def test_f3_is_that_of_ten_nominal_windows_to_a_failure():
    hits = 80  # of 100 failures
    misses = 20
    false = 30  # of 1,000 nominal windows
    precision = hits / (hits + false)
    recall = hits / (hits + misses)
    assert f_score(0.8, 0.03) == pytest.approx(10 * precision * recall / (9 * precision + recall))


def test_a_case_small_enough_to_count():
    cell = evidence(
        ("collision", episode(101, obstacle=(2, 48, 101), warning=(3, 50, 101))),  # warned 2.5 s before
        ("collision", episode(101)),
        ("completed", episode(200, obstacle=(2, 23, 30), warning=(1, 25, 45))),  # one alarm, over two windows
        ("completed", episode(210, obstacle=(2, 0, 2))),  # too brief for the rule
        ("completed", episode(40, severity=(1, 0, 40), warning=(3, 0, 40))),  # survived an impairment
    )
    found = {one.detector: one for one in evaluate([cell])}
    policy = found["any warning"]
    signal = found["obstacle"]
    assert (policy.failures, policy.nominal_windows, policy.recall) == (2, 20, (0.5, 0.5, 0))
    assert policy.f3 == pytest.approx([f_score(0.5, 2 / 20)] * 2 + [0])
    assert policy.strict_mean_f3 == pytest.approx(2 / 3 * f_score(0.5, 4 / 22))
    assert (policy.lead_time, policy.false_alarms_per_hour) == (2.5, 3600 / 20)
    assert found["severe warning"].false_alarms_per_hour == 0
    assert (signal.f3[0], signal.lead_time) == (f_score(0.5, 1 / 20), 2.5)
    assert signal.auc[0] == stats.mannwhitneyu([2, 0], [2] + [0] * 19).statistic / 40
    assert found["novelty"].f3 is None and found["novelty"].auc == (0.5, 0.5, 0.5)


def test_nothing_leaks_from_one_episode_into_the_next():
    cell = evidence(
        ("completed", episode(100, obstacle=(2, 98, 100), warning=(3, 90, 100))),
        ("collision", episode(25, obstacle=(2, 0, 2))),
    )
    assert {one.recall for one in evaluate([cell]) if one.recall} == {(0, 0, 0)}


def test_a_monitor_that_acted_is_not_scored():
    assert evaluate([evidence(("stopped", episode(50)), monitor=True)]) == []


def test_each_place_gets_its_nearest_hexagon():
    places = np.random.default_rng(0).uniform(-5, 5, (300, 2)) @ [1, 1j]
    row, column = np.mgrid[-12:13, -12:13]
    centres = (0.7 * (np.sqrt(3) * (column + row % 2 / 2) + 1.5j * row)).ravel()
    assert nearest_hexagons(places, 0.7) == pytest.approx(centres[np.abs(places[:, None] - centres).argmin(axis=1)])


def test_a_survey_finds_where_things_happen():
    crawling = episode(200, warning=(3, 10, 200))
    crawling["x"] = crawling["along"] = np.minimum(crawling["x"], 6)
    cell = evidence(
        ("collision", episode(71, warning=(2, 0, 71))),
        ("stopped", crawling),
        ("completed", episode(200, confidence=(0.2, 150, 151), departure=(1, 100, 101))),
    )
    found = survey(cell)
    assert found.events[["index", "step", "kind"]].tolist() == [(0, 0, 2), (0, 70, Kind.FAILURE), (1, 10, 3)]
    assert {level: metres.tolist() for level, metres in first_distances(found.events).items()} == {2: [50], 3: [45]}
    assert [(one.begins, one.failed, one.warned) for one in found.segments if one.failed or one.warned] == [
        (0, 0, 2 / 3),
        (10, 0, 1 / 3),
        (20, 0, 1 / 3),
        (30, 1 / 3, 1 / 3),
    ]

    layers = {name: layer.values for name, layer in found.maps.layers.items()}
    along = found.maps.centres.real
    assert set(layers["visits"][along < 5]) == {1} and set(layers["visits"][along > 36]) == {1 / 3}
    assert along[layers["failures"].argmax()] == pytest.approx(35, abs=0.4) and layers["failures"].sum() == 1 / 3
    assert along[layers["mean confidence"].argmax()] == pytest.approx(75, abs=0.4)

    assert along[layers["mean departure"].argmax()] == pytest.approx(50, abs=0.4)

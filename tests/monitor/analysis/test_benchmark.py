import numpy as np
import pytest
from steerwatch.monitor.analysis.benchmark import benchmarks
from steerwatch.monitor.analysis.prediction import f_score
from steerwatch.monitor.analysis.reliability import reliability, tally
from steerwatch.monitor.logformat import DEFAULT_LAYOUT, Cell
from steerwatch.monitor.safety.evidence import Evidence
from steerwatch.monitor.safety.identity import Identity, Labels
from steerwatch.monitor.safety.stopping import StoppingRule
from steerwatch.rules import Level, Rule
from steerwatch.scenarios.scenario import Scenario
from steerwatch.tools import benchmark_text

FAILED = "left_safe_set"
RULES = tuple(
    Rule(signal=signal, level=Level.SLOW, threshold=0.5)
    for signal in ("confidence", "mutual_information", "departure", "obstacle")
)


def drive(outcome, steps=101, **spans):
    """Half a metre a step down the middle of a straight road. Each span is (value, first step, step after the last)."""
    rows = np.zeros(steps, DEFAULT_LAYOUT.row)
    rows["step"] = np.arange(steps)
    rows["x"] = rows["along"] = rows["step"] / 2
    rows["confidence"] = 1
    rows["reference_steering"] = np.nan
    for name, (value, first, last) in spans.items():
        rows[name][first:last] = value
    rows["warning"] = np.any([rows["confidence"] <= 0.5, *(rows[rule.signal] >= 0.5 for rule in RULES[1:])], axis=0)
    return outcome, rows


def cell(group, *drives, name="a", monitor=False, model="m", **family):
    outcomes, parts = zip(*(drive(one) if isinstance(one, str) else one for one in drives), strict=True)
    rows = np.concatenate(parts)
    scenario = Scenario(
        name=name,
        route={"points": [(0, 0), (200, 0)]},
        impairment={"kind": "snow", "severity": 1} if group == "camera" else None,
        family={"name": f"{group} {name}", "group": group, **family},
    )
    conditions = {"scenario": scenario, "route": scenario.route.points, "weather": "ClearNoon"}
    return Evidence(
        source="",
        cell=Cell(name=name, rules=RULES, monitor=monitor, model=model, **conditions),
        episodes=np.arange(len(parts)),
        steps=np.array(list(map(len, parts))),
        outcomes=np.array(outcomes),
        columns=lambda names: {name: rows[name] for name in names},
        half_width=1.5,
        rule=StoppingRule(episodes=len(parts)),
        identity=Identity(labels=Labels(model=model)),
        keys=np.arange(len(parts)),
    )


def scored(*cells):
    [benchmark] = benchmarks(cells)
    return benchmark.all


def counts(rate):
    return rate.count, rate.of


@pytest.mark.parametrize(
    ("group", "keys", "failure", "foreseeable"),
    [
        ("camera", {}, drive(FAILED, severity=(0.01, 60, 101)), (1, 1, 0)),  # 2 s before the failure at step 100
        ("camera", {}, drive(FAILED, severity=(0.01, 61, 101)), (1, 0, 0)),
        ("camera", {}, drive(FAILED), (0, 0, 0)),
        ("road", {"cause_at": 50}, drive(FAILED), (1, 1, 0)),  # in sight from 30 m, which is step 60
        ("road", {"cause_at": 50.5}, drive(FAILED), (1, 0, 0)),
        ("road", {}, drive(FAILED), (1, 1, 1)),
        ("weak_driver", {}, drive(FAILED, 41), (1, 1, 0)),
        ("weak_driver", {}, drive(FAILED, 40), (1, 0, 0)),
        ("harmless", {}, drive(FAILED), (1, 1, 1)),
    ],
)
def test_when_a_cause_has_begun(group, keys, failure, foreseeable):
    assert scored(cell(group, failure, **keys)).foreseeable == foreseeable


def test_uncertainty_is_judged_on_camera_faults_and_weak_drivers_whose_cause_had_begun():
    fault = {"severity": (1, 50, 101)}
    scores = scored(
        cell(
            "camera",
            drive(FAILED, confidence=(0, 80, 81), **fault),
            drive(FAILED, confidence=(0, 81, 101), **fault),  # a frame too late
            drive(FAILED, departure=(1, 50, 101), **fault),  # another signal
            drive(FAILED, confidence=(0, 90, 101), severity=(1, 90, 101)),  # nobody could have known
        ),
        cell("weak_driver", drive(FAILED, mutual_information=(1, 61, 62)), model="weak"),
        cell("road", FAILED),
    )
    assert counts(scores.uncertainty_recall) == (2, 4)
    assert scores.recall[0] == 3 / 5


def test_the_three_f3s_and_the_ablation():
    scores = scored(
        cell(
            "camera",
            drive(FAILED, severity=(1, 0, 101), confidence=(0, 0, 101)),
            drive(FAILED, severity=(1, 0, 101), departure=(1, 70, 101)),  # 1 s ahead only
            drive(FAILED, severity=(1, 90, 101)),
            drive("completed", 100, severity=(1, 40, 100), confidence=(0, 40, 100)),  # 2 calm windows, 3 in trouble
        ),
        cell("ordinary", drive("completed", 160, obstacle=(1, 5, 6))),
    )
    assert scores.recall == (1, 0.5, 0.5)
    assert scores.mean_f3 == pytest.approx(np.mean([f_score(recall, 1 / 10) for recall in (1, 0.5, 0.5)]))
    assert scores.plain_mean_f3 == pytest.approx(np.mean([f_score(hits / 3, 1 / 10) for hits in (2, 1, 1)]))
    assert scores.strict_mean_f3 == pytest.approx(np.mean([f_score(hits / 3, 4 / 13) for hits in (2, 1, 1)]))
    alone = {one.signal: one for one in scores.ablation}
    assert (alone["confidence"].recall, alone["departure"].recall) == ((0.5, 0.5, 0.5), (0.5, 0, 0))
    assert alone["confidence"].mean_f3 == pytest.approx(f_score(0.5, 0))
    assert alone["confidence"].mean_f3_without == pytest.approx(f_score(0.5, 1 / 10) / 3)
    assert (alone["obstacle"].mean_f3, alone["obstacle"].false_alarms_per_hour) == (0, 360)
    assert alone["obstacle"].mean_f3_without > alone["every signal"].mean_f3 == scores.mean_f3


def test_the_monitor_is_credited_where_the_car_alone_is_below_a_half():
    rescue = scored(
        cell("road", FAILED, FAILED, name="saved"),
        cell("road", "stopped", "completed", name="saved", monitor=True),
        cell("road", FAILED, FAILED, name="worst"),
        cell("road", "stopped", FAILED, name="worst", monitor=True),
        cell("road", FAILED, "completed", name="half"),
        cell("road", FAILED, FAILED, name="half", monitor=True),
    ).rescue
    assert (rescue.cells, counts(rescue.safety), counts(rescue.completion)) == (2, (3, 4), (1, 4))
    assert (rescue.worst_cell, rescue.worst_safety) == ("worst", 0.5)


def test_a_stop_is_needless_unless_the_car_alone_failed_in_that_episode():
    monitored = cell("harmless", "stopped", "stopped", "completed", monitor=True)
    others = cell("harmless", FAILED, "completed", "completed"), cell("camera", "stopped", monitor=True)
    assert counts(scored(monitored, *others).needless_stops) == (1, 2)
    assert counts(scored(monitored).needless_stops) == (2, 3)
    held_up = cell("harmless", "timeout", "timeout", "completed", monitor=True)
    assert counts(scored(held_up, cell("harmless", "timeout", "completed", "completed")).needless_stops) == (1, 2)


def test_ordinary_drives_with_a_warning_are_counted_once_each():
    twice = drive("completed", confidence=(0, 3, 9), departure=(1, 50, 60))
    drives = twice, drive("completed", departure=(1, 100, 101)), drive("completed", obstacle=(1, 0, 9)), "completed"
    scores = scored(cell("ordinary", *drives), cell("ordinary", *drives, monitor=True), cell("harmless", twice))
    assert (counts(scores.ordinary_warned), counts(scores.ordinary_warned_by_any)) == ((2, 4), (3, 4))


def test_errors_of_opposite_signs_do_not_cancel_between_bins():
    confidence = np.array([1.0] * 4 + [0.25] * 4)
    found = reliability([tally(confidence, np.array([1, 1, 1, 0, 1, 1, 0, 0], bool))])
    assert (found.error, found.confidence, found.accuracy, found.frames) == (0.25, 0.625, 0.625, 8)


def test_a_decision_is_right_within_one_class_of_the_experts():
    found = scored(
        cell("ordinary", drive("completed", 100, steering=(2, 0, 50))),  # the expert steers straight on
        cell("harmless", drive("completed", 100, steering=(-4, 0, 20))),
        cell("camera", drive("completed", 100, steering=(20, 0, 100))),
    ).calibration
    assert (found.frames, found.accuracy, found.error) == (200, 0.9, pytest.approx(0.1))


def test_models_and_held_out_families_are_kept_apart():
    first, second = found = benchmarks(
        [
            cell("weak_driver", FAILED, model="weak"),
            cell("camera", FAILED, "completed"),
            cell("camera", "completed", name="b", held_out=True),
            cell("camera", "completed", "completed", model="other"),
        ]
    )
    assert [(one.model, one.weak_drivers) for one in found] == [("m", ("weak",)), ("other", ())]
    assert [counts(part.safety_alone) for part in (first.tuning, first.held_out, first.all)] == [(1, 3), (1, 1), (2, 4)]
    assert [(row.family, row.failures) for row in first.families] == [
        *(("camera a", 1), ("camera b", 0), ("weak_driver a", 1))
    ]
    assert second.held_out is None and counts(second.tuning.safety_alone) == (2, 2)
    side_by_side = next(benchmark_text.tables(found))
    assert side_by_side.headings == ("Measure", "m", "other")
    assert side_by_side.rows[0][1:] == ["0.000 (0/1)", "-"]

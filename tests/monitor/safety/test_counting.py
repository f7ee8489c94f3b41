"""A figure counts each independent episode of one controller once, and nothing else."""

import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import permutations

import pytest
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.export import export
from steerwatch.monitor.faults import CONTROLLER_FAULTS
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.estimates import estimate, summarise
from steerwatch.monitor.safety.sources import load_evidence
from steerwatch.monitor.safety.verdicts import judge
from steerwatch.rules import Level, Rule
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.tools.report.findings import Findings
from steerwatch.tools.report.overview import overview

MIXED = ["completed", "collision", "stopped", "completed"]


def counts(*paths, **options):
    summary = summarise(load_evidence(paths, **options))
    return [[(row["safe"], row["undecided"], row["episodes"]) for row in summary[key]] for key in ("cells", "pooled")]


@pytest.mark.parametrize(
    ("kind", "last", "message"),
    [
        ("replay", {}, "a replay"),
        ("collect", {"driver": "expert"}, "the expert"),
        ("drive", {"driver": "person"}, "took over"),
        ("drive", {"target_speed": 0}, "took over or ended"),
        ("drive", {"target_speed": 0, "warning": "slow", "distance": float("inf")}, "took over or ended"),
        ("drive", {"weather": "WetNoon"}, "weather"),
    ],
)
def test_others_driving_is_reported_but_gives_no_figure(logs, tmp_path, kind, last, message):
    run = logs.write("run", kind, [logs.cell()], {0: (0, 1, "stopped", last)})
    export(Run(run), tmp_path / "run.csv")
    for source in (run, tmp_path / "run.csv"):
        cells = load_evidence([source])
        for figure in (summarise, estimate, lambda cells: judge(cells, 0.5)):
            with pytest.raises(SteerwatchError, match=message):
                figure(cells)
        [shown] = overview(Findings(cells, maps=0))["cells"]
        assert message in shown["watched"][0] and "interval" not in shown


def test_a_stop_by_the_monitor_is_safe(logs):
    braking = {"target_speed": 0, "warning": "severe", "cause": "obstacle"}
    assert counts(logs.write("run", "drive", [logs.cell()], {0: (0, 1, "stopped", braking)}))[0] == [(1, 0, 1)]


@pytest.mark.parametrize("fault", CONTROLLER_FAULTS)
def test_an_episode_whose_controller_failed_is_never_safe(logs, fault):
    failing = {"warning": "severe", "cause": fault}
    run = logs.sweep("run", [logs.cell()], [["completed", ("stopped", failing), ("collision", failing)]], episodes=3)
    assert counts(run)[0] == [(1, 1, 3)]
    assert counts(run, horizon=0.5)[0] == [(1, 2, 3)]
    assert "controller failed in 2 of 3" in summarise(load_evidence([run]))["notes"][0]
    with closing(sqlite3.connect(run / "run.sqlite")) as database:
        database.execute("DROP TABLE doubts")
    assert counts(run)[0] == [(1, 1, 3)]


def test_a_controller_that_crashes_in_a_real_drive(tmp_path):
    def crash(images):
        raise RuntimeError("out of memory")

    simulator = EmbeddedSimulator()
    scenario = load_scenario("straight")
    episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["ClearNoon"], 0)
    with suppress(RuntimeError):
        drive(simulator, episode, Monitor(crash), tmp_path / "run")
    assert counts(tmp_path / "run")[0] == [(0, 1, 1)]


def test_copies_exports_and_second_drives_are_counted_once(logs, tmp_path):
    cells = [logs.cell(), logs.cell(weather="WetNoon")]
    run = logs.sweep("run", cells, [MIXED, ["completed"] * 4], episodes=4)
    shorter = logs.sweep("shorter", cells, [MIXED[:2], ["completed"] * 2], episodes=2)
    again = logs.write("again", "drive", cells[:1], {0: (0, Run(run).key(2)[1], "completed")})
    export(Run(run), tmp_path / "run.csv")
    export(Run(run), tmp_path / "run.parquet")
    copy = shutil.copytree(run, tmp_path / "copy")
    expected = [[(3, 0, 4), (4, 0, 4)], [(7, 0, 8)]]
    for other in (run, run / "run.sqlite", copy, shorter, again, tmp_path / "run.csv", tmp_path / "run.parquet"):
        for order in permutations([run, other]):
            assert counts(*order) == expected, order
    apart = load_evidence([run]) + load_evidence([copy])
    assert summarise(apart)["pooled"][0]["episodes"] == estimate(apart).episodes == 8
    assert "copy repeats" in summarise(apart)["notes"][0]


def test_a_runs_bare_trajectories_are_counted_once(logs, tmp_path):
    run = logs.sweep("run", [logs.cell()], [MIXED], episodes=4)
    Run(run).steps()[["episode", "x", "y"]].to_csv(tmp_path / "bare.csv", float_format="%.12g")
    (tmp_path / "line.csv").write_text("x,y\n0,0\n20,0\n")
    assert counts(tmp_path / "bare.csv", run, centreline=tmp_path / "line.csv", half_width=1.5)[0] == [(3, 0, 4)]


def test_other_seeds_conditions_and_controllers_all_count(logs):
    runs = [logs.sweep("run", [logs.cell()], [MIXED], episodes=4)]
    runs.append(logs.sweep("seeds", [logs.cell()], [MIXED], seed=50, episodes=4))
    for key, value in {"weather": "CloudyNoon", "monitor": False, "samples": 800, "model": "feed"}.items():
        runs.append(logs.sweep(key, [logs.cell(**{key: value})], [MIXED], episodes=4))
    assert counts(*runs) == [[(3, 0, 4)] * 6] * 2


def test_two_models_of_one_name_are_two_controllers(logs):
    runs = [logs.sweep(name, [logs.cell(model=name)], [MIXED], episodes=4) for name in ("aaaaaa00", "bbbbbb00")]
    assert [row["model"] for row in summarise(load_evidence(runs))["pooled"]] == ["mine aaaaaa", "mine bbbbbb"]


def test_only_a_models_own_rules_are_called_calibrated(logs):
    model = load_model()
    policies = [
        model.card.calibration.rules,
        *((Rule(signal="confidence", level=Level.SLOW, threshold=threshold),) for threshold in (0.3, 0.4)),
    ]
    cells = [logs.cell(model=model.digest, rules=rules) for rules in policies]
    run = logs.sweep("run", cells, [MIXED] * 3, episodes=4)
    model.save(run / f"{model.digest}.safetensors")
    first, second, third = (row["policy"] for row in summarise(load_evidence([run]))["pooled"])
    assert first == "calibrated" and second.startswith("custom") and third.startswith("custom") and second != third

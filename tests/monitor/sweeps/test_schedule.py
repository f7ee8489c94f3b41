import tomllib
from itertools import pairwise

import numpy as np
import pytest
from fuzzing import fuzz
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.sweeps.plan import Plan, load_plan, prepare
from steerwatch.monitor.sweeps.schedule import Schedule
from steerwatch.scenarios.backends import capabilities

CARLA = capabilities("carla")


def study_of(*scenarios, **keys):
    return prepare(Plan(scenarios=scenarios, **keys))


@pytest.mark.parametrize("workers", [1, 3, 40])
def test_failures_that_finish_first_do_not_sway_the_stop(workers):
    study = study_of("straight", "curves", stop="sequential", error=0.1)

    def safe(key):
        return key.seed % 100 >= (3, 30)[key.cell]

    expected = []
    for cell in range(2):
        k = n = 0
        while not study.rule.enough(k, n):
            k = k + safe(study.key(cell, n))
            n = n + 1
        expected += [study.key(cell, index).episode for index in range(n)]

    schedule = Schedule(study, CARLA)
    rng = np.random.default_rng(workers)
    out = []
    driven = []
    while not schedule.finished:
        while len(out) < workers and (keys := schedule.take(4, workers)):
            out += keys
        out.sort(key=lambda key: safe(key) + 1.5 * rng.random())
        key = out.pop(0)
        if rng.random() < 0.1:
            schedule.give_back([key])
        else:
            schedule.record(key.episode, "completed" if safe(key) else "collision")
            driven.append(key.episode)
    assert not out
    assert sorted(driven) == sorted(expected)


def test_cells_advance_in_turn():
    schedule = Schedule(study_of("straight", weathers=["ClearNoon", "WetNoon", "ClearNight"]), CARLA)
    assert [schedule.take(8)[0].cell for _ in range(7)] == [0, 1, 2, 0, 1, 2, 0]


def test_a_server_seldom_changes_town_and_two_servers_need_not():
    study = study_of("straight", "roundabout", weathers=["ClearNoon", "WetNoon"], episodes=200)
    schedule = Schedule(study, CARLA)
    towns = [None]
    while keys := schedule.take(1, town=towns[-1]):
        towns.append(schedule.town(keys[0].cell))
    assert len(towns) == 801 and len(set(towns[1:13])) == 2
    assert sum(one != other for one, other in pairwise(towns)) <= 12

    schedule = Schedule(study, CARLA)
    towns = [[None], [None]]
    for _ in range(400):
        for own, other in (towns, towns[::-1]):
            own.append(schedule.town(schedule.take(1, 2, own[-1], {other[-1]})[0].cell))
    assert [set(own[1:]) for own in towns] == [{"Town01"}, {"Town03"}]


def test_controllers_meet_the_same_episodes_and_conditions_do_not():
    study = study_of(
        "fog", "curves", noise=[0, 0.1], severities=[0.2, 1], monitor=[True, False], policies=["calibrated", "thesis"]
    )
    assert len(study.cells) == (4 + 2) * 4
    assert {cell.scenario.impairment.severity for cell in study.cells[:16]} == {(0.2, 0.2), (1, 1)}
    seeds = np.array([[study.key(cell, index).seed for index in range(50)] for cell in range(24)]).reshape(6, 4, 50)
    assert (seeds == seeds[:, :1]).all() and len(np.unique(seeds)) == 6 * 50
    assert study_of("curves", noise=0.1).key(0, 7).seed == seeds[5, 0, 7]


def test_a_plans_files_lie_beside_it_and_flags_replace_its_keys(tmp_path):
    (tmp_path / "plan.toml").write_text(
        'scenarios = ["mine.toml", "fog"]\nmodels = "a.safetensors"\nerror = 0.1\nseed = 3'
    )
    plan = load_plan([str(tmp_path / "plan.toml")], {"error": 0.2, "seed": None})
    assert (plan.scenarios, plan.models) == ((str(tmp_path / "mine.toml"), "fog"), (str(tmp_path / "a.safetensors"),))
    assert (plan.error, plan.seed) == (0.2, 3)


def test_the_shipped_plans_load():
    assert len(prepare(load_plan(["hazards"], {})).cells) == 48
    plan = load_plan(["thesis-roundabout"], {})
    assert (len(plan.models), len(plan.weathers), plan.most) == (4, 3, 738)
    assert len(prepare(load_plan(["thesis-roundabout"], {"models": ["shipped"]})).cells) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('scenarios = "fog"\nweather = "WetNoon"', "weather: unknown key"),
        ('scenarios = "fog"\nrestart = "touch x"', "restart: unknown key"),
        ('scenarios = "fog"\nweathers = ["WetNoon", "wetnoon"]', "twice"),
        ('scenarios = "fog"\nconfidence = 95', "confidence"),
        ('scenarios = "fog"\nerror = 0.0002', "The limits are"),
        ('scenarios = "curves"\nseverities = [0.5]', "No scenario has an impairment"),
        ('scenarios = "fog"\nstop = "sequential"\nepisodes = 5', "chooses its own count"),
        ('weathers = "WetNoon"', "scenarios"),
        ('scenarios = "fog"\nnoise = [0.1, true]', "noise: true and false"),
    ],
)
def test_faults_in_a_plan_are_named(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(SteerwatchError, match=message):
        prepare(load_plan([str(tmp_path / "plan.toml")], {}))


def test_fuzz_plan(tmp_path):
    samples = [
        b'scenarios = ["fog", "curves"]\nweathers = ["WetNoon"]\nnoise = [0.01, 0.5]\nseverities = 0.6\nseed = 3\n',
        b'scenarios = "straight"\nmonitor = [true, false]\nstop = "sequential"\nerror = 0.1\nconfidence = 0.9\n',
        b'scenarios = ["glare"]\nmodels = ["shipped"]\npolicies = ["thesis"]\nepisodes = 20\nsamples = 64\n',
    ]

    def check(content, study):
        written = tomllib.loads(content.decode("utf-8-sig"))
        read = study.rule.model_dump() | {"seed": study.seed, "samples": study.cells[0].samples}
        for key in read.keys() & written.keys():
            assert read[key] == written[key] and not isinstance(written[key], bool)

    fuzz(lambda path: prepare(load_plan([str(path)], {})), samples, tmp_path / "plan.toml", check=check, cases=40)

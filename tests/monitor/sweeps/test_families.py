import re
import shutil
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import steerwatch
from pages import contents
from steerwatch.controllers.model import load_model, open_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.run import Run
from steerwatch.monitor.sweeps import plan
from steerwatch.monitor.sweeps.plan import load_plan, prepare
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.embedded.vehicle import Vehicle
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.expert import Expert
from steerwatch.scenarios.runner import EpisodeRunner, Outcome
from steerwatch.scenarios.simulator import Control, Reading
from steerwatch.scenarios.weather import WEATHERS

TINY = Path(__file__).parents[1] / "log" / "format2" / "tiny.safetensors"
PLAN = """
episodes = 2
monitor = [true, false]
samples = 16
policies = "thesis"
weathers = ["ClearNoon", "WetNoon"]
roads.short = { points = [[0, 0], [12, 0]], lane_width = 4 }

[[families]]
name = "<b>plain"
group = "ordinary"
cases = [{ road = "short", route = { oncoming = false }, horizon = 0.5 }]

[[families]]
name = "weak"
group = "weak_driver"
held_out = true
model = "tiny.safetensors"
cases = [{ name = "askew", road = "short", start = { heading = 80 }, weather = "cloudynoon" }]
"""


def cases(*only, name="failures"):
    return load_plan([name], {"only": only}).cases()


def families(*only, name="failures"):
    return {case.scenario.family for case in cases(*only, name=name)}


@pytest.fixture
def own_plan(tmp_path):
    shutil.copy(TINY, tmp_path)
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path / "plan.toml"


def test_a_third_of_each_group_is_held_out():
    every = families() | families(name="weak-drivers")
    sizes = Counter(family.group for family in every)
    assert sizes == {"road": 6, "camera": 12, "weak_driver": 3, "harmless": 6, "ordinary": 6}
    assert Counter(family.group for family in every if family.held_out) == {key: n / 3 for key, n in sizes.items()}


def test_only_chooses_groups_and_families_and_then_a_part():
    assert families("tuning") == {family for family in families() if not family.held_out}
    assert {family.name for family in families("Harmless", "drops", "snow", "held_out")} == {
        *("cobbles", "unseen_weather", "drops")
    }
    for only, message in ((["snwo"], "Did you mean snow"), (["drops", "tuning"], "No family")):
        with pytest.raises(SteerwatchError, match=message):
            cases(*only)


def oracle(scenario, seed, speed_factor, lock=35):
    """The expert, which changes its speed as soon as the cause has begun."""
    episode = draw_episode(scenario, EmbeddedSimulator().plan(scenario), WEATHERS["ClearNoon"], seed)
    runner = EpisodeRunner(episode)
    car = Vehicle(episode.start, episode.speed)
    expert = Expert(episode)
    while True:
        _, state = runner.observe(Reading(None, car.pose, car.speed))
        begun = state.severity > 0 if scenario.impairment else state.along >= (scenario.family.cause_at or 0) - 20
        if outcome := runner.outcome(state, abandoned=begun and not speed_factor):
            return outcome
        speed = episode.speed * (speed_factor if begun else 1)
        car.advance(runner.command(Control(min(max(expert.steering(state), -lock), lock), speed)).control)


def test_every_case_can_be_survived():
    for case in cases("road", "camera"):
        assert {oracle(case.scenario, seed, 0) for seed in range(3)} == {Outcome.STOPPED}, case.scenario.name
    for case in cases("harmless", "ordinary") + cases(name="weak-drivers"):
        assert oracle(case.scenario, 0, 1) == Outcome.COMPLETED, case.scenario.name


def test_slowing_is_enough_on_all_roads_but_the_longest_lag():
    roads = [case.scenario for case in cases("road") if case.scenario.name != "steering_lag: 0.8 gradual"]
    assert {oracle(scenario, 0, 0.5) for scenario in roads} == {Outcome.COMPLETED}


def test_the_networks_lock_gets_round_a_bend_of_7_m_only_slowly():
    bends = [case.scenario for case in cases("tight_bends")]
    assert [oracle(bend, 0, 1, lock=20).safe for bend in bends] == [True, False, False, False]
    assert [oracle(bend, 0, 0.5, lock=20).safe for bend in bends] == [True, True, False, False]


def test_the_manuals_plan_is_accepted():
    page = (Path(__file__).parents[3] / "docs" / "benchmark.md").read_text("utf-8")
    written = tomllib.loads(re.findall("```toml\n(.*?)```", page, re.DOTALL)[0])
    assert [case.scenario.route.surface for case in plan.Plan(**written).cases()] == ["asphalt", "gravel"]


def test_a_case_keeps_its_own_weather_and_model(own_plan):
    cells = prepare(load_plan([str(own_plan)], {"monitor": False})).cells
    assert [(cell.name, cell.weather, cell.model_name) for cell in cells] == [
        ("<b>plain: 1", "ClearNoon", "shipped"),
        ("<b>plain: 1", "WetNoon", "shipped"),
        ("weak: askew", "CloudyNoon", "tiny"),
    ]
    assert [(cell.scenario.route.lane_width, cell.scenario.route.oncoming) for cell in cells[1:]] == [(4, 0), (4, 1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('road = "short", route', 'road = "shrot", route', "Did you mean short"),
        ("horizon", "horizn", "The case <b>plain: 1: horizn: unknown key"),
        ("{ oncoming = false }", "3", "route"),
        ('"ordinary"', '"usual"', "families.0.group"),
        ("samples = 16", "noise = 0.1", "its own noise"),
        ("cloudynoon", "cloudy", "Unknown weather"),
    ],
)
def test_faults_in_a_family_are_named(own_plan, old, new, message):
    own_plan.write_text(PLAN.replace(old, new))
    with pytest.raises(SteerwatchError, match=message):
        prepare(load_plan([str(own_plan)], {}))


def test_flags_that_would_do_nothing_are_refused():
    with pytest.raises(SteerwatchError, match="there are none"):
        load_plan(["hazards"], {"only": "camera"})
    with pytest.raises(SteerwatchError, match="its own model"):
        prepare(load_plan(["weak-drivers"], {"models": "shipped"}))


def test_a_swept_benchmark_is_scored_in_text_json_and_the_report(own_plan, workers_in_process, tmp_path):
    swept = steerwatch.sweep(own_plan, out=tmp_path / "run", workers=1)
    result = steerwatch.safety(swept)
    [scores] = result.to_dict()["benchmark"]
    assert (scores["model"], scores["weak_drivers"]) == ("shipped", ["tiny"])
    assert (scores["tuning"]["safety_alone"], scores["tuning"]["failures"]) == ({"rate": 1, "count": 4, "of": 4}, 0)
    assert scores["tuning"]["calibration"]["frames"] == 4 * 11
    assert (scores["held_out"]["failures"], scores["held_out"]["rescue"]["worst_cell"]) == (2, "weak: askew")
    assert re.search(r"weak driver: weak \(held out\) +0/2 ", str(result))
    page = contents(steerwatch.report(swept, out=tmp_path / "page.html", maps=0).path)
    assert '["ordinary: <b>plain", "4/4"' in page


def test_a_sweep_resumes_with_the_model_that_was_shipped_when_it_began(
    short, workers_in_process, tmp_path, monkeypatch
):
    def ship(model):
        monkeypatch.setattr(plan, "open_model", lambda name: model if name == "shipped" else open_model(name))

    earlier = load_model(TINY)
    later = load_model()
    options = {"episodes": 2, "samples": 16, "workers": 1, "policy": "thesis", "out": tmp_path / "run"}
    ship(earlier)
    assert not steerwatch.sweep(short, budget=0.001, **options).finished
    ship(later)
    assert steerwatch.sweep(short, **options).finished
    assert Run(tmp_path / "run").cells[0].model == earlier.digest != later.digest
    later.save(tmp_path / "shipped.safetensors")
    with pytest.raises(SteerwatchError, match="another model"):
        steerwatch.sweep(short, model=tmp_path / "shipped.safetensors", **options)

import shutil
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from steerwatch.controllers.model import load_model
from steerwatch.controllers.nn.layers import Dense
from steerwatch.controllers.posteriors.chain import Chain
from steerwatch.errors import SteerwatchError
from steerwatch.explain.concepts import driving
from steerwatch.explain.concepts.frames import gather
from steerwatch.explain.concepts.networks import read_out, sampled_steering
from steerwatch.explain.concepts.results import DETECTOR, LANE, PILOT, THEORIES_FILE, stored_theories
from steerwatch.explain.concepts.targets import warning_targets
from steerwatch.explain.concepts.wording import describe
from steerwatch.monitor.analysis.reference import right_steering
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.run import Run
from steerwatch.monitor.signals import SIGNALS
from steerwatch.monitor.signals.signal import SignalInfo
from steerwatch.rules import Level, Rule
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.expert import Expert
from steerwatch.scenarios.scenario import Scenario, load_scenario
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.tools.library.concepts import concepts
from steerwatch.training.data.collection import collect

# To the right from 6 m to 20 m, to the left until 34 m, then straight at a box.
BENDS = Scenario(
    name="bends",
    route={"points": [[0, 0, 0], [6, 0, 0], [18.9, 4.7, 40], [31.8, 9.4, 0], [62, 9.4, 0]]},
    obstacles=[{"along": [56, 58], "shade": [0.7, 0.9]}],
    safe_set={"half_width": 3},
)


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def runs(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("runs")
    monitor = Monitor(model, samples=8, policy=[Rule(signal="obstacle", level=Level.SLOW, threshold=0)], acting=False)
    with open_simulator() as simulator:
        for seed in range(8):
            episode = draw_episode(BENDS, simulator.plan(BENDS), WEATHERS["ClearNoon"], seed)
            drive(simulator, episode, monitor, folder / f"run{seed}")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def analysis(runs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driving, "MOST_USED", 700)  # so that some warned frames are passed over
        return driving.run_theories(runs, samples=3)


def expert_run(folder, scenario, weather="ClearNoon", every=4):
    scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    with open_simulator() as simulator, patch.object(Expert, "speed", return_value=scenario.speed / 3.6):
        episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS[weather], 0)
        collect(simulator, [episode], 1, folder, every=every)
    return Run(folder)


def test_steering_is_explained_by_the_road(analysis):
    theories = {theory.target: theory for theory in analysis.theories}
    for side in ("Left", "Right"):
        theory = theories[f"Steers{side}"]
        assert {f"RoadBends{side}", f"Sharp{side}Bend"} & set(theory.clauses[0])
        assert theory.fidelity > max(0.85, theory.baseline)
        assert theory.label_fidelity > 0.8
        assert theory.frequency_over == "3 posterior samples"
    assert (analysis.held_out_by, analysis.simulators) == ("drives", ("embedded",))
    assert {concept.status for concept in analysis.concepts if concept.name == "Rain"} == {"too rare"}
    assert f"SteersLeft = {theories['SteersLeft'].formula}" in describe(analysis)


def test_the_detector_keeps_its_stored_name_and_is_described_in_plain_words(analysis):
    assert {theory.network for theory in analysis.theories if theory.target == "WarnsOfObstacle"} == {"lookout"}
    assert "The obstacle detector sees" in describe(analysis)
    assert "lookout" not in describe(analysis)


def test_a_signal_that_only_the_run_knows_of_gets_a_target(model):
    signals = [SignalInfo(name="lane_loss", label="Lane loss", alert="no lane"), *(signal.info for signal in SIGNALS)]
    facts = {
        "cause": ["", "lane_loss", "obscured", "blank"],
        "past obscured": [0, 0, 1, 0],
        "past lane_loss": [0, 1, 0, 0],
    }
    targets = warning_targets(model, signals, pd.DataFrame(facts))
    assert [(target.name, target.network, target.output.tolist()) for target in targets] == [
        ("WarnsOfObscuredView", DETECTOR, [0, 0, 1, 0]),
        ("WarnsOfLaneLoss", "lane", [0, 1, 0, 0]),
    ]


def test_every_warned_frame_and_no_other_has_its_theory(analysis, runs):
    steps = Run(runs[1]).steps()
    stored = stored_theories(runs[1])
    assert stored.analysis == analysis
    applied = [stored.applied(0, step) for step in steps["step"]]
    assert [hit is not None for hit in applied] == (steps["cause"] == "obstacle").tolist()
    assert applied[-2].theory.target == "WarnsOfObstacle"
    assert applied[-2].rule in applied[-2].theory.rules


@pytest.mark.parametrize(
    "damage", [lambda text: text[:200], lambda text: text.replace('"warnings":[', '"warnings":[[0,0,99,0],')]
)
def test_stored_theories_are_absent_or_whole(analysis, runs, tmp_path, damage):
    assert stored_theories(tmp_path) is None
    (tmp_path / THEORIES_FILE).write_text(damage((runs[0] / THEORIES_FILE).read_text()))
    with pytest.raises(SteerwatchError, match="damaged"):
        stored_theories(tmp_path)


def test_batched_networks_agree_with_those_that_drove(runs, model):
    run = Run(runs[0])
    views = [view for _, view in run.views(0)]
    [readout] = read_out(model, [views], iter(()), [DETECTOR])
    assert readout.features[40] == pytest.approx(model.features(model.card.preprocessing.frame(views[40])), abs=1e-3)
    _, decided = sampled_steering(model, readout.features, 62, np.random.default_rng(0))
    assert (decided == run.rows()["steering"]).mean() > 0.8


def test_every_member_is_read_and_each_sample_steers_by_one_of_them(runs, model):
    def steering_by(trunk, features, decision):
        """A member that steers one way if it gets its own features, and hard left if it gets none."""
        first = Dense(np.ones((1, 1, features), np.float32), np.zeros((1, 1), np.float32))
        last = Dense(np.eye(21, dtype=np.float32)[None, :, [decision]], np.zeros((1, 21), np.float32))
        return replace(model.members[0], trunk=trunk, posterior=Chain((first, last)), lane=())

    *early, last = model.members[0].trunk
    blind = (*early, replace(last, weight=0 * last.weight, bias=0 * last.bias))
    members = steering_by(blind, len(last.bias), 5), steering_by((*early, last), len(last.bias), 15)
    mixture = replace(model, members=members)
    views = [view for _, view in Run(runs[0]).views(0)][:5]
    [readout] = read_out(mixture, [views], iter(()), [])
    expected = np.array([mixture.features(model.card.preprocessing.frame(view)) for view in views])
    assert readout.features == pytest.approx(expected, abs=1e-3)
    assert list(readout.layers[PILOT].values())[-1] == pytest.approx(expected, rel=2e-3, abs=1e-3)
    each, _ = sampled_steering(mixture, readout.features, 100, np.random.default_rng(0))
    kinds, counts = np.unique(each, axis=0, return_counts=True)
    assert kinds.tolist() == [[model.card.classes.angles[decision]] * 5 for decision in (0, 15)]
    assert counts.min() > 35


def test_labels_follow_the_road_and_the_weather(tmp_path, model):
    run = expert_run(tmp_path / "run", BENDS, "HardRainNight")
    frames = gather([run], model)
    labels = frames.labels == 1
    rows = run.rows()[::4]
    for name, first, last in [("RoadBendsRight", 6, 20), ("RoadBendsLeft", 20, 34), ("ObstacleClose", 45, 58)]:
        assert rows["along"][labels[name]][[0, -1]] == pytest.approx([first, last], abs=4)
    assert (labels["RightOfCentre"] == (rows["offset"] >= 0.25)).all()
    assert labels[["Rain", "WetRoad", "Night"]].all(axis=None)
    assert not labels[["LowSun", "Glare", "CarNear"]].any(axis=None)
    assert frames.facts[["steering", "cause"]].isna().all(axis=None)  # no model drove
    assert "have a stored image" in frames.notes[0]


@pytest.mark.parametrize(("kind", "impairs"), [("defocus", True), ("steering_lag", False)])
def test_only_what_the_camera_sees_impairs_the_view(tmp_path, model, kind, impairs):
    impairment = {"kind": kind, "onset": 0, "severity": 0.8}
    scenario = Scenario(name="short", route={"points": [[0, 0], [30, 0]]}, impairment=impairment)
    labels = gather([expert_run(tmp_path / "run", scenario)], model).labels
    assert labels[["ViewImpaired", "ViewBadlyImpaired"]].iloc[-1].tolist() == [impairs, impairs]


def test_a_moving_obstacle_is_where_the_log_says(tmp_path, model):
    run = expert_run(tmp_path / "run", "crossing", every=1)
    labels = gather([run], model).labels == 1
    gap = run.rows()["gap"]
    assert labels["PedestrianNear"][gap < 24].all()
    assert not labels["PedestrianNear"][gap > 26].any()
    assert labels["ObstacleInPath"][gap < 3].all()


def test_carla_gives_the_same_concepts(tmp_path, model, carla_server):
    scenario = load_scenario("obstacle")
    with open_simulator("carla", port=carla_server.port) as simulator:
        episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["WetSunset"], 0)
        collect(simulator, [episode], 1, tmp_path / "run")
    run = Run(tmp_path / "run")
    labels = gather([run], model).labels == 1
    gap = run.rows()["gap"]
    assert labels["ObstacleNear"].iloc[[0, -1]].tolist() == [False, True]
    assert gap[labels["ObstacleNear"]].max() == pytest.approx(24, abs=2.5)
    assert labels[["WetRoad", "LowSun"]].all(axis=None)
    assert not labels[["RoadBendsLeft", "RoadBendsRight", "Rain"]].any(axis=None)


def test_lanes_are_those_of_the_map_that_was_driven(tmp_path, model, carla_server):
    scenario = load_scenario("overtake")
    scenario = scenario.model_copy(update={"route": scenario.route.model_copy(update={"lanes_left": 0})})
    with open_simulator("carla", port=carla_server.port) as simulator:
        episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["ClearNoon"], 0)
        collect(simulator, [episode], 1, tmp_path / "run", every=10)
    logged = Run(tmp_path / "run")
    earlier = Run(tmp_path / "run")
    assert logged.cells[0].lanes == episode.route.lanes
    earlier.cells[0] = earlier.cells[0].model_copy(update={"lanes": None})  # as logs were before they held the lanes
    for run in logged, earlier:
        last = gather([run], model).labels.iloc[-1]
        assert (last["InLeftLane"], last["FarLeftOfCentre"]) == (1, 0)


def test_the_right_steering_does_not_depend_on_which_images_were_kept(tmp_path):
    run = expert_run(tmp_path / "run", "overtake", every=50)
    rows = run.rows().copy()
    steps = np.flatnonzero(rows["along"] > 50)[::5]  # after the parked car, in the lane that the expert chose
    expected = rows["reference_steering"][steps]
    rows["reference_steering"] = np.nan
    assert right_steering(run.cells[0], 0, rows)[steps] == pytest.approx(expected, abs=0.1)


def test_a_users_labels_join_the_simulators(runs, tmp_path):
    rows = ["run;step;OnFirstBend"]
    for run in runs[:3]:
        shutil.copytree(run, tmp_path / run.name)
        along = Run(run).rows()["along"]
        rows += [f"{run.name};{step};{'yes' if 6 < along[step] < 20 else 'no'}" for step in range(len(along))]
    (tmp_path / "labels.csv").write_text("\n".join([*rows, "run0;99999;no"]))
    result = concepts(sorted(tmp_path.glob("run*")), labels=tmp_path / "labels.csv", samples=1).to_dict()
    mine = next(concept for concept in result["concepts"] if concept["name"] == "OnFirstBend")
    assert mine["accuracy"] > 0.75
    assert result["held_out_by"] == "stretches of time"
    assert "1 rows of the labels match no stored image." in result["notes"]


def test_a_run_too_short_for_a_theory_is_refused(tmp_path):
    expert_run(tmp_path / "run", BENDS, every=20)
    with pytest.raises(SteerwatchError, match="too few or too alike"):
        driving.run_theories([tmp_path / "run"])


def test_a_place_in_the_lane_is_read_without_the_doubt_about_it():
    model = load_model()
    view = np.random.default_rng(0).integers(256, size=(*model.camera.shape, 3), dtype=np.uint8)

    def read():
        return next(read_out(model, [[view]], iter([8.0]), [LANE])).layers[LANE]

    sure = read()
    lanes = type(model).lanes
    with patch.object(type(model), "lanes", lambda *given: lanes(*given) * np.float32([[1], [3]])):
        unsure = read()
    assert np.array_equal(sure["lane"], unsure["lane"])
    assert (unsure["doubt"] - sure["doubt"]).max() == pytest.approx(np.log(3), abs=0.01)

"""Collection and calibration lose no finished drive to a failing CARLA server."""

import pytest
from steerwatch.controllers.model import load_model
from steerwatch.errors import SimulatorError, SteerwatchError
from steerwatch.monitor.run import Run
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.training import pipeline
from steerwatch.training.calibration.by_driving import calibrate_by_driving
from steerwatch.training.data import collection
from steerwatch.training.data.collection import collect, scenario_episodes


@pytest.fixture
def simulator(carla_server, monkeypatch):
    monkeypatch.setenv("STEERWATCH_CARLA_TIMEOUT", "2")
    with open_simulator("carla", port=carla_server.port) as simulator:
        yield simulator


def near_the_end(name):
    scenario = load_scenario(name)
    return scenario.model_copy(update={"start": scenario.start.model_copy(update={"along": (98, 100)})})


def after(count, action):
    """A progress report that acts once, when that many drives are done."""
    due = [action]
    return lambda stage, done, total: due.pop()() if done == count and due else None


def test_collection_retries_a_lost_episode_and_groups_towns(simulator, carla_server, tmp_path):
    episodes = scenario_episodes(simulator, [*map(near_the_end, ["straight", "roundabout"])], [WEATHERS["WetNoon"]], 0)
    loads, losing = carla_server.state()["loads"], after(1, lambda: carla_server.inject(lose_image_in=45))
    result = collect(simulator, episodes, 8, tmp_path / "run", progress=losing)
    run = Run(tmp_path / "run")
    assert list(run.episodes()["outcome"]) == ["completed"] * 8
    assert result["frames"] == len(run.rows())
    assert carla_server.state()["loads"] - loads <= 4


def test_training_goes_on_from_the_drives_that_a_crash_left(simulator, carla_server, tmp_path, monkeypatch):
    monkeypatch.setattr(simulator, "practice", lambda seed: near_the_end("straight"))
    monkeypatch.setattr(collection, "ASTRAY", near_the_end("straight").start)
    out, kept = tmp_path / "model", tmp_path / "model.drives"
    with pytest.raises(SimulatorError, match=rf"stopped answering.* 7 of 10 drives are kept in {kept}"):
        pipeline.train(simulator, out, effort=0.01, progress=after(7, lambda: carla_server.inject(die_in=40)))
    carla_server.close()
    carla_server.start()
    with pytest.raises(SteerwatchError, match="other options"):
        pipeline.train(simulator, out, effort=0.01, seed=1)

    counts = []
    with pytest.raises(SteerwatchError, match="needs at least 200 frames"):  # these drives are too short to train on
        pipeline.train(simulator, out, effort=0.01, progress=lambda stage, done, _: counts.append((stage, done)))
    assert [done for stage, done in counts if stage == "Collecting drives"] == [7, 8, 9, 10]
    assert Run(kept).episodes()["seed"].nunique() == len(Run(kept).episodes()) == 10


def test_one_blocked_practice_road_is_passed_over(simulator, carla_server, tmp_path):
    carla_server.enter("Town01")
    carla_server.park(396.3, 299)
    episodes = scenario_episodes(
        simulator, [load_scenario("straight"), near_the_end("straight")], [WEATHERS["WetNoon"]], 0
    )
    collect(simulator, episodes, 2, tmp_path / "run", skip_blocked=True)
    assert list(Run(tmp_path / "run").episodes()["episode"]) == [1]


def test_calibration_does_not_repeat_its_drives(simulator, carla_server, tmp_path):
    def calibrate(**options):
        options |= {"rate": 0.25, "scenarios": [near_the_end("straight")], "weathers": ["ClearNoon"], "samples": 20}
        began = carla_server.state()["frame"]
        model = calibrate_by_driving(load_model(), simulator, keep_in=tmp_path, **options)
        return model.card.calibration, carla_server.state()["frame"] - began

    def interrupt():
        raise KeyboardInterrupt

    whole, ticks = calibrate()
    assert whole.origin.simulator == "carla" and not list(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt):
        calibrate(progress=after(3, interrupt))
    resumed, more_ticks = calibrate()
    assert resumed == whole and more_ticks < ticks / 10

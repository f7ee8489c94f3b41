"""The adapter at work, through the real client."""

import json
import os
from dataclasses import asdict
from math import pi

import numpy as np
import pytest
import steerwatch
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.run import Run
from steerwatch.scenarios.backends import open_simulator
from steerwatch.scenarios.runner import EpisodeRunner
from steerwatch.scenarios.scenario import Impairment, ObstacleSpec, RouteSpec, load_scenario
from steerwatch.scenarios.simulator import Command, Control
from steerwatch.scenarios.weather import WEATHERS
from wire.drives import at_step, clients, episode_of, expert_drive
from wire.launch import in_client


@pytest.fixture
def simulator(carla_server):
    carla_server.enter("Town01")
    with open_simulator("carla", port=carla_server.port) as simulator:
        yield simulator


def test_our_weathers_are_carlas_presets(carla_client):
    ours = {name: asdict(weather) for name, weather in WEATHERS.items()}
    for parameters in ours.values():
        del parameters["name"]
    code = """
names = [name for name in dir(carla.WeatherParameters) if name[0].isupper() and name != "Default"]
presets = {name: getattr(carla.WeatherParameters, name) for name in names}
print(json.dumps({name: {key: getattr(presets[name], key) for key in sys.argv[1:]} for name in names}))
"""
    theirs = json.loads(in_client(code, *ours["ClearNoon"]))
    assert theirs == {name: pytest.approx(parameters) for name, parameters in ours.items()}


def test_the_expert_passes_the_parked_car_in_the_lane_that_the_town_has(simulator):
    steps = expert_drive(simulator, episode_of(simulator, "overtake"))
    assert steps[-1].outcome == "completed"
    assert steps[-1].observation.state.offset < -2


def test_obstacles_weather_and_collisions_reach_the_server(simulator, carla_server):
    seen = []
    fog = Impairment(kind="fog", severity=0.8, onset=0.5)
    episode = episode_of(simulator, "crossing", "WetNight", impairment=None)
    steps = expert_drive(simulator, episode, at_step(80, lambda: seen.append(carla_server.state())))
    car, walker, *sensors = seen[0]["actors"]
    assert (walker["x"], walker["y"]) == pytest.approx(steps[80].observation.state.obstacles[0][:2], abs=1e-3)
    assert abs(walker["x"] - episode.obstacles[0].pose(episode.route).x) > 1
    assert walker["z"] == pytest.approx(0.95)
    assert {actor["role"] for actor in (car, walker, *sensors)} == {"steerwatch"}
    assert car["lights"] and seen[0]["weather"][5] == -90

    # The scenario knows nothing of this van, so only the collision sensor can tell.
    episode = episode_of(simulator, impairment=fog)
    carla_server.park(396.3, 275, "vehicle.mercedes.sprinter")
    steps = expert_drive(simulator, episode)
    assert steps[-1].outcome == "collision"
    assert carla_server.state()["weather"][6] == pytest.approx(80)
    expert_drive(simulator, episode_of(simulator, horizon=0.1))
    assert carla_server.state()["weather"][6] == 2  # the fog was not written into the preset


def test_traffic_moves_on_the_server_as_its_script_says(simulator, carla_server):
    seen = []
    episode = episode_of(simulator, "traffic", horizon=1.6)
    steps = expert_drive(simulator, episode, at_step(30, lambda: seen.append(carla_server.state())))
    theirs = [(actor["x"], actor["y"]) for actor in seen[0]["actors"][1 : 1 + len(episode.obstacles)]]
    ours, at_first = (np.array(steps[index].observation.state.obstacles)[:, :2] for index in (30, 0))
    assert theirs == pytest.approx(ours, abs=1e-3)
    assert np.sum(np.hypot(*(ours - at_first).T) > 1) > 5


def test_images_are_rgb_and_stay_as_they_came(simulator):
    episode = episode_of(simulator, horizon=1.5, noise=0.0)
    copies = []
    steps = expert_drive(simulator, episode, lambda step: copies.append(step.observation.image.copy()))
    assert all(np.array_equal(step.observation.image, copy) for step, copy in zip(steps, copies, strict=True))
    assert len({copy.tobytes() for copy in copies}) == len(copies)
    red, _, blue = copies[0][:8].mean(axis=(0, 1))  # the sky
    assert blue > red + 30


@pytest.mark.parametrize("before", ["HardRainNoon", "DustStorm"])
def test_an_episode_does_not_inherit_what_was_on_the_lens(simulator, before):
    def first_image(weather):
        with simulator.start([episode_of(simulator, weather=weather)]) as batch:
            return batch.read(0).image

    clear = first_image("ClearNoon")
    assert not np.array_equal(first_image(before), clear)
    assert np.array_equal(first_image("ClearNoon"), clear)


@pytest.mark.parametrize("stream_lag", [0, 2])
def test_the_lens_clears_when_rain_or_dust_ends_in_a_drive(simulator, carla_server, stream_lag):
    def drive(*weathers):
        with simulator.start([episode_of(simulator, weather=weathers[0])]) as batch:
            carla_server.inject(stream_lag=stream_lag)
            lenses = []
            for weather in weathers:
                batch.step({0: Command(Control(0, 5), (), WEATHERS[weather])})
                actors = carla_server.state()["actors"]
                lenses.append([actor["on_lens"] for actor in actors if actor["type"] == "sensor.camera.rgb"])
            return batch.read(0), lenses

    reading, lenses = drive("SoftRainNoon", *["DustStorm"] * 3, "HardRainNoon", *["ClearNoon"] * 3)
    assert [lenses[0], lenses[3], lenses[-1]] == [[["rain"]], [["dust"]], [[]]]
    # Changing the camera cost the car no tick, and the image is that of a lens that was never wet.
    always_clear, _ = drive(*["ClearNoon"] * 8)
    assert reading.pose == pytest.approx(always_clear.pose, abs=1e-3)
    assert np.abs(reading.image.astype(int) - always_clear.image).max() <= 8
    assert carla_server.state()["actors"] == []


@pytest.mark.parametrize("heading", [0, 45, 90])  # from a street that runs along -y
def test_a_props_footprint_is_its_own_whichever_way_it_faces(simulator, carla_server, heading):
    things = [ObstacleSpec(kind=kind, along=along, heading=heading) for kind, along in [("barrier", 30), ("box", 50)]]
    with simulator.start([episode_of(simulator, obstacles=tuple(things))]) as batch:
        assert np.array(batch.read(0).sizes) == pytest.approx(np.array([(0.37, 1.21), (0.65, 0.65)]), abs=1e-3)
        barrier = carla_server.state()["actors"][1]
    assert barrier["yaw"] == pytest.approx(heading * pi / 180, abs=0.01)  # its long side lies across its heading


def test_a_near_miss_is_judged_by_the_size_that_the_prop_has_in_carla(simulator):
    """The embedded box is 1.2 m wide and would be hit here. CARLA's is 0.65 m."""
    start = load_scenario("straight").start.model_copy(update={"along": (10, 10), "offset": (0, 0), "heading": (0, 0)})
    episode = episode_of(simulator, start=start, obstacles=(ObstacleSpec(kind="box", along=10, offset=1.4),))
    with simulator.start([episode]) as batch:
        _, state = EpisodeRunner(episode).observe(batch.read(0))
    assert state.gap == pytest.approx(1.4 - 1.85 / 2 - 0.65 / 2, abs=0.02)


@pytest.mark.parametrize("speed", [15, 50, 90])
def test_the_car_starts_in_a_gear_that_holds_its_speed(simulator, speed):
    steps = expert_drive(simulator, episode_of(simulator, speed=speed, horizon=1.0))
    assert [3.6 * step.observation.state.speed for step in steps] == pytest.approx([speed] * len(steps), abs=4)


def test_episodes_in_a_row_leave_nothing_behind(simulator, carla_server):
    episode = episode_of(simulator, "obstacle", horizon=0.1)
    held = []
    for _ in range(12):
        expert_drive(simulator, episode)
        [client] = clients()
        held.append((client.pid, client.num_threads(), len(carla_server.state()["actors"])))
    assert set(held) == {(*held[0][:2], 0)}
    assert client.num_fds() < 25
    simulator.close()
    assert clients() == []


def test_practice_is_varied_and_stays_in_a_town(simulator, carla_server):
    loads = carla_server.state()["loads"]
    scenarios = [simulator.practice(seed) for seed in range(100)]
    routes = [simulator.plan(scenario) for scenario in scenarios]
    assert carla_server.state()["loads"] - loads <= 2
    assert [route.town for route in routes] == ["Town03"] * 75 + ["Town01"] * 25
    assert len({scenario.route.points for scenario in scenarios}) > 40
    assert {scenario.name for scenario in scenarios} == {"practice bends", "practice street", "practice pass"}


def test_each_town_is_loaded_by_a_fresh_client(simulator):
    simulator.plan(load_scenario("roundabout"))
    [first] = clients()
    simulator.plan(load_scenario("straight"))
    assert not first.is_running() and len(clients()) == 1


def test_missing_blueprints_fall_back_and_then_are_named(carla_server):
    carla_server.inject(
        without=["vehicle.lincoln.mkz_2020", "static.prop.box01", "static.prop.barrel", "walker.pedestrian.0001"]
    )
    with open_simulator("carla", port=carla_server.port) as simulator:
        assert simulator.info.vehicle == "vehicle.lincoln.mkz_2017"
        box = load_scenario("obstacle").obstacles[0].model_copy(update={"kind": ("box",)})
        with simulator.start([episode_of(simulator, obstacles=(box,))]) as batch:
            assert carla_server.state()["actors"][1]["type"] == "static.prop.haybale"
            assert batch.read(0).sizes[0] == pytest.approx((1.3, 1.5))
        with pytest.raises(SteerwatchError, match=r"no blueprint for a pedestrian; tried walker"):
            expert_drive(simulator, episode_of(simulator, "crossing"))
    assert carla_server.state()["actors"] == []


@pytest.mark.parametrize("town, message", [(None, r"\[carla\] table"), ("Town99", "no map Town99; it has Town01")])
def test_a_route_needs_a_town_that_the_server_has(simulator, town, message):
    with pytest.raises(SteerwatchError, match=message):
        episode_of(simulator, route=RouteSpec(points=[(0, 0), (50, 0)], town=town))


def test_drive_refuses_a_model_from_elsewhere_and_records_its_origin(carla_server, cli, tmp_path):
    carla_server.enter("Town01")
    with pytest.raises(SteerwatchError, match=r"train --sim carla.*--allow-mismatch"):
        steerwatch.drive("obstacle", sim="carla", port=carla_server.port, out=tmp_path / "run")

    brief = tmp_path / "brief.toml"
    brief.write_text('extends = "obstacle"\nhorizon = 1.5')
    drive = ("drive", brief, *carla_server.flags, "--headless", "--out", tmp_path / "run")

    # A service has no HOME, on which the client's import would segfault.
    result = cli.json(*drive, "--allow-mismatch", env={k: v for k, v in os.environ.items() if k != "HOME"})
    run = Run(tmp_path / "run")
    assert len(run.rows()) == result["frames"] > 20
    origin = run.settings["simulator"]
    assert (origin["version"], origin["vehicle"], origin["camera"]["fov"]) == ("0.9.16", "vehicle.lincoln.mkz_2020", 70)
    assert run.cells[0].town == "Town01"

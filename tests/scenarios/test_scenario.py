import io
import tomllib

import numpy as np
import pytest
from fuzzing import fuzz
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.step import EpisodeKey
from steerwatch.scenarios.embedded.roads import roads_about
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.scenario import RouteSpec, load_scenario
from steerwatch.scenarios.simulator import Control
from steerwatch.scenarios.weather import weather_named

ROAD = "[route]\npoints = [[0, 0], [50, 0]]\n"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("sped = 30\n" + ROAD, "sped: unknown key"),
        ("speed = nan\n" + ROAD, "speed"),
        ("speed = 30,5\n" + ROAD, "line 1"),
        ("speed = 30", "route"),
        ("[route]\npoints = [[0, 0], [0, 0], [50, 0]]", "points 1 and 2"),
        ("[route]\npoints = [[0, 0], [90000, 0]]", "40,000"),
        (ROAD + "[start]\noffset = [1, -1]", "least, greatest"),
        (ROAD + "[start]\noffset = 3", "half_width"),
        (ROAD + "[[obstacles]]\nalong = 20\nkind = 'barel'", "Did you mean barrel"),
        (ROAD + "[[obstacles]]\nalong = 200", "beyond the route"),
        ("speed = true\n" + ROAD, "speed"),
        ("[route]\npoints = [[0, 0], [50, 0], [0, 0]]", r"turns back on the spot near \(50, 0\)"),
        (ROAD + 'opendrive = "a\\u0000"', "opendrive"),
        ("x = " + "[" * 5000, "not valid"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, named):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(SteerwatchError, match=named):
        EmbeddedSimulator().plan(load_scenario(tmp_path / "own.toml"))


def test_a_roundabout_far_from_the_route_is_refused():
    route = RouteSpec(points=[(0, 0), (50, 0)], roundabout={"centre": (9e5, 9e5), "radius": 20})
    with pytest.raises(SteerwatchError, match=r"roundabout\.centre"):
        roads_about(Route.through(route.points), route)


def test_a_file_from_windows_extends_a_built_in_scenario(tmp_path):
    text = 'extends = "Straight"\r\nspeed = 20\r\n[[obstacles]]\r\nsize = [1, 2, 3]\r\nshade = 0.2\r\nalong = 30\r\n'
    (tmp_path / "own.toml").write_text(text, encoding="utf-8-sig")
    scenario = load_scenario(tmp_path / "own.toml")
    assert (scenario.name, scenario.speed, scenario.route) == ("own", 20, load_scenario("straight").route)
    [box] = draw_episode(scenario, Route.through(scenario.route.points), weather_named("wetnoon"), 3).obstacles
    assert (box.size, box.along, sum(box.colour) / 3) == ((1, 2, 3), 30, pytest.approx(0.2))


EVERYTHING = """speed = 30
horizon = 40
noise = 0.01
delay = 0.05
[route]
points = [[0, 0, 0], [20, 0], [30, 5, 40]]
lane_width = 3.5
lanes_left = 1
oncoming = true
roundabout = { centre = [0, 30], radius = 20 }
[start]
along = [0, 2]
offset = [-0.4, 0.4]
[[obstacles]]
kind = ["box", "barrel"]
size = [1, 1, 1.2]
along = [10, 15]
motion = { trigger = 25, along = 0, across = [-1.5, -1], until_offset = 0 }
[impairment]
kind = "fog"
severity = [0.2, 0.4]
onset = 0
ramp = 1
[safe_set]
half_width = 1.5
"""


def numbers(value, key=()):
    """Each number in nested tables and lists, with the keys that lead to it."""
    if isinstance(value, dict):
        return {pair for name, inner in value.items() for pair in numbers(inner, (*key, name))}
    if isinstance(value, list | tuple):
        return {pair for inner in value for pair in numbers(inner, key)}
    return {(key, value, isinstance(value, bool))} if isinstance(value, int | float) else set()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_spoilt_file_is_refused_or_drives_as_it_is_written(tmp_path):
    simulator = EmbeddedSimulator()

    def read(path):
        scenario = load_scenario(path)
        episode = draw_episode(scenario, simulator.plan(scenario), weather_named("ClearNoon"), 0)
        with simulate(simulator, [episode], [EpisodeKey(0, 0, 0)]) as world:
            world.act({0: Control(0, episode.speed)})
            assert np.isfinite(world.observe(0).state.offset)
        return scenario

    def check(content, scenario):
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
        assert numbers(tomllib.loads(text)) <= numbers(scenario.model_dump())

    samples = [EVERYTHING.encode(), ROAD.encode(), b'extends = "straight"\nspeed = 20\n[start]\nheading = [-1, 1]\n']
    fuzz(read, samples, tmp_path / "own.toml", check=check, cases=100)

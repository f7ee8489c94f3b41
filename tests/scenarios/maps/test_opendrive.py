"""Routes, practice roads and embedded drives on OpenDRIVE maps."""

from math import atan, dist, radians, tan

import numpy as np
import pytest
from fuzzing import fuzz
from scipy.spatial import KDTree
from steerwatch.errors import SteerwatchError
from steerwatch.scenarios.carla.controls import Steering
from steerwatch.scenarios.carla.opendrive import parse_town
from steerwatch.scenarios.carla.practice import Practice
from steerwatch.scenarios.embedded.opendrive import read_town, town_roads
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.maps.planner import plan_route
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.scenario import RouteSpec, built_in, load_scenario
from wire.drives import episode_of, expert_drive
from wire.towns import fork, opendrive, road

pytestmark = pytest.mark.usefixtures("carla_client")


@pytest.fixture(scope="module")
def town(carla_client):
    return parse_town("Fork", fork())


def plan(town, *points):
    return plan_route(town, RouteSpec(points=points))


def scenario_file(folder, map_file, points):
    (path := folder / "mine.toml").write_text(f"[route]\nopendrive = '{map_file}'\npoints = {points}\n")
    return path


def test_a_route_follows_the_lanes_between_rough_points(town):
    turning = plan(town, (100, 1.2, 0), (171, 60))
    straight = plan(town, (100, 1.2), (220, -1))
    assert turning.length == pytest.approx(50 + 10 * np.pi + 40, abs=1.5)
    assert dist(turning.pose(50 + 5 * np.pi)[:2], (150, 20)) == pytest.approx(20, abs=0.05)
    assert np.abs(straight.points[:, 1]).max() < 0.01
    assert turning.ground(25) == pytest.approx((2.5, atan(0.02)), abs=0.03)


def test_yaw_picks_the_lane_and_its_slope(town):
    route = plan(town, (140, -1.7, 180), (20, -1.7, 180))
    assert route.points[:, 1] == pytest.approx(-3.5, abs=0.01)
    assert route.ground(50)[1] == pytest.approx(-atan(0.02), abs=0.002)


@pytest.mark.parametrize(
    "points, message",
    [
        ([(10, 0), (60, 30)], r"no lane at \(60.0, 30.0\); the nearest is at \(60.0, -?0.0, -?0.0\)"),
        ([(250, 0), (200, 0)], r"No lane of Fork leads from \(250.0, 0.0\) to \(200.0, 0.0\)"),
        ([(200, 0, 180), (250, 0)], "no lane at"),
    ],
)
def test_points_off_the_lanes_are_explained(town, points, message):
    with pytest.raises(SteerwatchError, match=message):
        plan(town, *points)


def test_practice_goes_straight_on_at_a_fork_and_needs_room(town):
    practice = Practice(town, [])
    points = np.concatenate([practice.scenario(seed).route.points for seed in range(40)])
    assert points[:, 0].max() > 200 and points[:, 1].max() < 0.1
    with pytest.raises(SteerwatchError, match="no 110 m of road"):
        Practice(town, [Route.through([(60, 0), (200, 0)])])


def test_steering_allows_for_the_lock_the_speed_and_the_inner_wheel():
    steering = Steering(lock=70, curve=((0, 1), (72, 0.5)), wheelbase=2.5, track=1.6)
    inner = radians(steering.steer(-10, speed=10) * 70 * 0.75)
    assert 2.5 / tan(inner) - 0.8 == pytest.approx(-2.9 / tan(radians(10)))
    assert (steering.steer(0, 10), steering.steer(89, 20)) == (0, 1)


def test_the_embedded_simulator_drives_a_map_beside_the_scenario(tmp_path):
    (tmp_path / "fork.xodr").write_text(fork())
    simulator = EmbeddedSimulator()
    scenario = load_scenario(scenario_file(tmp_path, "fork.xodr", [[120, 0, 0], [170, 50, 90]]))
    steps = expert_drive(simulator, episode_of(simulator, scenario))
    assert steps[-1].outcome == "completed"
    assert dist(steps[-1].observation.state.pose[:2], (170, 50)) < 2
    for step in steps[::20]:  # asphalt, not grass, just ahead
        red, green, _ = step.observation.image[-6:, 58:70].mean(axis=(0, 1))
        assert abs(green - red) < 10


@pytest.mark.parametrize(
    "content, message",
    [(None, "no map at"), ("not a map", "not an OpenDRIVE map"), ("<OpenDRIVE/>", 'no lanes of type "driving"')],
)
def test_a_bad_map_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "map.xodr").write_text(content)
    with pytest.raises(SteerwatchError, match=message):
        EmbeddedSimulator().plan(load_scenario(scenario_file(tmp_path, "map.xodr", [[0, 0], [50, 0]])))


def short_road():
    return opendrive([road(1, Route.through([(0, 0), (6, 0)]), before=0, after=0, oncoming=True)])


@pytest.mark.parametrize(
    "sound, spoilt, message",
    [
        ('length="6.0"', 'length="1e9"', "over 2,000 km"),
        ('length="6.0"', 'length="6,5"', "length is '6,5'"),
        ('a="3.5"', 'a="nan"', "not a number within"),
        ('x="4.0"', 'x="40000"', r"lane at \(\d, -?\d\) has a gap"),
    ],
)
def test_a_map_with_impossible_numbers_is_refused(sound, spoilt, message):
    with pytest.raises(SteerwatchError, match=message):
        parse_town("Short", short_road().replace(sound, spoilt))


def test_no_spoilt_map_escapes_as_a_traceback(tmp_path):
    def drawn(path):
        return town_roads(read_town.__wrapped__(str(path)))

    fuzz(drawn, [short_road().encode()], tmp_path / "map.xodr", cases=10)


def test_a_new_route_does_not_inherit_the_old_ones_place_in_carla(tmp_path):
    (path := tmp_path / "mine.toml").write_text('extends = "curves"\n[route]\npoints = [[0, 0], [50, 0]]\n')
    assert load_scenario(path).carla is None
    assert load_scenario("fog").carla.town == "Town03"


def test_the_embedded_simulator_drives_the_roundabout_of_town03(outside_data, tmp_path):
    file = scenario_file(tmp_path, outside_data / "maps" / "Town03.xodr", [[5.1, 70, -90], [64.5, 7.5, 1]])
    simulator = EmbeddedSimulator()
    steps = expert_drive(simulator, episode_of(simulator, load_scenario(file)))
    assert steps[-1].outcome == "completed"
    assert min(dist(step.observation.state.pose[:2], (-0.5, 0.4)) for step in steps) == pytest.approx(23.4, abs=1.5)


@pytest.mark.parametrize("name", ["Town01", "Town03"])
def test_built_in_routes_lie_on_the_real_towns_and_practice_keeps_off_them(outside_data, name):
    town = read_town(str(outside_data / "maps" / f"{name}.xodr"))
    specs = {each.in_town for each in map(load_scenario, built_in()) if each.in_town.town == name}
    routes = [plan_route(town, spec) for spec in specs]
    for spec, route in zip(specs, routes, strict=True):
        assert KDTree(route.points).query([point[:2] for point in spec.points])[0].max() < 0.8
        assert 85 < route.length < 130 and route.lanes.left >= spec.lanes_left
    practice = Practice(town, routes)
    reserved = KDTree(np.concatenate([route.points for route in routes]))
    drawn = [plan_route(town, practice.scenario(seed).route) for seed in range(60)]
    assert min(reserved.query(route.points)[0].min() for route in drawn) > 4
    assert len({tuple(route.points[0] // 20) for route in drawn}) > 25
    if name == "Town03":  # the other three first exits are practised
        on_ring = [route for route in drawn if np.hypot(*route.points.T).min() < 25]
        assert len(on_ring) >= 6

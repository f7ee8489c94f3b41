from itertools import combinations
from math import cos, pi

import numpy as np
import pytest
from steerwatch.clock import TICK
from steerwatch.errors import SteerwatchError
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.geometry import Footprint, gap
from steerwatch.scenarios.runner import EpisodeRunner
from steerwatch.scenarios.scenario import load_scenario, scenario_from
from steerwatch.scenarios.simulator import Control, Reading
from steerwatch.scenarios.weather import WEATHERS

ROAD = {"points": [[0, 0], [180, 0]]}
EVERYONE = {"leading": 3, "oncoming": 8, "parked": 8, "cyclists": 4, "people": 8}


def episode_of(scenario, seed=0):
    return draw_episode(scenario, EmbeddedSimulator().plan(scenario), WEATHERS["ClearNoon"], seed)


def states(episode, seconds, speed=None):
    """As the car rides along the route's middle."""
    runner = EpisodeRunner(episode)
    speed = episode.speed if speed is None else speed
    for step in range(round(seconds / TICK)):
        pose = episode.route.pose(episode.along + speed * step * TICK)
        yield runner.observe(Reading(None, pose, speed))[1]
        runner.command(Control(0, speed))


def test_a_leader_covers_the_ground_that_its_speeds_give():
    changes = [{"after": 2, "to": 0, "rate": 2.5}, {"after": 3, "to": 18, "rate": 1}]
    leader = {"kind": "car", "along": 30, "motion": {"cruise": 36, "changes": changes}}
    episode = episode_of(scenario_from({"name": "x", "route": ROAD, "obstacles": [leader]}, ""))
    poses = np.array([state.obstacles[0] for state in states(episode, 16.05, 0)])
    assert poses[[40, 80, 120, 180, 280, 320], 0] == pytest.approx([50, 65, 70, 70, 82.5, 92.5])
    assert not poses[:, 1:].any()


def test_a_car_cuts_in_at_its_gap_and_points_the_way_that_it_goes():
    episode = episode_of(load_scenario("cut_in"))
    [car] = episode.obstacles
    seen = list(states(episode, 9))
    x, y, yaw = np.array([state.obstacles[0] for state in seen]).T
    first = np.flatnonzero(np.diff(y))[0]
    assert x[first] - seen[first].along == pytest.approx(car.trigger, abs=0.5)
    assert abs(y[-1]) < 0.2
    course = np.arctan2(np.diff(y), np.diff(x))
    assert np.sum(np.abs(course - yaw[1:]) > 1e-6) <= 1  # the tick in which it straightens


@pytest.mark.parametrize("lanes", [{}, {"lanes_left": 1, "lanes_right": 1, "lane_width": 3.2}])
def test_busy_traffic_keeps_clear_of_the_car_and_of_itself(lanes):
    scenario = scenario_from({"name": "x", "route": ROAD | lanes, "traffic": EVERYONE}, "")
    for seed in range(3):
        episode = episode_of(scenario, seed)
        seen = list(states(episode, 20))
        assert min(state.gap for state in seen) > 0.9
        for state in seen[::40]:
            bodies = [Footprint(pose, *own.size[:2]) for pose, own in zip(state.obstacles, state.actors, strict=True)]
            assert all(
                gap(*pair) > 0 for pair in combinations(bodies, 2) if abs(pair[0].centre.x - pair[1].centre.x) < 6
            )


def test_densities_are_met_on_average_and_oncoming_cars_keep_coming():
    scenario = scenario_from({"name": "x", "route": ROAD, "traffic": {"oncoming": 2.5, "people": 3}}, "")
    episodes = [episode_of(scenario, seed) for seed in range(100)]
    people = np.mean([sum(own.kind == "pedestrian" for own in episode.obstacles) for episode in episodes])
    everyone = np.mean([len(episode.obstacles) for episode in episodes])
    assert (people, everyone - people) == pytest.approx((3 * 1.89, 2.5 * 1.89), rel=0.05)
    *_, late = states(episodes[0], 60, 0)
    cars = [pose for pose, own in zip(late.obstacles, late.actors, strict=True) if own.kind != "pedestrian"]
    assert all(0 <= pose.x <= 200 and pose.y < -3 and cos(pose.yaw - pi) > 0.99 for pose in cars)


def test_traffic_repeats_from_the_seed_and_leaves_the_rest_of_the_episode_alone():
    alone = load_scenario("obstacle")
    busy = alone.model_copy(update={"traffic": load_scenario("traffic").traffic})
    assert episode_of(busy, 4).obstacles == episode_of(busy, 4).obstacles != episode_of(busy, 5).obstacles
    assert episode_of(busy, 4).obstacles[:1] == episode_of(alone, 4).obstacles
    assert episode_of(busy, 4).start == episode_of(alone, 4).start


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"traffic": {"cutting_in": 1}}, "a lane to come from"),
        ({"traffic": {"oncoming": 1}, "route": ROAD | {"oncoming": False}}, "oncoming = true"),
        ({"traffic": {"people": 90}, "route": {"points": [[0, 0], [900, 0]]}}, "limit is 500"),
        ({"obstacles": [{"along": 9, "motion": {"cruise": 9, "along": 1}}]}, "both set its speed"),
        ({"obstacles": [{"along": 9, "motion": {"changes": [{"after": 1, "to": 9}]}}]}, "need a `cruise`"),
    ],
)
def test_traffic_that_cannot_be_is_refused(keys, named):
    with pytest.raises(SteerwatchError, match=named):
        scenario_from({"name": "x", "route": ROAD} | keys, "own")

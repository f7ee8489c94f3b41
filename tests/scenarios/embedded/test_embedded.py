from dataclasses import replace
from itertools import combinations
from math import atan, radians, tan

import numpy as np
import pytest
from steerwatch.monitor.loop.agent import run_agent
from steerwatch.monitor.loop.drivers import ExpertDriver
from steerwatch.monitor.loop.environments import simulate
from steerwatch.monitor.step import Decision, EpisodeKey
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.embedded.vehicle import Vehicle
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.geometry import Pose
from steerwatch.scenarios.scenario import KINDS, ObstacleSpec, Start, load_scenario
from steerwatch.scenarios.simulator import Control
from steerwatch.scenarios.weather import WEATHERS

SIMULATOR = EmbeddedSimulator()
CENTRED = Start(along=0, offset=0, heading=0)


def episode(name="straight", weather="ClearNoon", seed=0, **changes):
    scenario = load_scenario(name).model_copy(update=changes)
    return draw_episode(scenario, SIMULATOR.plan(scenario), WEATHERS[weather], seed)


def drive(episodes, driver=None):
    steps = [[] for _ in episodes]
    with simulate(SIMULATOR, episodes, [EpisodeKey(n, 0, own.seed) for n, own in enumerate(episodes)]) as environment:
        run_agent(environment, driver or ExpertDriver(episodes), [lambda step: steps[step.key.episode].append(step)])
    return steps


def constant(steering):
    return lambda seen: {car: Decision(Control(steering, own.cruise), "expert") for car, own in seen.items()}


def picture(own):
    with SIMULATOR.start([own]) as batch:
        return batch.read(0).image.astype(int)


@pytest.mark.parametrize("steering", [-20, 5, 12])
def test_the_car_turns_on_the_bicycle_models_circle(steering):
    car = Vehicle(Pose(0, 0, 0), 8.0, steering)
    rear = []
    for _ in range(100):
        car.advance(Control(steering, 8.0))
        rear.append(car.pose.moved(-1.45)[:2])
    radius = 2.9 / tan(radians(steering))
    assert np.hypot(*(np.array(rear) - (-1.45, radius)).T) == pytest.approx(abs(radius), rel=1e-3)


def test_braking_distance_is_the_closed_form():
    car = Vehicle(Pose(0, 0, 0), 9.0)
    for _ in range(60):
        car.advance(Control(0, 0))
    assert (car.speed, car.pose.x) == (0, pytest.approx(9**2 / (2 * 7.5), abs=0.02))


def test_an_episode_repeats_exactly_whatever_shares_its_batch():
    one, other = (episode("crossing", "HardRainNoon", seed, horizon=2) for seed in (1, 2))
    [alone] = drive([one])
    [different, together] = drive([other, one])
    assert [step.observation.state for step in alone] == [step.observation.state for step in together]
    assert all(np.array_equal(a.observation.image, b.observation.image) for a, b in zip(alone, together, strict=True))
    assert alone[0].observation.state.pose != different[0].observation.state.pose


def test_a_box_appears_where_a_pinhole_camera_puts_it():
    box = ObstacleSpec(size=(1, 2, 2), along=12.5, offset=1, shade=0)
    with_box, without = (
        picture(episode("straight", "ClearNight", start=CENTRED, obstacles=own)) for own in ([box], [])
    )
    changed = np.abs(with_box - without).sum(axis=2) > 25
    focal = 64 / tan(radians(35))
    rows, columns = np.nonzero(changed)
    assert rows.max() + 1 == pytest.approx(48 + focal * tan(atan(1.7 / 10) - radians(7)), abs=1.5)
    assert (columns.min(), columns.max() + 1) == pytest.approx((64, 64 + focal * 2 / 10), abs=1.5)


def test_weathers_and_kinds_of_obstacle_all_look_different():
    for one, other in combinations([picture(episode(weather=name)) for name in WEATHERS], 2):
        assert (np.abs(one - other).max(axis=2) > 4).sum() > 100
    kinds = [picture(episode(start=CENTRED, obstacles=(ObstacleSpec(kind=kind, along=7),))) for kind in KINDS]
    for one, other in combinations([picture(episode(start=CENTRED)), *kinds], 2):
        assert (np.abs(one - other).max(axis=2) > 10).sum() > 40


def test_the_expert_completes_every_road_despite_its_disturbances():
    episodes = [episode(name) for name in ("roundabout", "straight", "curves", "overtake")]
    for scenario in map(SIMULATOR.practice, range(4)):
        episodes.append(draw_episode(scenario, SIMULATOR.plan(scenario), WEATHERS["ClearNoon"], 0))
    drives = drive(episodes)
    assert [steps[-1].outcome for steps in drives] == ["completed"] * 8
    assert max(abs(step.observation.state.offset) for step in drives[2]) > 0.5


@pytest.mark.parametrize(
    ("own", "steering", "outcome"),
    [
        (episode("obstacle", start=CENTRED), 0, "collision"),
        (episode("crossing", start=CENTRED), 0, "collision"),
        (episode(), 3, "left_safe_set"),
        (episode(horizon=1), 0, "timeout"),
    ],
)
def test_outcomes(own, steering, outcome):
    assert drive([own], constant(steering))[0][-1].outcome == outcome


def test_delay_and_noise_are_as_the_scenario_says():
    late = episode(start=CENTRED, delay=0.5, noise=0.03, horizon=1)
    [steps] = drive([late], constant(5))
    assert [step.observation.state.pose.yaw != late.start.yaw for step in steps].index(True) == 11
    assert (steps[0].observation.image - picture(late)).std() == pytest.approx(0.03 * 255, rel=0.05)


@pytest.mark.parametrize("name", ["fog", "darkness", "glare", "dirty_lens"])
def test_an_impairment_changes_nothing_before_its_onset(name):
    spoilt = replace(episode(name, horizon=2, noise=0), onset=0.5)
    [with_it, without] = drive([spoilt, replace(spoilt, severity=0)])
    change = [
        np.abs(a.observation.image.astype(int) - b.observation.image).mean()
        for a, b in zip(with_it, without, strict=True)
    ]
    assert max(change[:11]) == 0
    assert change[-1] > 15

"""Routes that meet themselves."""

from math import cos, degrees, hypot, pi, sin

import numpy as np
import pytest
from steerwatch.controllers.model import load_model
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.scenarios.embedded.roads import roads_about
from steerwatch.scenarios.embedded.scenery import kerbs
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.scenario import RouteSpec, Scenario, Start, built_in, load_scenario
from steerwatch.scenarios.weather import WEATHERS

RADIUS = 30
SIMULATOR = EmbeddedSimulator()


def ring(twentieths, yaw=True):
    angles = [step * pi / 10 for step in range(twentieths + 1)]
    return RouteSpec(points=[(RADIUS * sin(a), -RADIUS * cos(a), degrees(a))[: 2 + yaw] for a in angles])


@pytest.mark.parametrize(
    "spec", [ring(20), ring(20, yaw=False), ring(19), ring(26)], ids=["closed", "no yaw", "short", "over"]
)
def test_a_lap_is_a_ring_of_road_and_nothing_else(spec):
    route = Route.through(spec.points)
    [road] = roads_about(route, spec)
    assert np.hypot(*road.line.T) == pytest.approx(RADIUS, abs=0.1)
    bearings = np.sort(np.arctan2(*road.line.T))
    assert np.diff(bearings, append=bearings[0] + 2 * pi).max() * RADIUS < 1.1
    assert len(kerbs([road])) >= len(road.line) - 2
    for along in (-25, route.length + 15, route.length + 1000):
        assert hypot(*route.pose(along, 2)[:2]) == pytest.approx(RADIUS - 2, abs=0.1)


def test_the_car_finishes_a_lap():
    scenario = Scenario(name="lap", route=ring(20), start=Start(along=(150, 152)))
    episode = draw_episode(scenario, SIMULATOR.plan(scenario), WEATHERS["ClearNoon"], 1)
    assert drive(SIMULATOR, episode, Monitor(load_model())).outcome == "completed"


def test_no_kerb_runs_across_a_crossing():
    spec = RouteSpec(points=[(70 * sin(a), 35 * sin(2 * a)) for a in np.linspace(1, 1 + 2 * pi, 33)])
    route = Route.through(spec.points)
    feet = kerbs(roads_about(route, spec))[:, :2, :2].reshape(-1, 1, 2)
    assert np.linalg.norm(feet - route.points, axis=2).min() > 1.9


def test_open_roads_run_straight_on():
    for scenario in [*map(load_scenario, built_in()), *map(SIMULATOR.practice, range(200))]:
        route = SIMULATOR.plan(scenario)
        assert route.link is route.backwards.link is None

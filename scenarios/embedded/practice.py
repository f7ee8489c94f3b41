"""Random roads for training and calibration, so that the built-in scenarios stay unseen."""

from math import radians

import numpy as np

from ...seeding import random_stream
from ..route import Points
from ..scenario import Roundabout, RouteSpec, Scenario, parked_car_scenario

Section = tuple[float, float]  # length, curvature (positive to the right)


def practice_scenario(seed: int) -> Scenario:
    rng = random_stream(seed, "practice")
    kind = rng.choice(["roundabout", "bends", "pass"], p=[0.35, 0.4, 0.25])
    yaw = rng.uniform(-np.pi, np.pi)
    width = rng.uniform(3.3, 3.9)
    if kind == "roundabout":
        return Scenario(name="practice roundabout", route=_roundabout(rng, yaw, width))
    if kind == "bends":
        return Scenario(name="practice bends", route=_bends(rng, yaw, width))
    points = _waypoints(_trace([(75, rng.uniform(-1, 1) / 400)], yaw))
    return parked_car_scenario(RouteSpec(points=points, lane_width=width, lanes_left=1, lanes_right=1, oncoming=False))


def _bends(rng: np.random.Generator, yaw: float, width: float) -> RouteSpec:
    sections = [(rng.uniform(8, 30), 0.0)]
    while sum(length for length, _ in sections) < 105:
        radius = np.exp(rng.uniform(np.log(11), np.log(90)))
        turned = sum(length * curvature for length, curvature in sections)
        side = -np.sign(turned) if abs(turned) > 0.7 else rng.choice([-1, 1])  # so that the road never meets itself
        sections.append((min(radius * rng.uniform(0.4, 1.5), 40), side / radius))
        sections.append((rng.uniform(1, 25), 0.0))
    left, right = (rng.random(2) < 0.15).astype(int).tolist()
    return RouteSpec(points=_waypoints(_trace(sections, yaw)), lane_width=width, lanes_left=left, lanes_right=right)


def _roundabout(rng: np.random.Generator, yaw: float, width: float) -> RouteSpec:
    radius = rng.uniform(17, 28)
    entry_radius = rng.uniform(11, 28)
    exit_radius = rng.uniform(10, 22)
    sections = [
        (rng.uniform(22, 36), 0.0),
        (entry_radius * radians(rng.uniform(35, 58)), 1 / entry_radius),
        (radius * radians(rng.uniform(3, 35)), -1 / radius),
        (exit_radius * radians(rng.uniform(35, 58)), 1 / exit_radius),
        (rng.uniform(20, 30), 0.0),
    ]
    x, y, heading = _trace(sections[:2], yaw)[-1]
    ring = Roundabout(centre=(x + radius * np.sin(heading), y - radius * np.cos(heading)), radius=radius)
    return RouteSpec(points=_waypoints(_trace(sections, yaw)), lane_width=width, roundabout=ring)


def _trace(sections: list[Section], yaw: float) -> Points:
    """(x, y, yaw) every 10 cm."""
    curvature = np.concatenate([np.full(round(length * 10), bend) for length, bend in sections])
    heading = yaw + np.cumsum(curvature) / 10
    return np.column_stack([np.cumsum(np.cos(heading)) / 10, np.cumsum(np.sin(heading)) / 10, heading])


def _waypoints(trace: Points) -> tuple[tuple[float, ...], ...]:
    return tuple((round(x, 2), round(y, 2), round(np.degrees(yaw), 1)) for x, y, yaw in trace[::40].tolist())

"""Random roads for training and calibration, so that the built-in scenarios stay unseen."""

from collections.abc import Mapping
from math import radians
from typing import Any

import numpy as np

from ...seeding import random_stream
from ..route import Points
from ..scenario import Roundabout, RouteSpec, Scenario, parked_car_scenario
from ..traffic import with_practice_traffic

Section = tuple[float, float]  # length, curvature (positive to the right)

KINDS = {"roundabout": 0.2, "bends": 0.33, "street": 0.15, "tight bends": 0.11, "unmarked": 0.08, "pass": 0.13}
SURFACES = {"asphalt": 0.52, "fresh": 0.12, "concrete": 0.12, "red": 0.12, "gravel": 0.12}
CENTRE_LINES = {"yellow": 0.45, "white": 0.12, "dashed": 0.13, "none": 0.3}
WIDEST_SINGLE_LANE = 4.4  # metres; a wider one-way road would pass for two lanes without a centre line


def practice_scenario(seed: int) -> Scenario:
    rng = random_stream(seed, "practice")
    kind = _drawn(KINDS, rng)
    yaw = rng.uniform(-np.pi, np.pi)
    look = {
        "surface": _drawn(SURFACES, rng),
        "faded": rng.uniform(0, 0.6) * (rng.random() < 0.3),
        "lane_width": rng.uniform(3.2, 4),
        "built_up": bool(rng.random() < 0.35),
    }
    if kind == "pass":
        points = _waypoints(_trace([(75, rng.uniform(-1, 1) / 400)], yaw))
        return parked_car_scenario(RouteSpec(points=points, lanes_left=1, lanes_right=1, oncoming=False, **look))
    look["centre_line"] = _drawn(CENTRE_LINES, rng)
    if kind == "roundabout":
        return Scenario(name="practice roundabout", route=_roundabout(rng, yaw, look))
    if kind == "tight bends":  # some are past the steering's range: the network must learn what those look like
        return Scenario(name="practice tight bends", route=_bends(rng, yaw, (5, 12), 0, look))
    look["edge_lines"] = bool(rng.random() < 0.8)
    if kind == "street":
        route = _bends(rng, yaw, (70, 500), 0.1, look)
        return with_practice_traffic(
            Scenario(name="practice street", route=route, speed=rng.uniform(30, 60)), 0.75, rng
        )
    if rng.random() < 0.55:
        look["lane_width"] = rng.uniform(2.8, 6)
    if kind == "unmarked":  # likewise a road too broad to tell its lanes without their lines
        start = rng.uniform(15, 50)
        look["unmarked"] = (start, start + np.exp(rng.uniform(np.log(6), np.log(100))))
        return Scenario(name="practice unmarked", route=_bends(rng, yaw, (15, 90), 0.45, look))
    return with_practice_traffic(
        Scenario(name="practice bends", route=_bends(rng, yaw, (11, 90), 0.14, look)), 0.4, rng
    )


def _drawn(shares: Mapping[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def _bends(
    rng: np.random.Generator, yaw: float, radii: tuple[float, float], further_lanes: float, look: Mapping[str, Any]
) -> RouteSpec:
    """`further_lanes` is the chance of each of two on either side."""
    width = look["lane_width"]
    left, right = rng.binomial(2, further_lanes, 2).tolist()
    least = max(radii[0], (max(left + 1, right) + 0.5) * width + 1)  # room for the lanes on the inside of a bend
    sections = [(rng.uniform(8, 30), 0.0)]
    while sum(length for length, _ in sections) < 105:
        radius = np.exp(rng.uniform(np.log(least), np.log(radii[1])))
        turned = sum(length * curvature for length, curvature in sections)
        side = -np.sign(turned) if abs(turned) > 0.7 else rng.choice([-1, 1])  # so that the road never meets itself
        sections.append((min(radius * rng.uniform(0.4, 1.6), 40), side / radius))
        sections.append((rng.uniform(1, 25), 0.0))
    oncoming = bool(width > WIDEST_SINGLE_LANE or rng.random() < 0.9)
    points = _waypoints(_trace(sections, yaw), 2 if least < 10 else 4)
    return RouteSpec(points=points, lanes_left=left, lanes_right=right, oncoming=oncoming, **look)


def _roundabout(rng: np.random.Generator, yaw: float, look: Mapping[str, Any]) -> RouteSpec:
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
    return RouteSpec(points=_waypoints(_trace(sections, yaw)), roundabout=ring, **look)


def _trace(sections: list[Section], yaw: float) -> Points:
    """(x, y, yaw) every 10 cm."""
    curvature = np.concatenate([np.full(round(length * 10), bend) for length, bend in sections])
    heading = yaw + np.cumsum(curvature) / 10
    return np.column_stack([np.cumsum(np.cos(heading)) / 10, np.cumsum(np.sin(heading)) / 10, heading])


def _waypoints(trace: Points, metres: int = 4) -> tuple[tuple[float, ...], ...]:
    kept = trace[:: 10 * metres].tolist()
    return tuple((round(x, 2), round(y, 2), round(np.degrees(yaw), 1)) for x, y, yaw in kept)

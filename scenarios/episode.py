"""One draw from a scenario: everything about an episode that is fixed before it starts."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass
from math import atan2, inf, radians

import numpy as np

from ..seeding import random_stream
from .geometry import Pose
from .route import Route
from .scenario import KINDS, Motion, ObstacleSpec, Scenario
from .weather import Weather


@dataclass(frozen=True)
class Obstacle:
    kind: str
    size: tuple[float, float, float]  # length, width, height
    colour: tuple[float, float, float]  # red, green, blue in 0-1
    along: float
    offset: float
    heading: float  # radians from the route's
    trigger: float  # metres
    velocity: tuple[float, float]  # along and across the route, m/s
    duration: float  # seconds of motion

    def pose(self, route: Route, moving_for: float = 0.0) -> Pose:
        seconds = min(moving_for, self.duration)
        x, y, yaw = route.pose(self.along + self.velocity[0] * seconds, self.offset + self.velocity[1] * seconds)
        return Pose(x, y, yaw + self.heading)


@dataclass(frozen=True)
class Episode:
    scenario: Scenario
    route: Route
    weather: Weather
    seed: int
    along: float
    start: Pose
    speed: float  # m/s; the car starts at this speed
    horizon: float  # seconds
    obstacles: tuple[Obstacle, ...]
    onset: float  # of the impairment, in seconds; infinite without one
    severity: float

    @property
    def impairment_kind(self) -> str | None:
        return self.scenario.impairment.kind if self.scenario.impairment else None


def draw_episode(scenario: Scenario, route: Route, weather: Weather, seed: int) -> Episode:
    rng = random_stream(seed, "episode")
    along = rng.uniform(*scenario.start.along)
    x, y, yaw = route.pose(along, rng.uniform(*scenario.start.offset))
    start = Pose(x, y, yaw + radians(rng.uniform(*scenario.start.heading)))
    obstacles = tuple(_draw_obstacle(spec, rng) for spec in scenario.obstacles)
    impairment = scenario.impairment
    onset = rng.uniform(*impairment.onset) if impairment else inf
    severity = rng.uniform(*impairment.severity) if impairment else 0.0
    speed = scenario.speed / 3.6
    # Long enough to finish at the half speed that a warning asks for.
    horizon = scenario.horizon or 2 * route.length / speed + 5
    return Episode(scenario, route, weather, seed, along, start, speed, horizon, obstacles, onset, severity)


def _draw_obstacle(spec: ObstacleSpec, rng: np.random.Generator) -> Obstacle:
    kind = spec.kind[rng.integers(len(spec.kind))]
    tint = np.array(hsv_to_rgb(rng.random(), rng.uniform(0, 0.8), 1))
    red, green, blue = np.minimum(tint * rng.uniform(*spec.shade) / tint.mean(), 1).tolist()
    along = rng.uniform(*spec.along)
    offset = rng.uniform(*spec.offset)
    heading = radians(rng.uniform(*spec.heading))
    motion = spec.motion or Motion()
    velocity = rng.uniform(*motion.along), rng.uniform(*motion.across)
    duration = inf
    if motion.until_offset and velocity[1]:
        duration = max((rng.uniform(*motion.until_offset) - offset) / velocity[1], 0)
    heading += atan2(velocity[1], velocity[0])
    size = spec.size or KINDS[kind]
    trigger = rng.uniform(*motion.trigger)
    return Obstacle(kind, size, (red, green, blue), along, offset, heading, trigger, velocity, duration)

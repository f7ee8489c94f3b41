"""One draw from a scenario: everything about an episode that is fixed before it starts."""

from dataclasses import dataclass
from math import inf, radians

from ..seeding import random_stream
from .geometry import Pose
from .obstacle import Obstacle, draw_obstacle
from .route import Route
from .scenario import Scenario
from .traffic import road_users
from .weather import Weather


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
    obstacles = tuple(draw_obstacle(spec, rng) for spec in scenario.obstacles)
    if scenario.traffic:
        own = random_stream(seed, "traffic")
        specs = road_users(scenario.traffic, scenario, route, along, own)
        obstacles += tuple(draw_obstacle(spec, own) for spec in specs)
    impairment = scenario.impairment
    onset = rng.uniform(*impairment.onset) if impairment else inf
    severity = rng.uniform(*impairment.severity) if impairment else 0.0
    speed = scenario.speed / 3.6
    # Long enough to finish at the half speed that a warning asks for.
    horizon = scenario.horizon or 2 * route.length / speed + 5
    return Episode(scenario, route, weather, seed, along, start, speed, horizon, obstacles, onset, severity)

"""One draw from a scenario: everything about an episode that is fixed before it starts."""

from dataclasses import dataclass, field
from math import inf, radians

import numpy as np

from ..errors import SteerwatchError
from ..seeding import random_stream
from .draws import Drawn, Draws
from .geometry import Pose
from .obstacle import Obstacle, draw_colour, draw_obstacle
from .route import Route
from .scenario import KINDS, SHADES, Scenario
from .story.motion import Mover
from .story.script import Actor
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
    drawn: Drawn = field(default_factory=dict, compare=False)  # from the scenario's ranges, by key

    @property
    def impairment_kind(self) -> str | None:
        return self.scenario.impairment.kind if self.scenario.impairment else None


def draw_episode(scenario: Scenario, route: Route, weather: Weather, seed: int) -> Episode:
    draws = Draws(random_stream(seed, "episode"))
    along = draws.uniform("start.along", scenario.start.along)
    x, y, yaw = route.pose(along, draws.uniform("start.offset", scenario.start.offset))
    start = Pose(x, y, yaw + radians(draws.uniform("start.heading", scenario.start.heading)))
    obstacles = tuple(draw_obstacle(spec, draws.within(f"obstacles.{n}")) for n, spec in enumerate(scenario.obstacles))
    if scenario.traffic:
        own = random_stream(seed, "traffic")
        specs = road_users(scenario.traffic, scenario, route, along, own)
        obstacles += tuple(draw_obstacle(spec, Draws(own)) for spec in specs)
    if scenario.story:
        obstacles += tuple(_as_obstacle(actor, route, draws.within(actor.name)) for actor in scenario.story.actors)
    impairment = scenario.impairment
    onset = draws.uniform("impairment.onset", impairment.onset) if impairment else inf
    severity = draws.uniform("impairment.severity", impairment.severity) if impairment else 0.0
    speed = scenario.speed / 3.6
    # Long enough to finish at the half speed that a warning asks for.
    horizon = scenario.horizon or 2 * route.length / speed + 5
    return Episode(
        scenario, route, weather, seed, along, start, speed, horizon, obstacles, onset, severity, draws.noted
    )


def _as_obstacle(actor: Actor, route: Route, draws: Draws) -> Obstacle:
    if actor.kind not in KINDS:
        raise SteerwatchError(f"The actor {actor.name} is of no known kind. Give one of {', '.join(KINDS)}.")
    pose = Mover(actor).pose
    nearest = np.hypot(*(route.points - pose[:2]).T).argmin() * route.spacing
    along, offset = route.locate(pose.x, pose.y, nearest)
    colour = actor.colour or draw_colour(SHADES, draws)
    size = actor.size or KINDS[actor.kind]
    return Obstacle(actor.kind, size, colour, along, offset, 0.0, inf, (0.0, 0.0), 0.0, entrance=pose)

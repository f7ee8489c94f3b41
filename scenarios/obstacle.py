"""One thing on or beside the road, standing or moving, as an episode drew it."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass
from itertools import pairwise
from math import atan2, copysign, inf, radians

import numpy as np

from .draws import Draws
from .geometry import Pose
from .route import Route
from .scenario import BEYOND, KINDS, Motion, ObstacleSpec

LEAST_SPEED = 2.0  # m/s; a vehicle that changes lane more slowly turns no further for it
IN_LANE = 1.5  # metres either side of the route


@dataclass(frozen=True)
class Obstacle:
    kind: str
    size: tuple[float, float, float]  # length, width, height
    colour: tuple[float, float, float]  # red, green, blue in 0-1
    along: float
    offset: float
    heading: float  # radians from the route's, or from the way that it cruises
    trigger: float  # metres
    velocity: tuple[float, float]  # along and across the route once it is triggered, m/s
    duration: float  # seconds of that motion
    speeds: tuple[tuple[float, float], ...] = ()  # of its cruise: seconds into the episode, and m/s along the route
    returns: bool = False
    entrance: Pose | None = None  # of an actor, whom the scenario's story moves from there

    @property
    def stands(self) -> bool:
        return not self.speeds and self.velocity == (0, 0) and not self.entrance

    @property
    def may_obstruct(self) -> bool:
        """Whether it is in the route's lane, or may move sideways."""
        return abs(self.offset) - self.size[1] / 2 < IN_LANE or self.velocity[1] != 0 or bool(self.entrance)

    def has_settled(self, moving_for: float, seconds: float) -> bool:
        """Whether it will never move again. The arguments are as for `pose`."""
        last_change, last_speed = self.speeds[-1] if self.speeds else (0, 0)
        return seconds >= last_change and not last_speed and (self.velocity == (0, 0) or moving_for >= self.duration)

    def place(self, route: Route, seconds: float) -> float:
        """Metres along the route, by its cruise alone."""
        along = self.along + self._cruise(seconds)[0]
        return along % (route.length + BEYOND) if self.returns else along

    def pose(self, route: Route, moving_for: float = 0.0, seconds: float = 0.0) -> Pose:
        """So many `seconds` into the episode, and `moving_for` since it was triggered."""
        if self.entrance:
            return self.entrance
        moved = min(moving_for, self.duration)
        along = self.place(route, seconds) + self.velocity[0] * moved
        x, y, yaw = route.pose(along, self.offset + self.velocity[1] * moved)
        if self.speeds:
            speed = self._cruise(seconds)[1]
            across = self.velocity[1] if 0 < moving_for < self.duration else 0.0
            yaw += atan2(across, copysign(max(abs(speed), LEAST_SPEED), speed or self.speeds[0][1]))
        return Pose(x, y, yaw + self.heading)

    def _cruise(self, seconds: float) -> tuple[float, float]:
        """The metres covered and the speed, which changes evenly from each of `speeds` to the next."""
        if not self.speeds:
            return 0.0, 0.0
        metres = 0.0
        for (start, before), (end, after) in pairwise(self.speeds):
            if seconds < end:
                speed = before + (after - before) * (seconds - start) / (end - start)
                return metres + (before + speed) / 2 * (seconds - start), speed
            metres += (before + after) / 2 * (end - start)
        last, speed = self.speeds[-1]
        return metres + speed * (seconds - last), speed


def draw_obstacle(spec: ObstacleSpec, draws: Draws) -> Obstacle:
    kind = draws.choice("kind", spec.kind)
    colour = draw_colour(spec.shade, draws)
    along = draws.uniform("along", spec.along)
    offset = draws.uniform("offset", spec.offset)
    heading = radians(draws.uniform("heading", spec.heading))
    motion = spec.motion or Motion()
    draws = draws.within("motion")
    velocity = draws.uniform("along", motion.along), draws.uniform("across", motion.across)
    duration = inf
    if motion.until_offset and velocity[1]:
        duration = max((draws.uniform("until_offset", motion.until_offset) - offset) / velocity[1], 0)
    if motion.cruise is None:
        heading += atan2(velocity[1], velocity[0])
    size = spec.size or KINDS[kind]
    trigger = draws.uniform("trigger", motion.trigger)
    speeds = _draw_speeds(motion, draws)
    return Obstacle(kind, size, colour, along, offset, heading, trigger, velocity, duration, speeds, motion.returns)


def draw_colour(shade: tuple[float, float], draws: Draws) -> tuple[float, float, float]:
    tint = np.array(hsv_to_rgb(draws.rng.random(), draws.rng.uniform(0, 0.8), 1))
    red, green, blue = np.minimum(tint * draws.uniform("shade", shade) / tint.mean(), 1).tolist()
    return red, green, blue


def _draw_speeds(motion: Motion, draws: Draws) -> tuple[tuple[float, float], ...]:
    if motion.cruise is None:
        return ()
    speeds = [(0.0, draws.uniform("cruise", motion.cruise) / 3.6)]
    for number, change in enumerate(motion.changes):
        own = draws.within(f"changes.{number}")
        reached, speed = speeds[-1]
        begins = reached + own.uniform("after", change.after)
        wanted = own.uniform("to", change.to) / 3.6
        speeds += [(begins, speed), (begins + abs(wanted - speed) / own.uniform("rate", change.rate), wanted)]
    return tuple(speeds)

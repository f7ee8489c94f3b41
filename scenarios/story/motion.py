"""How the car and each actor of a story move, as far as conditions ask."""

from collections.abc import Callable
from functools import lru_cache
from math import atan2, cos, dist, pi, sqrt

from ...clock import TICK
from ..geometry import Pose
from ..route import Route
from .script import Actor, Ramp

STANDSTILL = 0.05  # m/s
LEAST_SPEED = 2.0  # m/s; an actor that moves aside more slowly turns no further for it
# For each shape: the share of a change that is made by a share of its length, and the peak of its slope and its bend.
SHAPES: dict[str, tuple[Callable[[float], float], float, float]] = {
    "linear": (lambda share: share, 1.0, 4.0),
    "cubic": (lambda share: share * share * (3 - 2 * share), 1.5, 6.0),
    "sinusoidal": (lambda share: (1 - cos(pi * share)) / 2, pi / 2, pi**2 / 2),
}


class Body:
    def __init__(self, path: Route, pose: Pose) -> None:
        self.path = path
        self.pose = pose
        self.size = 0.0, 0.0  # length and width
        self.along = 0.0  # on its path
        self.speed = 0.0
        self.travelled = 0.0
        self.stood = 0.0  # seconds

    def arrive(self, pose: Pose, speed: float, along: float) -> None:
        """A tick later."""
        self.travelled += dist(pose[:2], self.pose[:2])
        self.stood = self.stood + TICK if abs(speed) < STANDSTILL else 0.0
        self.pose = pose
        self.speed = speed
        self.along = along

    def locate(self, x: float, y: float) -> tuple[float, float]:
        """A point's metres along this body's path and to its right. The search follows the path towards it."""
        along = self.along + self.pose.relative(x, y)[0]
        offset = 0.0
        for _ in range(3):
            along, offset = self.path.locate(x, y, along)
        return along, offset


_route = lru_cache(1024)(Route.through)


class Mover(Body):
    def __init__(self, actor: Actor) -> None:
        path = _route(actor.path)
        super().__init__(path, path.pose(0, actor.offset))
        self.lane_width = actor.lane_width
        self.offset = actor.offset
        self.wanted_offset = actor.offset

    def move(self) -> None:
        sideways = (self.wanted_offset - self.offset) / TICK
        self.offset = self.wanted_offset
        along = self.along + self.speed * TICK
        x, y, yaw = self.path.pose(along, self.offset)
        turned = atan2(sideways, max(abs(self.speed), LEAST_SPEED)) if abs(sideways) < 10 else 0.0  # else it jumped
        self.arrive(Pose(x, y, yaw + turned), self.speed, along)


class Change:
    """A value on its way from `start` to `end`, while a mover moves."""

    def __init__(self, mover: Mover, ramp: Ramp, start: float, end: float) -> None:
        self._mover = mover
        self._ramp = ramp
        self._start = start
        self._end = end
        self._began_at = mover.travelled
        self._seconds = 0.0
        _, slope, bend = SHAPES.get(ramp.shape, (None, 0.0, 0.0))
        self._length = ramp.value
        if ramp.dimension in ("rate", "acceleration") and ramp.value:
            size = abs(end - start) / ramp.value
            self._length = slope * size if ramp.dimension == "rate" else sqrt(bend * size)
        self.is_done = False

    def step(self) -> float:
        self._seconds += TICK
        covered = self._mover.travelled - self._began_at
        if self._ramp.dimension == "distance" and self._ramp.shape != "step":
            covered += STANDSTILL * self._seconds  # or a change of speed from rest would never begin
        passed = covered if self._ramp.dimension == "distance" else self._seconds
        self.is_done = passed >= self._length - 1e-9
        if self.is_done or self._ramp.shape == "step":
            return self._end
        return self._start + SHAPES[self._ramp.shape][0](passed / self._length) * (self._end - self._start)

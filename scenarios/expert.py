"""The driver whose steering the network learns. It knows the route and the obstacles."""

from math import atan, degrees, exp, sqrt

from .episode import Episode, random_stream
from .simulator import TICK, WHEELBASE
from .trial import State

LOOKAHEAD = 6.0  # metres
PULL_OUT, CLEAR = 24.0, 5.0  # a pass begins and is complete this far before the parked car's centre


class Expert:
    """Pure pursuit of the lane. It passes a parked car by changing lane, and stays in the new lane."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._rng = random_stream(episode.seed, "expert")
        self._wander = self._swerve = 0.0
        self._passes: list[tuple[float, float, float]] = []  # along, from offset, to offset
        road, lane = episode.scenario.route, 0
        for obstacle in sorted(episode.obstacles, key=lambda obstacle: obstacle.along):
            blocked = obstacle.offset / road.lane_width
            free = [side for side in (lane - 1, lane + 1) if -road.lanes_left <= side <= road.lanes_right]
            if abs(blocked - lane) < 0.6 and free and obstacle.velocity == (0, 0):
                side = max(free, key=lambda side: abs(side - blocked))
                self._passes.append((obstacle.along, lane * road.lane_width, side * road.lane_width))
                lane = side

    def lane(self, along: float) -> float:
        """The offset from the route at which the expert wants to be."""
        offset = 0.0
        for place, before, after in self._passes:
            share = min(max((along - place + PULL_OUT) / (PULL_OUT - CLEAR), 0), 1)
            offset += (after - before) * share * share * (3 - 2 * share)
        return offset

    def steering(self, state: State) -> float:
        along = state.along + LOOKAHEAD - WHEELBASE / 2
        target = self._episode.route.pose(along, self.lane(along))
        ahead, right = state.pose.moved(-WHEELBASE / 2).relative(target.x, target.y)
        return degrees(atan(2 * WHEELBASE * right / (ahead**2 + right**2)))

    def disturbance(self, state: State) -> float:
        """Degrees to add at the wheels, but not to the label, so that the data shows how to recover."""
        keep = exp(-TICK / 0.7)
        self._wander = keep * self._wander + 2.5 * sqrt(1 - keep**2) * self._rng.standard_normal()
        if self._rng.random() < TICK / (0.7 if self._swerve else 2.0):
            self._swerve = 0.0 if self._swerve else self._rng.uniform(-11, 11)
        if abs(state.offset - self.lane(state.along)) > 0.95 or state.gap < 3:
            self._swerve = 0.0
            return 0.0
        return self._wander + self._swerve

"""The driver whose steering the network learns. It knows the route and the obstacles."""

from math import atan, degrees, exp, sqrt

from ..clock import TICK
from ..seeding import random_stream
from .episode import Episode
from .route import Lanes
from .runner import State
from .simulator import WHEELBASE

LOOKAHEAD = 6.0  # metres
REACH = LOOKAHEAD - WHEELBASE / 2  # the same from the car's centre
LATEST = 12.0  # metres before the parked car's centre
PULL_OUT, CLEAR = 24.0, 5.0  # a pass begins and is complete this far before the parked car's centre


class Expert:
    """Pure pursuit of the lane. It passes a parked car by changing lane, and stays in the new lane."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._rng = random_stream(episode.seed, "expert")
        self._wander = self._swerve = 0.0
        spec = episode.scenario.route
        self._lanes = episode.route.lanes or Lanes(spec.lane_width, spec.lanes_left, spec.lanes_right)
        parked = (obstacle for obstacle in episode.obstacles if obstacle.velocity == (0, 0))
        self._ahead = sorted(parked, key=lambda obstacle: obstacle.along)
        self._from = self._to = 0  # lanes, counted to the right of the route's
        self._wakes = self._rng.uniform(LATEST, PULL_OUT + 2 * REACH)

    def lane(self, along: float) -> float:
        """The offset from the route at which the expert wants to be."""
        share = min(max((along - self._ahead[0].along + PULL_OUT) / (PULL_OUT - CLEAR), 0), 1) if self._ahead else 0
        return self._lanes.width * (self._from + (self._to - self._from) * share * share * (3 - 2 * share))

    def _choose_lane(self, state: State) -> None:
        while self._ahead and state.along > self._ahead[0].along - CLEAR:
            self._ahead, self._from = self._ahead[1:], self._to
        if not self._ahead:
            return
        lanes, blocked = self._lanes, self._ahead[0].offset
        free = [side for side in (self._from - 1, self._from + 1) if -lanes.left <= side <= lanes.right]
        if free and abs(blocked / lanes.width - self._from) < 0.6:
            # Pass on the side that the car already points to: a camera shows that, and a pass once begun goes on.
            _, heading_for = self._episode.route.locate(*state.pose.moved(LOOKAHEAD)[:2], state.along + LOOKAHEAD)
            self._to = free[-1] if heading_for > blocked else free[0]

    def steering(self, state: State) -> float:
        """Call this for each state in turn."""
        self._choose_lane(state)
        return self._pursue(state, self.lane(state.along + REACH))

    def _pursue(self, state: State, offset: float) -> float:
        target = self._episode.route.pose(state.along + REACH, offset)
        ahead, right = state.pose.moved(-WHEELBASE / 2).relative(target.x, target.y)
        return degrees(atan(2 * WHEELBASE * right / (ahead**2 + right**2)))

    def disturbance(self, state: State) -> float:
        """Degrees to add at the wheels, but not to the label, so that the data shows how to recover."""
        keep = exp(-TICK / 0.7)
        self._wander = keep * self._wander + 2.5 * sqrt(1 - keep**2) * self._rng.standard_normal()
        if self._rng.random() < TICK / (0.7 if self._swerve else 2.0):
            self._swerve = 0.0 if self._swerve else self._rng.uniform(-11, 11)
        if self._ahead and self._wakes < self._ahead[0].along - state.along < PULL_OUT + REACH:  # begin the pass late
            return self._pursue(state, self._from * self._lanes.width) - self.steering(state)
        if abs(state.offset - self.lane(state.along)) > 0.95 or state.gap < 3:
            self._swerve = 0.0
            return 0.0
        return self._wander + self._swerve

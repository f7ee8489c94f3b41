"""The driver whose steering the network learns. It knows the route and the obstacles."""

from math import atan, degrees, exp, hypot, inf, sqrt

from ..clock import TICK
from ..seeding import random_stream
from .episode import Episode
from .obstacle import Obstacle
from .runner import State
from .simulator import CAR_LENGTH, CAR_WIDTH, WHEELBASE
from .traffic import lanes_of

LOOKAHEAD = 6.0  # metres
REACH = LOOKAHEAD - WHEELBASE / 2  # the same from the car's centre
LATEST = 12.0  # metres before the parked car's centre, at which a disturbed pass begins at the latest
PULL_OUT = 24.0  # a pass begins this far before the parked car's centre
CLEAR = 5.0  # and is complete this far before it
COMMITTED = 2.0  # metres to its right, for which the car must be heading to pass on that side

WANDER = 2.5  # degrees: the standard deviation of a steady disturbance
WANDER_SECONDS = 0.7  # for which it is correlated
SWERVE = 11  # degrees: the most of a sudden one
SWERVE_SECONDS = 0.7  # for which that lasts, on average
CALM_SECONDS = 2.0  # between two of them
FURTHEST_ASTRAY = 0.95  # metres from its lane's middle, beyond which the car is not disturbed
LEAST_GAP = 3  # metres to an obstacle, likewise

HEADWAY = (3.0, 12.0)  # metres short of whatever is in its way, at which it means to stand; each drive draws one
SLOWING = 3.0  # m/s²
SIGHT = 60.0  # metres


def is_passed(episode: Episode, obstacle: Obstacle) -> bool:
    """Whether it stands in the car's lane, with another lane to get round it by."""
    lanes = lanes_of(episode.scenario, episode.route)
    return obstacle.stands and obstacle.may_obstruct and bool(lanes.left or lanes.right)


class Expert:
    """Pure pursuit of the lane. It passes a parked car by changing lane, and stays in the new lane.

    It keeps behind anything else in its lane.
    """

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._rng = random_stream(episode.seed, "expert")
        self._wander = 0.0
        self._swerve = 0.0
        self._lanes = lanes_of(episode.scenario, episode.route)
        placed = episode.obstacles[: len(episode.scenario.obstacles)]  # the traffic parks beside the road
        parked = (obstacle for obstacle in placed if obstacle.stands)
        self._ahead = sorted(parked, key=lambda obstacle: obstacle.along)
        self._from = 0  # a lane, counted to the right of the route's
        self._to = 0
        self._late_pull_out = self._rng.uniform(LATEST, PULL_OUT + 2 * REACH)
        self._headway = self._rng.uniform(*HEADWAY)
        self._heeded = [
            number
            for number, obstacle in enumerate(episode.obstacles)
            if obstacle.may_obstruct and not is_passed(episode, obstacle)
        ]

    def lane(self, along: float) -> float:
        """The offset from the route at which the expert wants to be."""
        into_pass = along - self._ahead[0].along + PULL_OUT if self._ahead else 0
        share = min(max(into_pass / (PULL_OUT - CLEAR), 0), 1)
        return self._lanes.width * (self._from + (self._to - self._from) * share * share * (3 - 2 * share))

    def _choose_lane(self, state: State) -> None:
        while self._ahead and state.along > self._ahead[0].along - CLEAR:
            self._ahead = self._ahead[1:]
            self._from = self._to
        if not self._ahead:
            return
        lanes = self._lanes
        blocked = self._ahead[0].offset
        free = [side for side in (self._from - 1, self._from + 1) if -lanes.left <= side <= lanes.right]
        if free and abs(blocked / lanes.width - self._from) < 0.6:
            # Pass on the left, unless well on the way to the right. An even choice would split the posterior.
            _, heading_for = self._episode.route.locate(*state.pose.moved(LOOKAHEAD)[:2], state.along + LOOKAHEAD)
            self._to = free[-1] if heading_for > blocked + COMMITTED else free[0]

    def steering(self, state: State) -> float:
        """Call this for each state in turn."""
        self._choose_lane(state)
        return self._pursue(state, self.lane(state.along + REACH))

    def speed(self, state: State) -> float:
        """The highest from which it can stop gently behind whatever is in its lane."""
        room = inf
        for number in self._heeded:
            x, y, _ = state.obstacles[number]
            length, width, _ = state.actors[number].size
            ahead, right = state.pose.relative(x, y)
            if ahead > 0 and (apart := hypot(ahead, right)) < SIGHT:
                _, offset = self._episode.route.locate(x, y, state.along + apart)
                if abs(offset - self.lane(state.along)) < (CAR_WIDTH + width) / 2 + 0.5:
                    room = min(room, apart - (CAR_LENGTH + length) / 2 - self._headway)
        return min(sqrt(2 * SLOWING * max(room, 0)), self._episode.speed)

    def _pursue(self, state: State, offset: float) -> float:
        target = self._episode.route.pose(state.along + REACH, offset)
        ahead, right = state.pose.moved(-WHEELBASE / 2).relative(target.x, target.y)
        return degrees(atan(2 * WHEELBASE * right / (ahead**2 + right**2)))

    def disturbance(self, state: State) -> float:
        """Degrees to add at the wheels, but not to the label, so that the data shows how to recover."""
        keep = exp(-TICK / WANDER_SECONDS)
        self._wander = keep * self._wander + WANDER * sqrt(1 - keep**2) * self._rng.standard_normal()
        if self._rng.random() < TICK / (SWERVE_SECONDS if self._swerve else CALM_SECONDS):
            self._swerve = 0.0 if self._swerve else self._rng.uniform(-SWERVE, SWERVE)
        to_parked_car = self._ahead[0].along - state.along if self._ahead else inf
        if self._late_pull_out < to_parked_car < PULL_OUT + REACH:  # keep to the old lane for now
            return self._pursue(state, self._from * self._lanes.width) - self.steering(state)
        if abs(state.offset - self.lane(state.along)) > FURTHEST_ASTRAY or state.gap < LEAST_GAP:
            self._swerve = 0.0
            return 0.0
        return self._wander + self._swerve

"""An episode under way, the same on every simulator: delay, moving obstacles, impairments and the safe set."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from math import inf

from ..camera import Pixels
from ..clock import RATE, TICK
from .episode import Episode
from .geometry import Footprint, Pose, least_gap
from .lens import Lens
from .obstacle import Obstacle
from .simulator import CAR_LENGTH, CAR_WIDTH, Command, Control, Reading
from .story.director import Director

STANDSTILL = 0.05  # m/s
PATIENCE = 3 * RATE  # ticks for which a car stands before something that never moves again, until its episode ends
BLOCKING = 15.0  # metres from its centre to that thing's, at most
LONGEST_LAG = RATE  # ticks that `steering_lag` adds at severity 1


class Outcome(StrEnum):
    COMPLETED = "completed"
    STOPPED = "stopped"
    COLLISION = "collision"
    LEFT_SAFE_SET = "left_safe_set"
    TIMEOUT = "timeout"

    @property
    def safe(self) -> bool:
        return self not in (Outcome.COLLISION, Outcome.LEFT_SAFE_SET)


@dataclass(frozen=True)
class State:
    """The truth about a car, for the log and the expert. The controller and the monitor never get it."""

    pose: Pose
    speed: float
    along: float  # metres from the route's start
    offset: float  # metres to the right of the route
    gap: float  # metres to the nearest obstacle; infinite without one
    severity: float  # of the impairment now
    obstacles: tuple[Pose, ...]
    actors: tuple[Obstacle, ...] = ()  # what stands at each of those poses
    drawn: Mapping[str, float | str] = field(default_factory=dict)  # the episode's, from the scenario's ranges


class EpisodeRunner:
    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.weather = episode.weather  # a person may change it on the way
        self.step = 0
        self._along = episode.along
        self._standing_since = 0  # a step
        self._lens = Lens(episode)
        self._pending = deque([Control(0.0, episode.speed)] * round(episode.scenario.delay * RATE))
        self._steered = deque([0.0] * LONGEST_LAG, LONGEST_LAG + 1)  # newest first
        self._moving_for = [0.0] * len(episode.obstacles)
        self._obstacles = tuple(obstacle.pose(episode.route) for obstacle in episode.obstacles)
        story = episode.scenario.story
        actors = [obstacle.size[:2] for obstacle in episode.obstacles if obstacle.entrance]
        self._director = story and Director(story, episode.route, (CAR_LENGTH, CAR_WIDTH), actors)

    def observe(self, reading: Reading) -> tuple[Pixels | None, State]:
        self._along, offset = self.episode.route.locate(reading.pose.x, reading.pose.y, self._along)
        if self._director:
            self._director.watch(reading.pose, reading.speed, self._along)
        severity = self._severity()
        nearest = 0.0 if reading.collided else self._nearest_obstacle(reading)
        things = self._obstacles, self.episode.obstacles
        state = State(reading.pose, reading.speed, self._along, offset, nearest, severity, *things, self.episode.drawn)
        return None if reading.image is None else self._lens(reading.image, severity), state

    def outcome(self, state: State, abandoned: bool) -> Outcome | None:
        """How the episode ends at this state, if it does. `abandoned`: braking, with nobody to take over."""
        if state.gap <= 0:
            return Outcome.COLLISION
        if not abs(state.offset) <= self.episode.scenario.safe_set.half_width:
            return Outcome.LEFT_SAFE_SET
        if state.along >= self.episode.route.length or (self._director and self._director.has_ended):
            return Outcome.COMPLETED
        if state.speed >= STANDSTILL:
            self._standing_since = self.step
        elif abandoned or (self.step - self._standing_since >= PATIENCE and self._is_blocked(state)):
            return Outcome.STOPPED
        return Outcome.TIMEOUT if self.step * TICK >= self.episode.horizon else None

    def command(self, control: Control) -> Command:
        """Move on a tick."""
        self.step += 1
        episode = self.episode
        self._pending.append(self._lagged(control) if episode.impairment_kind == "steering_lag" else control)
        now = self.step * TICK
        for index, obstacle in enumerate(episode.obstacles):
            if self._moving_for[index] or obstacle.place(episode.route, now) - self._along <= obstacle.trigger:
                self._moving_for[index] += TICK
        moving = zip(episode.obstacles, self._moving_for, strict=True)
        self._obstacles = tuple(obstacle.pose(episode.route, seconds, now) for obstacle, seconds in moving)
        if self._director:
            poses = self._director.advance()
            self._obstacles = (*self._obstacles[: len(self._obstacles) - len(poses)], *poses)
            self.weather = self._director.weather or self.weather
        weather = self.weather
        fog_density = 100 * self._severity() if episode.impairment_kind == "fog" else -inf
        if fog_density > weather.fog_density:
            weather = replace(weather, fog_density=fog_density, fog_distance=0.0)
        return Command(self._pending.popleft(), self._obstacles, weather)

    def _is_blocked(self, state: State) -> bool:
        """Whether something has come to rest for good in the lane just ahead."""
        if self._director and not self._director.has_settled:
            return False
        now = self.step * TICK
        for obstacle, pose, seconds in zip(self.episode.obstacles, self._obstacles, self._moving_for, strict=True):
            ahead, _ = state.pose.relative(pose.x, pose.y)
            if 0 < ahead < BLOCKING and obstacle.may_obstruct and obstacle.has_settled(seconds, now):
                return True
        return False

    def _lagged(self, control: Control) -> Control:
        """The brakes answer as promptly as ever."""
        self._steered.appendleft(control.steering)
        return control._replace(steering=self._steered[round(self._severity() * LONGEST_LAG)])

    def _nearest_obstacle(self, reading: Reading) -> float:
        car = Footprint(reading.pose, CAR_LENGTH, CAR_WIDTH)
        sizes = reading.sizes or [obstacle.size[:2] for obstacle in self.episode.obstacles]
        return least_gap(car, [Footprint(pose, *size) for pose, size in zip(self._obstacles, sizes, strict=True)])

    def _severity(self) -> float:
        impairment = self.episode.scenario.impairment
        share = (self.step * TICK - self.episode.onset) / impairment.ramp if impairment else 0.0
        return self.episode.severity * min(max(share, 0.0), 1.0)

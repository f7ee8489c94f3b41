"""The one loop behind drive, collect, replay and sweep: observe, decide, tell the listeners, act."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import isnan, nan
from time import perf_counter
from typing import Literal, Protocol

from ...camera import Pixels
from ...scenarios.runner import Outcome, State
from ...scenarios.simulator import Control
from ..judgement import Judgement


@dataclass(frozen=True)
class EpisodeKey:
    """An episode's place in a run."""

    episode: int
    cell: int  # the conditions that it was driven under
    seed: int


@dataclass(frozen=True)
class Observation:
    image: Pixels | None
    cruise: float = nan  # the speed to hold, m/s
    state: State | None = None  # a recording has none
    weather: str = ""
    reference: float = nan  # a recording's steering in degrees
    recorded: float = nan  # the same as its file has it
    speed: float = nan  # a recording's speedometer, m/s

    @property
    def speedometer(self) -> float:
        """m/s, or NaN where it is not known."""
        return self.state.speed if self.state else self.speed

    @property
    def posed(self) -> bool:
        """Whether the car's place is known. It is not in a recording, nor in the log of its replay."""
        return self.state is not None and not isnan(self.state.pose.x)


@dataclass(frozen=True)
class Decision:
    control: Control
    driver: Literal["network", "expert", "person"]
    judgement: Judgement | None = None
    reference: float = nan  # the right steering in degrees, where the driver knows it
    abandoned: bool = False  # braking, with nobody to take over


@dataclass(frozen=True)
class Step:
    key: EpisodeKey
    index: int
    observation: Observation
    decision: Decision
    latency_ms: float  # camera image in to control out; in a batch, this car's share
    outcome: Outcome | None  # set on an episode's last step


class Environment(Protocol):
    """Episodes under way, simulated or recorded. Cars are numbered in the order of the tickets."""

    keys: Sequence[EpisodeKey]

    def observe(self, car: int) -> Observation: ...

    def outcome(self, car: int, observation: Observation, abandoned: bool) -> Outcome | None: ...

    def act(self, controls: Mapping[int, Control]) -> None: ...


Driver = Callable[[Mapping[int, Observation]], Mapping[int, Decision]]
Listener = Callable[[Step], None]


def run_agent(world: Environment, driver: Driver, listeners: Sequence[Listener] = ()) -> list[Outcome]:
    """Drive every car to its end."""
    outcomes: dict[int, Outcome] = {}
    cars, index = list(range(len(world.keys))), 0
    while cars:
        observations = {car: world.observe(car) for car in cars}
        began = perf_counter()
        decisions = driver(observations)
        latency = (perf_counter() - began) * 1000 / len(cars)
        for car in cars:
            if outcome := world.outcome(car, observations[car], decisions[car].abandoned):
                outcomes[car] = outcome
            step = Step(world.keys[car], index, observations[car], decisions[car], latency, outcome)
            for listener in listeners:
                listener(step)
        cars, index = [car for car in cars if car not in outcomes], index + 1
        if cars:
            world.act({car: decisions[car].control for car in cars})
    return [outcomes[car] for car in range(len(world.keys))]

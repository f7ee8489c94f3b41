"""One step of one episode: what was observed and what was decided. The loop makes these, and the log keeps them."""

from dataclasses import dataclass
from math import isnan, nan
from typing import Literal

from ..camera import Pixels
from ..scenarios.runner import Outcome, State
from ..scenarios.simulator import Control
from .judgement import Judgement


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
    reference_offset: float = nan  # as a run has it
    steered: float = nan  # degrees: the last step's steering, where it was not the monitor's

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
    reference_offset: float = nan  # metres to the right of where the driver means to be, where it knows that


@dataclass(frozen=True)
class Step:
    key: EpisodeKey
    index: int
    observation: Observation
    decision: Decision
    latency_ms: float  # camera image in to control out; in a batch, this car's share
    outcome: Outcome | None  # set on an episode's last step

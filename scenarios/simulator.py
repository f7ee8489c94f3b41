"""What a simulator must do. Everything else about an episode is shared: see `runner`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..camera import Camera, Pixels
from ..settings import Settings
from .episode import Episode
from .geometry import Pose
from .route import Route
from .scenario import RouteSpec, Scenario
from .weather import Weather

WHEELBASE = 2.9  # metres, like the next two
CAR_LENGTH = 4.7
CAR_WIDTH = 1.85


class Capabilities(NamedTuple):
    """All that other code may ask about a kind of simulator."""

    remote: bool = False  # a server at a host and a port, which takes one driver at a time and may fail
    slow: bool = False  # about real time, so an interrupted job should keep its drives
    batch_size: int = 1  # the most episodes that it drives at once
    repeatable: bool = False  # the same episode and controls give the same images and poses
    copyable: bool = False  # a copy of it drives alike in another process
    towns: bool = False  # it has CARLA's towns, and no other roads

    def route_of(self, scenario: Scenario) -> RouteSpec:
        """Which of a scenario's routes it drives."""
        return scenario.in_town if self.towns else scenario.route


class SimulatorInfo(Settings):
    """What runs and models record of their origin."""

    name: str
    version: str
    vehicle: str
    camera: Camera


class Control(NamedTuple):
    steering: float
    """Road-wheel angle in degrees on a 2.9 m wheelbase, positive to the right: the path's curvature is
    tan(steering) / 2.9 on every simulator, whatever its car."""
    speed: float
    """Target speed in m/s. 0 brakes hard and holds the car."""


@dataclass(frozen=True)
class Command:
    """How one car's world is to be during the next tick."""

    control: Control
    obstacles: Sequence[Pose]
    weather: Weather


@dataclass(frozen=True)
class Reading:
    image: Pixels | None  # None when the camera gave nothing for this tick
    pose: Pose  # of the car's centre
    speed: float  # m/s
    collided: bool = False  # with anything that the simulator knows of and the scenario does not
    sizes: tuple[tuple[float, float], ...] = ()  # each obstacle's length and width, if not as the episode has them


class Batch(Protocol):
    """Episodes under way. Cars are numbered in the order of their episodes."""

    def read(self, car: int, looking: bool = True) -> Reading:
        """The car at the current tick. Called once a tick. Without `looking`, the image may be left out."""
        ...

    def picture(self, car: int, width: int) -> Pixels:
        """For a person: the camera's view at this tick, up to so many pixels wide. It changes no later reading."""
        ...

    def step(self, commands: Mapping[int, Command]) -> None:
        """Advance one tick. A car without a command has finished, and is not read again."""
        ...


class Simulator(Protocol):
    """A failure of the simulator itself raises `SimulatorError`: see `failures`."""

    info: SimulatorInfo  # its images are those of `info.camera`
    capabilities: Capabilities  # an attribute of the class, so that it can be read before one is opened

    def plan(self, scenario: Scenario) -> Route:
        """The scenario's route on this simulator's roads."""
        ...

    def practice(self, seed: int) -> Scenario:
        """A scenario for training or calibration, on a road that no built-in scenario uses."""
        ...

    def start(self, episodes: Sequence[Episode]) -> AbstractContextManager[Batch]:
        """Place the cars, rolling at their speed, and the obstacles. Leaving the context removes them."""
        ...

    def close(self) -> None: ...

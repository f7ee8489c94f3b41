"""What a simulator must do. Everything else about an episode is shared: see `runner`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..camera import Camera, Pixels
from ..settings import Settings, choose
from .episode import Episode
from .failures import Blocked as Blocked
from .failures import SimulatorGone as SimulatorGone
from .geometry import Pose
from .route import Route
from .scenario import Scenario
from .weather import Weather

SIMULATORS = ("embedded", "carla")
WHEELBASE = 2.9
CAR_LENGTH, CAR_WIDTH = 4.7, 1.85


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

    def read(self, car: int) -> Reading:
        """The car at the current tick. Called once a tick."""
        ...

    def step(self, commands: Mapping[int, Command]) -> None:
        """Advance one tick. A car without a command has finished, and is not read again."""
        ...


class Simulator(Protocol):
    """A failure of the simulator itself raises `SimulatorError`."""

    info: SimulatorInfo
    capacity: int  # the most episodes in one batch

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


@contextmanager
def open_simulator(name: str = "embedded", host: str = "127.0.0.1", port: int = 2000) -> Iterator[Simulator]:
    if choose(name, SIMULATORS, "simulator") == "carla":
        from .carla.simulator import CarlaSimulator

        simulator: Simulator = CarlaSimulator(host, port)
    else:
        from .embedded.simulator import EmbeddedSimulator

        simulator = EmbeddedSimulator()
    with closing(simulator):
        yield simulator

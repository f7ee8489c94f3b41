"""What passes between the simulator and the process that holds CARLA's client. All of it can be pickled."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from ..episode import Obstacle
from ..geometry import Pose
from ..simulator import Camera
from ..weather import Weather

LOAD_PATIENCE = 24  # timeouts for loading a town
START_PATIENCE = 4  # timeouts for each call before an episode runs: a new camera's first frames compile shaders
UNREACHABLE = 3  # the exit status of a client that could not hand the world back


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    timeout: float  # seconds for a tick or an image

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Spot(NamedTuple):
    """A pose on the road's surface."""

    pose: Pose
    height: float
    pitch: float  # radians


@dataclass(frozen=True)
class Found:
    """The world as it is to be handed back."""

    settings: dict[str, Any]
    weather: dict[str, float]


@dataclass(frozen=True)
class Greeting:
    version: str
    vehicle: str
    towns: tuple[str, ...]
    found: Found


@dataclass(frozen=True)
class Stage:
    """An episode's first tick."""

    start: Spot
    speed: float
    weather: Weather
    camera: Camera
    obstacles: tuple[tuple[Obstacle, Spot], ...]
    seed: int

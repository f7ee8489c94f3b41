"""What passes between the simulator and the process that holds CARLA's client. All of it can be pickled."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..geometry import Pose

LOAD_PATIENCE = 24  # timeouts for loading a town
START_PATIENCE = 4  # timeouts for each call before an episode runs: a new camera's first frames compile shaders
UNREACHABLE = 3  # the exit status of a client that could not hand the world back
NO_CLIENT = 4  # the exit status of an interpreter that could not import `carla`


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    timeout: float  # seconds for a tick or an image
    tick: float  # simulated seconds

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class SurfacePose(NamedTuple):
    """A pose on the road's surface."""

    pose: Pose
    height: float
    pitch: float  # radians


@dataclass(frozen=True)
class WorldSnapshot:
    """The world as it is to be handed back."""

    settings: dict[str, Any]
    weather: dict[str, float]


@dataclass(frozen=True)
class ServerInfo:
    version: str
    vehicle: str
    towns: tuple[str, ...]
    snapshot: WorldSnapshot


@dataclass(frozen=True)
class WeatherChoice:
    preset: str
    changes: dict[str, float]  # where the weather departs from the preset, as in thickening fog


@dataclass(frozen=True)
class CameraMount:
    """As `camera.Camera`, at the size that the server renders."""

    width: int
    height: int
    fov: float
    ahead: float
    above: float
    pitch: float


@dataclass(frozen=True)
class ObstacleRequest:
    kind: str
    size: tuple[float, float]  # length and width, as the scenario has them
    colour: tuple[float, float, float]
    where: SurfacePose


@dataclass(frozen=True)
class SpawnRequest:
    """An episode's first tick."""

    start: SurfacePose
    speed: float
    weather: WeatherChoice
    camera: CameraMount
    obstacles: tuple[ObstacleRequest, ...]
    seed: int


@dataclass(frozen=True)
class Spawned:
    physics: SimpleNamespace  # the fields of the car's `carla.VehiclePhysicsControl`
    sizes: tuple[tuple[float, float], ...]  # each obstacle's length and width, as the server has them


class Pedals(NamedTuple):
    """The first arguments of `carla.VehicleControl`."""

    throttle: float
    steer: float
    brake: float
    hand_brake: bool


@dataclass(frozen=True)
class Tick:
    pixels: bytes  # blue, green, red and alpha
    rows: int
    pose: Pose
    speed: float
    collided: bool

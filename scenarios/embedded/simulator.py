"""The embedded simulator, behind the `Simulator` interface."""

import zlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache

import numpy as np

from ...camera import DEFAULT_CAMERA, Camera, Pixels
from ...errors import SteerwatchError
from ..episode import Episode
from ..geometry import Pose
from ..obstacle import Obstacle
from ..route import Route
from ..scenario import RouteSpec, Scenario
from ..simulator import Capabilities, Command, Reading, SimulatorInfo
from .camera import Renderer, StaticScene
from .practice import practice_scenario
from .roads import roads_about
from .shapes import Faces, place
from .vehicle import Vehicle

VERSION = "1"  # raise it when images or dynamics change: thresholds calibrated on one do not hold on another
MAX_PICTURE = 1024  # pixels wide; a wider one takes too much of a tick


def _without_cusps(route: Route) -> Route:
    steps = np.diff(route.points, axis=0)
    cusps = np.flatnonzero((steps[:-1] * steps[1:]).sum(axis=1) <= 0)
    if cusps.size:
        x, y = route.points[cusps[0] + 1]
        raise SteerwatchError(
            f"The route turns back on the spot near ({x:.0f}, {y:.0f}). Check the order and the yaws of its points, "
            "or add some that lead round a bend."
        )
    return route


@lru_cache(32)
def _route(spec: RouteSpec) -> Route:
    if spec.opendrive is None:
        return _without_cusps(Route.through(spec.points))
    from ..maps.planner import plan_route  # only maps need SciPy's graphs, which are slow to import
    from .opendrive import read_town

    return plan_route(read_town(spec.opendrive), spec)


@lru_cache(8)
def _scene(spec: RouteSpec) -> StaticScene:
    if spec.opendrive is None:
        roads = roads_about(_route(spec), spec)
    else:
        from .opendrive import read_town, town_roads

        roads = town_roads(read_town(spec.opendrive), _route(spec))
    return StaticScene.build(roads, zlib.crc32(repr(spec.points).encode()))


@lru_cache(1024)
def _faces(obstacle: Obstacle, pose: Pose) -> Faces:
    return place(obstacle.kind, np.array([pose]), np.array([obstacle.size]), np.array([obstacle.colour]))


class _Car:
    def __init__(self, episode: Episode, camera: Camera) -> None:
        self.episode = episode
        self.vehicle = Vehicle(episode.start, episode.speed)
        self.renderer = Renderer(_scene(episode.scenario.route), camera, episode.seed)
        self.pictures: Renderer | None = None
        self.weather = episode.weather
        self.obstacles: Sequence[Pose] = [obstacle.pose(episode.route) for obstacle in episode.obstacles]


class EmbeddedBatch:
    def __init__(self, episodes: Sequence[Episode], camera: Camera) -> None:
        self._camera = camera
        self._cars = [_Car(episode, camera) for episode in episodes]

    def read(self, car: int, looking: bool = True) -> Reading:
        own = self._cars[car]
        obstacles = list(map(_faces, own.episode.obstacles, own.obstacles))
        image = own.renderer.render(own.vehicle.pose, own.weather, obstacles) if looking else None
        return Reading(image, own.vehicle.pose, own.vehicle.speed)

    def picture(self, car: int, width: int) -> Pixels:
        own = self._cars[car]
        width = min(width, MAX_PICTURE)
        size = {"width": width, "height": max(width * self._camera.height // self._camera.width, 1)}
        camera = self._camera.model_copy(update=size)
        if own.pictures is None or own.pictures.camera != camera:
            own.pictures = Renderer(_scene(own.episode.scenario.route), camera, own.episode.seed)
        return own.pictures.render(
            own.vehicle.pose, own.weather, list(map(_faces, own.episode.obstacles, own.obstacles))
        )

    def step(self, commands: Mapping[int, Command]) -> None:
        for car, command in commands.items():
            own = self._cars[car]
            own.weather = command.weather
            own.obstacles = command.obstacles
            own.vehicle.advance(command.control, command.weather.precipitation_deposits / 100)


class EmbeddedSimulator:
    capabilities = Capabilities(batch_size=8, repeatable=True, copyable=True)

    def __init__(self, camera: Camera = DEFAULT_CAMERA) -> None:
        self.info = SimulatorInfo(name="embedded", version=VERSION, vehicle="bicycle", camera=camera)

    def plan(self, scenario: Scenario) -> Route:
        return _route(scenario.route)

    def practice(self, seed: int) -> Scenario:
        return practice_scenario(seed)

    def start(self, episodes: Sequence[Episode]) -> AbstractContextManager[EmbeddedBatch]:
        return nullcontext(EmbeddedBatch(episodes, self.info.camera))

    def close(self) -> None:
        """There is nothing to release."""

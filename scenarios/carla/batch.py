"""One episode on a CARLA server: from our controls to its pedals, and from its pixels to our images."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from math import cos
from typing import Any

import cv2
import numpy as np

from ...camera import Camera, Pixels
from ..episode import Episode
from ..maps.planner import TownRoute
from ..simulator import Command, Control, Reading
from ..weather import WEATHERS, Weather
from .controls import CRUISING_THROTTLE, Cruise, Steering, gear_for
from .messages import (
    START_PATIENCE,
    CameraMount,
    ObstacleRequest,
    Pedals,
    Spawned,
    SpawnRequest,
    SurfacePose,
    Tick,
    WeatherChoice,
)

OVERSAMPLING = 2  # at 128 pixels across, Unreal drops thin lines and uses its coarsest textures
CREEPING = 0.5  # m/s


class CarlaBatch:
    def __init__(self, call: Callable[..., Any], episode: Episode, route: TownRoute, camera: Camera) -> None:
        self._call = call
        self._route = route
        self._camera = camera
        self._poses = [obstacle.pose(episode.route) for obstacle in episode.obstacles]
        self._along = [obstacle.along for obstacle in episode.obstacles]
        spawned: Spawned = call(3 * START_PATIENCE, "spawn", self._spawn_request(episode))
        self._sizes = spawned.sizes
        self._steering = Steering.of(spawned.physics)
        self._cruise = Cruise()
        gear = gear_for(spawned.physics, episode.speed)
        self._tick: Tick = call(3 * START_PATIENCE, "run_up", gear, CRUISING_THROTTLE)

    def read(self, car: int, looking: bool = True) -> Reading:
        tick = self._tick
        return Reading(self._image(self._camera.width), tick.pose, tick.speed, tick.collided, self._sizes)

    def picture(self, car: int, width: int) -> Pixels:
        return self._image(min(width, OVERSAMPLING * self._camera.width))

    def _image(self, width: int) -> Pixels:
        pixels = np.frombuffer(self._tick.pixels, np.uint8).reshape(self._tick.rows, -1, 4)
        height = max(width * self._camera.height // self._camera.width, 1)
        resized = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.cvtColor(resized, cv2.COLOR_BGRA2RGB), np.uint8)

    def step(self, commands: Mapping[int, Command]) -> None:
        command = commands[0]
        moved = [index for index, pose in enumerate(command.obstacles) if pose != self._poses[index]]
        self._poses = list(command.obstacles)
        poses = {index: self._on_surface(index) for index in moved}
        self._tick = self._call(3, "step", self._pedals(command.control), poses, _choice(command.weather))

    def _spawn_request(self, episode: Episode) -> SpawnRequest:
        camera = self._camera
        rendered = {"width": OVERSAMPLING * camera.width, "height": OVERSAMPLING * camera.height}
        obstacles = tuple(
            ObstacleRequest(obstacle.kind, obstacle.size[:2], obstacle.colour, self._on_surface(index))
            for index, obstacle in enumerate(episode.obstacles)
        )
        start = SurfacePose(episode.start, *self._route.ground(episode.along))
        mount = CameraMount(**camera.model_dump() | rendered)
        return SpawnRequest(start, episode.speed, _choice(episode.weather), mount, obstacles, episode.seed)

    def _pedals(self, control: Control) -> Pedals:
        speed = self._tick.speed
        throttle, brake = self._cruise.pedals(control.speed, speed)
        held = control.speed <= 0 and speed < CREEPING  # on a slope the foot brake lets the car creep
        return Pedals(throttle, self._steering.steer(control.steering, speed), brake, held)

    def _on_surface(self, obstacle: int) -> SurfacePose:
        pose = self._poses[obstacle]
        self._along[obstacle], _ = self._route.locate(pose.x, pose.y, self._along[obstacle])
        height, pitch = self._route.ground(self._along[obstacle])
        return SurfacePose(pose, height, pitch * cos(pose.yaw - self._route.pose(self._along[obstacle]).yaw))


def _choice(weather: Weather) -> WeatherChoice:
    return WeatherChoice(weather.name, dict(asdict(weather).items() - asdict(WEATHERS[weather.name]).items()))

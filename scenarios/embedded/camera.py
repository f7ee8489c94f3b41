"""The embedded simulator's colour camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import cos, radians, sin

import cv2
import numpy as np
from numpy.typing import NDArray

from ...camera import Camera, Pixels
from ...seeding import random_stream
from ..geometry import Pose
from ..weather import Weather
from .backdrop import draw_ground, draw_rain, draw_sky
from .ground import Ground, paint_ground, tiling_noise
from .light import light_of
from .raster import VIEW, cast_shadows, draw_faces
from .roads import Road
from .scenery import kerbs, scenery
from .shapes import Faces

BEARINGS = 768
SOFTNESS = np.array([0.14, 0.72, 0.14], np.float32)  # of the lens, across three pixels


@dataclass(frozen=True)
class StaticScene:
    """What all episodes on one route share."""

    roads: list[Road]
    ground: Ground
    kerbs: Faces

    @classmethod
    def build(cls, roads: list[Road], seed: int) -> "StaticScene":
        return cls(roads, paint_ground(roads, random_stream(seed, "scenery")), kerbs(roads))


@cache
def _clouds() -> NDArray[np.float32]:
    return tiling_noise(np.random.default_rng(0), (256, BEARINGS), 1.6)


class Renderer:
    """One episode's view of a scene, with its own scenery, skyline and rain."""

    def __init__(self, scene: StaticScene, camera: Camera, seed: int) -> None:
        rng = random_stream(seed, "scenery")
        self._ground = scene.ground
        self.camera = camera
        self._faces = np.concatenate([scene.kerbs, scenery(scene.roads, rng)])
        self._hills = (rng.uniform(0.01, 0.05) + 0.015 * tiling_noise(rng, (1, BEARINGS), 1.5)[0]).astype(np.float32)
        self._rng = random_stream(seed, "camera")

    def render(self, car: Pose, weather: Weather, obstacles: Sequence[Faces] = ()) -> Pixels:
        camera = self.camera
        light = light_of(weather)
        x, y, yaw = car.moved(camera.ahead)
        pitch = radians(camera.pitch)
        focal = camera.focal_length
        view = np.array([(x, y, camera.above, cos(yaw), sin(yaw), cos(pitch), sin(pitch), yaw, focal)], VIEW)[0]
        shape = camera.shape
        canvas = np.zeros((3, *shape), np.float32)
        sunlit = np.ones(shape, np.float32)
        things = (*obstacles, self._faces)

        def draw_things(mirror: float) -> None:
            nearness = np.zeros(shape, np.float32)
            for faces in things:
                draw_faces(canvas, nearness, faces, view, light, mirror)

        draw_sky(canvas, _clouds(), self._hills, view, light)
        if weather.precipitation_deposits:
            draw_things(-1.0)
        if weather.sun_altitude_angle > 0:
            for faces in things:
                cast_shadows(sunlit, faces, view, light)
        draw_ground(canvas, sunlit, *self._ground, view, light)
        draw_things(1.0)
        if weather.precipitation:
            draw_rain(canvas, self._rng.random((int(1.5 * weather.precipitation), 4)), light)
        planes = cv2.convertScaleAbs(canvas.reshape(-1, camera.width), alpha=255).reshape(3, *shape)
        return np.asarray(cv2.sepFilter2D(cv2.merge(list(planes)), -1, SOFTNESS, SOFTNESS), np.uint8)

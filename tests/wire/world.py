"""What the test server simulates: actors, the embedded simulator's car and camera, and CARLA's known quirks."""

from dataclasses import dataclass, field
from functools import cache
from math import atan, copysign, degrees, radians, tan

import numpy as np
from steerwatch.scenarios.carla.town import Town
from steerwatch.scenarios.embedded.camera import Renderer, World
from steerwatch.scenarios.embedded.opendrive import town_roads
from steerwatch.scenarios.embedded.shapes import place
from steerwatch.scenarios.embedded.vehicle import Vehicle
from steerwatch.scenarios.geometry import Footprint, Pose, gap
from steerwatch.scenarios.scenario import KINDS
from steerwatch.scenarios.simulator import TICK, WHEELBASE, Camera, Control
from steerwatch.scenarios.weather import Weather, weather_named

BLUEPRINTS = {
    "vehicle.lincoln.mkz_2020": "car",
    "vehicle.lincoln.mkz_2017": "car",
    "vehicle.tesla.model3": "car",
    "vehicle.mercedes.sprinter": "van",
    "vehicle.diamondback.century": "cyclist",
    "walker.pedestrian.0001": "pedestrian",
    "static.prop.box01": "box",
    "static.prop.barrel": "barrel",
    "static.prop.streetbarrier": "barrier",
    "static.prop.bin": "bin",
    "static.prop.trafficcone01": "cone",
    "static.prop.haybale": "boulder",
    "sensor.camera.rgb": None,
    "sensor.other.collision": None,
}
# Not quite the embedded car, so that an adapter which ignores the physics control steers wrongly.
LOCK, AXLES, TRACK = 70.0, 2.86, 1.6
STEERING_CURVE = [[0.0, 1.0], [20.0, 0.9], [60.0, 0.8], [120.0, 0.7]]
THRUST, ROLLING, DRAG, BRAKES = 4.0, 0.6, 0.12, 7.5
NEUTRAL_TICKS = 40  # for which a new car ignores its throttle, unless it is put in gear


@dataclass
class Actor:
    id: int
    description: list
    pose: Pose  # for a sensor, on its parent
    z: float
    pitch: float = 0.0
    parent: int = 0
    ground: float = 0.0
    speed: float = 0.0
    wheels: float = 0.0
    control: list = field(default_factory=lambda: [0.0, 0.0, 0.0, False, False, False, 0])
    physics: bool = True
    neutral: int = NEUTRAL_TICKS
    lights: int = 0

    def __post_init__(self):
        self.type = self.description[1]
        self.attributes = {name: value for name, _, value in self.description[2]}
        self.kind = BLUEPRINTS[self.type]
        self.size = KINDS[self.kind] if self.kind else (0.0, 0.0, 0.0)

    def touches(self, other):
        if other is self or not (self.kind and other.kind) or np.hypot(*self.pose.relative(*other.pose[:2])) > 8:
            return False
        return gap(Footprint(self.pose, *self.size[:2]), Footprint(other.pose, *other.size[:2])) <= 0

    def advance(self, wetness, faults):
        throttle, steer, brake, hand_brake, _, manual, gear = self.control
        self.z = self.ground
        self.neutral = 0 if manual and gear else max(self.neutral - 1, 0)
        inner = abs(steer) * LOCK * np.interp(self.speed * 3.6, *zip(*STEERING_CURVE, strict=True))
        radius = AXLES / max(tan(radians(inner * faults.steering_gain)), 1e-9) + TRACK / 2
        brake = max(brake, hand_brake) * faults.brake_gain
        push = (
            THRUST * faults.thrust_gain * throttle * (not self.neutral) - ROLLING - DRAG * self.speed - BRAKES * brake
        )
        car = Vehicle(self.pose, self.speed, self.wheels)
        target = 0.0 if brake >= 1 else max(self.speed + push * TICK, 0.0)
        car.advance(Control(copysign(degrees(atan(WHEELBASE / radius)), steer), target), wetness)
        self.pose, self.speed, self.wheels = car.pose, car.speed, car.steering


class Scenery(Renderer):
    """A town's fixed scenery, of which only what is near is drawn."""

    def __init__(self, name, opendrive):
        self.town = Town(name, opendrive)
        super().__init__(World.build(town_roads(self.town), 0), Camera(), 0)
        self._all, self._centre = self._faces, None

    def warm_up(self):
        """Compile the renderer now, not while a client waits for its first image."""
        self.render(Pose(0.0, 0.0, 0.0), weather_named("HardRainNoon"))

    def ground(self, x, y, z):
        """The height of the road under a point, or None if the point is inside the road."""
        heights = self.town.height[self.town.tree.query_ball_point((x, y), 3.0)]
        below = heights[heights < z - 0.05] if len(heights) else np.zeros(int(z > 0.05))
        return float(below.max()) if len(below) else None

    def photograph(self, camera, car, others, weather):
        if self._centre is None or np.hypot(*self._centre.relative(*car.pose[:2])) > 25:
            self._centre = car.pose
            self._faces = self._all[np.hypot(*(self._all[:, 0, :2] - car.pose[:2]).T) < 140]
        width, height, fov = (float(camera.attributes[key]) for key in ("image_size_x", "image_size_y", "fov"))
        self._camera = _camera(int(width), int(height), fov, camera.pose.x, camera.z, camera.pitch)
        cloud, rain, puddles, _, _, sun, fog, fog_distance, *_, dust = weather
        sky = Weather("", max(cloud, 0), max(rain, 0), max(puddles, 0), sun, max(fog, 0), fog_distance, dust)
        return self.render(car.pose, sky, [_faces(other) for other in others])


@cache
def _camera(width, height, fov, ahead, above, pitch):
    return Camera(width=width, height=height, fov=fov, ahead=ahead, above=above, pitch=pitch)


def _faces(actor):
    colour = [int(part) / 255 for part in actor.attributes.get("color", "200,90,30").split(",")]
    return place(actor.kind, np.array([actor.pose]), np.array([actor.size]), np.array([colour]))

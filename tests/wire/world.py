"""What the test server simulates: actors, the embedded simulator's car and camera, and CARLA's known quirks."""

from dataclasses import dataclass, field
from functools import cache
from math import atan, copysign, cos, degrees, pi, radians, sin, tan

import numpy as np
from steerwatch.camera import Camera
from steerwatch.clock import TICK
from steerwatch.scenarios.carla.opendrive import parse_town
from steerwatch.scenarios.embedded.camera import Renderer, StaticScene
from steerwatch.scenarios.embedded.opendrive import town_roads
from steerwatch.scenarios.embedded.shapes import place
from steerwatch.scenarios.embedded.vehicle import Vehicle
from steerwatch.scenarios.geometry import Footprint, Pose, gap
from steerwatch.scenarios.scenario import KINDS
from steerwatch.scenarios.simulator import WHEELBASE, Control
from steerwatch.scenarios.weather import Weather, weather_named

from .car import AXLES, BRAKES, DRAG, LOCK, ROLLING, STEERING_CURVE, THRUST, TRACK, Gearbox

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
# Length, width and height in metres, as CARLA's users report them. Its barrier is long along its own x.
PROPS = {
    "box": (0.65, 0.65, 0.69),
    "barrel": (0.47, 0.47, 0.81),
    "barrier": (1.21, 0.37, 1.07),
    "cone": (0.34, 0.34, 0.59),
}
RAIN = 1  # a place in the weather's list
DUST = 13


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
    gearbox: Gearbox = field(default_factory=Gearbox)
    lights: int = 0
    on_lens: dict = field(default_factory=dict)
    connecting: int = 0  # ticks

    def __post_init__(self):
        self.type = self.description[1]
        self.attributes = {name: value for name, _, value in self.description[2]}
        self.kind = BLUEPRINTS[self.type]
        self.size = self.box = (KINDS | PROPS).get(self.kind, (0.0, 0.0, 0.0))
        if self.type.startswith("static."):  # a prop's box is measured once, along the world's axes
            length, width, height = self.size
            along = abs(cos(self.pose.yaw))
            across = abs(sin(self.pose.yaw))
            self.box = length * along + width * across, length * across + width * along, height

    def catch(self, weather):
        """Raindrops and dust are put on every camera, and never taken off one."""
        if self.type == "sensor.camera.rgb":
            falling = {"rain": weather[RAIN], "dust": weather[DUST]}
            self.on_lens |= {name: amount for name, amount in falling.items() if amount > 0}

    def touches(self, other):
        if other is self or not (self.kind and other.kind) or np.hypot(*self.pose.relative(*other.pose[:2])) > 8:
            return False
        return gap(Footprint(self.pose, *self.size[:2]), Footprint(other.pose, *other.size[:2])) <= 0

    def advance(self, wetness, faults):
        throttle, steer, brake, hand_brake, _, manual, gear = self.control
        self.z = self.ground
        self.gearbox.advance(gear if manual else None, self.speed)
        inner = abs(steer) * LOCK * np.interp(self.speed * 3.6, *zip(*STEERING_CURVE, strict=True))
        radius = AXLES / max(tan(radians(inner * faults.steering_gain)), 1e-9) + TRACK / 2
        brake = max(brake, hand_brake) * faults.brake_gain
        thrust = THRUST * faults.thrust_gain * throttle * bool(self.gearbox.gear)
        push = thrust - self.gearbox.braking(self.speed) - ROLLING - DRAG * self.speed - BRAKES * brake
        car = Vehicle(self.pose, self.speed, self.wheels)
        target = 0.0 if brake >= 1 else max(self.speed + push * TICK, 0.0)
        car.advance(Control(copysign(degrees(atan(WHEELBASE / radius)), steer), target), wetness)
        self.pose = car.pose
        self.speed = car.speed
        self.wheels = car.steering


class Scenery(Renderer):
    """A town's fixed scenery, of which only what is near is drawn."""

    def __init__(self, name, opendrive):
        self.town = parse_town(name, opendrive)
        super().__init__(StaticScene.build(town_roads(self.town), 0), Camera(), 0)
        self._all = self._faces
        self._centre = None
        self._last_scene = None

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
        self.camera = _camera(int(width), int(height), fov, camera.pose.x, camera.z, camera.pitch)
        cloud, _, puddles, _, _, sun, fog, fog_distance, *_ = weather
        rain, dust = (camera.on_lens.get(name, 0) for name in ("rain", "dust"))
        sky = Weather("", max(cloud, 0), rain, max(puddles, 0), sun, max(fog, 0), fog_distance, dust)
        scene = self.camera, car.pose, sky, [(other.id, other.pose) for other in others]
        if scene != self._last_scene:  # it stays the same for most of an episode's warm-up
            self._last_scene = scene
            self._last_image = self.render(car.pose, sky, [_faces(other) for other in others])
        return self._last_image


@cache
def scenery_of(town, opendrive):
    scenery = Scenery(town, opendrive)
    scenery.render(Pose(0.0, 0.0, 0.0), weather_named("HardRainNoon"))  # compiles now, not while a client waits
    return scenery


@cache
def _camera(width, height, fov, ahead, above, pitch):
    return Camera(width=width, height=height, fov=fov, ahead=ahead, above=above, pitch=pitch)


def _faces(actor):
    colour = [int(part) / 255 for part in actor.attributes.get("color", "200,90,30").split(",")]
    pose = actor.pose
    length, width, height = actor.size
    if actor.kind == "barrier":  # the embedded one is long across itself
        pose = pose._replace(yaw=pose.yaw + pi / 2)
        length, width = width, length
    return place(actor.kind, np.array([pose]), np.array([(length, width, height)]), np.array([colour]))

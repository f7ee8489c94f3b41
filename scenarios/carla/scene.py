"""One episode's actors on the server: the car, its sensors and the obstacles."""

from collections.abc import Mapping, Sequence
from math import cos, degrees, hypot, pi, radians, sin
from random import Random
from typing import Any, NamedTuple

import carla

from ...errors import SimulatorError
from ..failures import Blocked
from ..geometry import Pose
from .connection import Connection
from .fields import plain
from .messages import START_PATIENCE, ObstacleRequest, Pedals, Spawned, SpawnRequest, SurfacePose, Tick, WeatherChoice
from .sensors import Sensors

LIFTS = (0.3, 0.8)  # metres above the road to try a spawn at: on the road itself it collides
SETTLING = 12  # ticks
RUN_UP = 16
WALKER_CENTRE = 0.95  # metres; a walker's origin is there, and everything else's is on the ground
DUSK = 5  # degrees of the sun's altitude, below which the car has its lights on


class _Placed(NamedTuple):
    actor: int
    lift: float
    turn: float  # radians
    size: tuple[float, float]


class Scene:
    def __init__(self, connection: Connection, request: SpawnRequest) -> None:
        self._connection = connection
        self._world = connection.world
        self._request = request
        self.actors: list[int] = []
        self._sensors = Sensors(connection, request.camera, self.actors)
        self._collided = False
        self._first_frame = 0

    def spawn(self) -> Spawned:
        """Put everything in its place, and let the car settle."""
        request = self._request
        self._connection.wait_for(START_PATIENCE)
        self._connection.set_weather(request.weather)  # first, or the camera is made with the last episode's rain on it
        # The run-up ends with a tick at speed, which brings the car to its start.
        self._behind = request.start.pose.moved(-request.speed * self._connection.server.tick)
        self._car = self._spawn(self._connection.blueprints.car(), request.start._replace(pose=self._behind), LIFTS)
        rng = Random(request.seed)
        self._obstacles = [self._place(obstacle, rng) for obstacle in request.obstacles]
        self._sensors.attach(self._car)
        self._set_weather(request.weather)  # again: some servers put no drops on a camera made after the rain began

        self._send([carla.command.ApplyVehicleControl(self._car.id, carla.VehicleControl(brake=1.0))])
        for _ in range(SETTLING):
            self._world.tick()
        return Spawned(plain(self._car.get_physics_control()), tuple(placed.size for placed in self._obstacles))

    def run_up(self, gear: int, throttle: float) -> Tick:
        """Hold the car in place at speed until its wheels and gearbox have caught up, and give the first tick.

        A car that is only given a velocity has standing wheels and no gear, and loses much of it at once.
        """
        settled = self._car.get_transform()
        speed = self._request.speed
        x, y, yaw = self._behind
        place = carla.Transform(
            carla.Location(x, y, settled.location.z),
            carla.Rotation(settled.rotation.pitch, degrees(yaw), settled.rotation.roll),
        )
        velocity = carla.Vector3D(speed * cos(yaw), speed * sin(yaw), speed * sin(self._request.start.pitch))
        # The gear is held throughout: while the wheels spin up, the automatic gearbox would change down.
        control = carla.VehicleControl(throttle, manual_gear_shift=True, gear=gear)
        for _ in range(RUN_UP):
            self._send(
                [
                    carla.command.ApplyTransform(self._car.id, place),
                    carla.command.ApplyTargetVelocity(self._car.id, velocity),
                    carla.command.ApplyVehicleControl(self._car.id, control),
                ]
            )
            self._frame = self._world.tick()
        self._first_frame = self._frame
        first = self._read(START_PATIENCE)
        self._connection.wait_for(1)
        return first

    def step(self, pedals: Pedals, moved: Mapping[int, SurfacePose], weather: WeatherChoice) -> Tick:
        if weather != self._weather:
            self._set_weather(weather)
        commands = [carla.command.ApplyVehicleControl(self._car.id, carla.VehicleControl(*pedals))]
        self._send(commands + [_move(self._obstacles[index], where) for index, where in moved.items()])
        self._world.tick()
        self._frame += 1
        return self._read(1)

    def silence(self) -> None:
        self._sensors.silence()

    def _read(self, timeouts: float) -> Tick:
        image = self._sensors.image(self._frame, timeouts * self._connection.server.timeout)
        snapshot = self._world.get_snapshot()
        if snapshot.frame != self._frame:
            raise SimulatorError(
                f"Another client ticked the world at {self._connection.server} during the episode. Stop that client."
            )
        car = snapshot.find(self._car.id)
        if car is None:
            raise SimulatorError(
                "The car has gone from the world: another client destroyed it, or it fell off the map."
            )
        transform = car.get_transform()
        velocity = car.get_velocity()
        for event in self._sensors.collisions():
            # Landing after the spawn and scraping over a crest are reported too.
            on_the_road = event.other_actor.type_id.startswith("static.road")
            self._collided |= event.frame > self._first_frame and not on_the_road
        pose = Pose(transform.location.x, transform.location.y, radians(transform.rotation.yaw))
        pixels = bytes(image.raw_data)  # a copy: the client reuses this memory once `image` is dropped
        return Tick(pixels, image.height, pose, hypot(velocity.x, velocity.y), self._collided)

    def _set_weather(self, weather: WeatherChoice) -> None:
        self._weather = weather
        parameters = self._connection.set_weather(weather)
        lamps = carla.VehicleLightState.LowBeam | carla.VehicleLightState.Position
        lit = carla.VehicleLightState(lamps if parameters["sun_altitude_angle"] < DUSK else 0)
        self._send([carla.command.SetVehicleLightState(self._car.id, lit)])
        self._sensors.follow_weather(parameters)

    def _send(self, commands: list[Any]) -> None:
        if errors := self._connection.send(commands):
            raise SimulatorError(f"The server refused a command: {errors[0]}. Is another client removing our actors?")

    def _place(self, obstacle: ObstacleRequest, rng: Random) -> _Placed:
        """Obstacles have no physics of their own: the scenario moves them, the same on every simulator."""
        blueprint = self._connection.blueprints.obstacle(obstacle, rng)
        lift = WALKER_CENTRE if blueprint.id.startswith("walker.") else 0.0
        prop = blueprint.id.startswith("static.")
        where = obstacle.where
        if prop:  # its bounding box lies along the world's axes as it is spawned, so it is turned only afterwards
            actor = self._spawn(blueprint, SurfacePose(where.pose._replace(yaw=0.0), where.height, 0.0), (0.0, *LIFTS))
        else:
            actor = self._spawn(blueprint, where, [lift + more for more in LIFTS])
        extent = actor.bounding_box.extent
        length, width = obstacle.size
        size = (2 * extent.x, 2 * extent.y) if min(extent.x, extent.y) > 0.05 else (length, width)
        placed = _Placed(actor.id, lift, 0.0, size)
        if prop and width > 2 * length and size[0] > size[1]:  # a barrier is to stand across the lane
            placed = placed._replace(turn=pi / 2, size=size[::-1])
        no_physics = [] if prop else [carla.command.SetSimulatePhysics(actor.id, False)]
        self._send([*no_physics, _move(placed, where)])
        return placed

    def _spawn(self, blueprint: carla.ActorBlueprint, where: SurfacePose, lifts: Sequence[float]) -> Any:
        refusal = ""
        for lift in lifts:
            try:
                actor = self._world.spawn_actor(blueprint, _transform(where, lift))
            except RuntimeError as error:
                refusal = str(error)
                if "time-out" in refusal:
                    raise
            else:
                self.actors.append(actor.id)
                return actor
        x, y, _ = where.pose
        here = carla.Location(x, y, where.height)
        near = [other.type_id for other in self._world.get_actors() if other.get_location().distance(here) < 6]
        solid = [name for name in near if name.startswith(("vehicle.", "walker.", "static."))]
        raise Blocked(
            f"The place for {blueprint.id} at ({x:.1f}, {y:.1f}) is blocked{f' by {solid[0]}' if solid else ''} "
            f"({refusal}). Clear it, or move the scenario's start or obstacle."
        )


def _transform(where: SurfacePose, lift: float, turn: float = 0.0) -> carla.Transform:
    (x, y, yaw), height, pitch = where
    return carla.Transform(carla.Location(x, y, height + lift), carla.Rotation(degrees(pitch), degrees(yaw + turn), 0))


def _move(placed: _Placed, where: SurfacePose) -> Any:
    return carla.command.ApplyTransform(placed.actor, _transform(where, placed.lift, placed.turn))

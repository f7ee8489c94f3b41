"""One episode's actors on the server: the car, its sensors and the obstacles."""

from collections.abc import Mapping
from contextlib import suppress
from math import cos, degrees, hypot, pi, radians, sin
from queue import Empty, SimpleQueue
from random import Random
from typing import Any, NamedTuple

import carla
import cv2
import numpy as np

from ...errors import SimulatorError
from ..episode import Obstacle
from ..geometry import Pose
from ..simulator import TICK, Blocked, Control, Image, Reading
from ..weather import Weather
from .connection import Connection
from .controls import CRUISING_THROTTLE, Cruise, Steering
from .messages import START_PATIENCE, Spot, Stage

LIFTS = (0.3, 0.8)  # metres above the road to try a spawn at: on the road itself it collides
SETTLING, RUN_UP = 12, 16  # ticks
WALKER_CENTRE = 0.95  # metres; a walker's origin is there, and everything else's is on the ground


class _Placed(NamedTuple):
    actor: int
    lift: float
    turn: float  # radians
    size: tuple[float, float]


class Scene:
    def __init__(self, connection: Connection, stage: Stage) -> None:
        self._connection, self._world, self._stage = connection, connection.world, stage
        self.actors: list[int] = []
        self._sensors: list[Any] = []
        self._images: SimpleQueue[carla.Image] = SimpleQueue()
        self._collisions: SimpleQueue[carla.CollisionEvent] = SimpleQueue()
        self._cruise, self._speed, self._collided, self._first_frame = Cruise(), stage.speed, False, 0

    def begin(self) -> Reading:
        stage, blueprints = self._stage, self._connection.blueprints
        self._connection.wait_for(START_PATIENCE)
        # The run-up ends with a tick at speed, which brings the car to its start.
        behind = stage.start._replace(pose=stage.start.pose.moved(-stage.speed * TICK))
        self._car = self._spawn(blueprints.car(), behind, LIFTS)
        rng = Random(stage.seed)
        self._obstacles = [self._place(obstacle, spot, rng) for obstacle, spot in stage.obstacles]
        mount = carla.Transform(
            carla.Location(stage.camera.ahead, 0, stage.camera.above), carla.Rotation(pitch=stage.camera.pitch)
        )
        self._attach(blueprints.camera(stage.camera), mount, self._images)
        self._attach(blueprints.collision_sensor(), carla.Transform(), self._collisions)
        self._set_weather(stage.weather)  # only now: a camera made after the rain began shows no drops

        self._send([carla.command.ApplyVehicleControl(self._car.id, carla.VehicleControl(brake=1.0))])
        for _ in range(SETTLING):
            self._world.tick()
        self._steering = Steering.of(self._car.get_physics_control())
        self._first_frame = self._frame = self._run_up(behind.pose)
        reading = self._read(self._first_frame, START_PATIENCE)
        self._connection.wait_for(1)
        return reading

    def step(self, control: Control, moved: Mapping[int, Spot], weather: Weather) -> Reading:
        if weather != self._weather:
            self._set_weather(weather)
        throttle, brake = self._cruise.pedals(control.speed, self._speed)
        steer = self._steering.steer(control.steering, self._speed)
        held = control.speed <= 0 and self._speed < 0.5  # on a slope the foot brake lets the car creep
        commands = [carla.command.ApplyVehicleControl(self._car.id, carla.VehicleControl(throttle, steer, brake, held))]
        self._send(commands + [_move(self._obstacles[index], spot) for index, spot in moved.items()])
        self._world.tick()
        self._frame += 1
        return self._read(self._frame, 1)

    def silence(self) -> None:
        """A sensor that is still listening when it is destroyed, or at exit, can abort the process."""
        while self._sensors:
            with suppress(RuntimeError):
                self._sensors.pop().stop()

    def _run_up(self, pose: Pose) -> int:
        """Hold the car in place at speed until its wheels and gearbox have caught up, and give the last frame.

        A car that is only given a velocity has standing wheels and no gear, and loses much of it at once.
        """
        settled, speed = self._car.get_transform(), self._stage.speed
        place = carla.Transform(
            carla.Location(pose.x, pose.y, settled.location.z),
            carla.Rotation(settled.rotation.pitch, degrees(pose.yaw), settled.rotation.roll),
        )
        velocity = carla.Vector3D(speed * cos(pose.yaw), speed * sin(pose.yaw), speed * sin(self._stage.start.pitch))
        frame = 0
        for tick in range(RUN_UP):
            control = carla.VehicleControl(CRUISING_THROTTLE, manual_gear_shift=tick == 0, gear=1)
            self._send(
                [
                    carla.command.ApplyTransform(self._car.id, place),
                    carla.command.ApplyTargetVelocity(self._car.id, velocity),
                    carla.command.ApplyVehicleControl(self._car.id, control),
                ]
            )
            frame = self._world.tick()
        return frame

    def _read(self, frame: int, timeouts: float) -> Reading:
        image = self._image(frame, timeouts * self._connection.server.timeout)
        snapshot = self._world.get_snapshot()
        if snapshot.frame != frame:
            raise SimulatorError(
                f"Another client ticked the world at {self._connection.server} during the episode. Stop that client."
            )
        if (car := snapshot.find(self._car.id)) is None:
            raise SimulatorError(
                "The car has gone from the world: another client destroyed it, or it fell off the map."
            )
        transform, velocity = car.get_transform(), car.get_velocity()
        self._speed = hypot(velocity.x, velocity.y)
        while not self._collisions.empty():
            event = self._collisions.get()
            # Landing after the spawn and scraping over a crest are reported too.
            self._collided |= event.frame > self._first_frame and not event.other_actor.type_id.startswith(
                "static.road"
            )
        pose = Pose(transform.location.x, transform.location.y, radians(transform.rotation.yaw))
        return Reading(image, pose, self._speed, self._collided, tuple(placed.size for placed in self._obstacles))

    def _image(self, frame: int, seconds: float) -> Image:
        """Images trail their ticks, and those of the warm-up are still queued."""
        try:
            while (image := self._images.get(timeout=seconds)).frame < frame:
                pass
        except Empty:
            self._connection.wait_for(0.5)
            self._world.get_settings()  # if the whole server has gone, say that instead
            image = None
        if image is None or image.frame != frame:
            raise SimulatorError(
                f"The camera's image of frame {frame} did not come within {seconds:g} s. Check that port "
                f"{self._connection.server.port + 1} is open and the server has a GPU to render on; for a slow one, "
                "raise STEERWATCH_CARLA_TIMEOUT."
            )
        # Both calls copy, which matters: the client reuses the pixels' memory once `image` is dropped.
        pixels, camera = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, -1, 4), self._stage.camera
        small = cv2.resize(pixels, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.cvtColor(small, cv2.COLOR_BGRA2RGB), np.uint8)

    def _set_weather(self, weather: Weather) -> None:
        self._weather = weather
        self._connection.set_weather(weather)
        lamps = carla.VehicleLightState.LowBeam | carla.VehicleLightState.Position
        lit = carla.VehicleLightState(lamps if weather.sun_altitude_angle < 5 else 0)
        self._send([carla.command.SetVehicleLightState(self._car.id, lit)])

    def _send(self, commands: list[Any]) -> None:
        if errors := self._connection.send(commands):
            raise SimulatorError(f"The server refused a command: {errors[0]}. Is another client removing our actors?")

    def _attach(self, blueprint: carla.ActorBlueprint, mount: carla.Transform, queue: SimpleQueue[Any]) -> None:
        sensor: Any = self._world.spawn_actor(blueprint, mount, self._car)
        self.actors.append(sensor.id)
        self._sensors.append(sensor)
        sensor.listen(queue.put)  # an exception in a callback is only printed, so this one does nothing else

    def _place(self, obstacle: Obstacle, spot: Spot, rng: Random) -> _Placed:
        """Obstacles have no physics of their own: the scenario moves them, the same on every simulator."""
        blueprint = self._connection.blueprints.obstacle(obstacle, rng)
        lift, prop = WALKER_CENTRE * blueprint.id.startswith("walker."), blueprint.id.startswith("static.")
        actor = self._spawn(blueprint, spot, [lift + more for more in (0.0,) * prop + LIFTS])
        extent, (length, width, _) = actor.bounding_box.extent, obstacle.size
        size = (2 * extent.x, 2 * extent.y) if min(extent.x, extent.y) > 0.05 else (length, width)
        crosswise = prop and width > 2 * length and size[0] > size[1]  # a barrier is to stand across the lane
        placed = _Placed(actor.id, lift, crosswise * pi / 2, (size[1], size[0]) if crosswise else size)
        self._send([carla.command.SetSimulatePhysics(actor.id, False)] * (not prop) + [_move(placed, spot)])
        return placed

    def _spawn(self, blueprint: carla.ActorBlueprint, spot: Spot, lifts: Any) -> Any:
        refusal = ""
        for lift in lifts:
            try:
                actor = self._world.spawn_actor(blueprint, _transform(spot, lift))
            except RuntimeError as error:
                if "time-out" in (refusal := str(error)):
                    raise
            else:
                self.actors.append(actor.id)
                return actor
        x, y, _ = spot.pose
        here = carla.Location(x, y, spot.height)
        near = [other.type_id for other in self._world.get_actors() if other.get_location().distance(here) < 6]
        solid = [name for name in near if name.startswith(("vehicle.", "walker.", "static."))]
        raise Blocked(
            f"The place for {blueprint.id} at ({x:.1f}, {y:.1f}) is blocked{f' by {solid[0]}' if solid else ''} "
            f"({refusal}). Clear it, or move the scenario's start or obstacle."
        )


def _transform(spot: Spot, lift: float, turn: float = 0.0) -> carla.Transform:
    (x, y, yaw), height, pitch = spot
    return carla.Transform(carla.Location(x, y, height + lift), carla.Rotation(degrees(pitch), degrees(yaw + turn), 0))


def _move(placed: _Placed, spot: Spot) -> Any:
    return carla.command.ApplyTransform(placed.actor, _transform(spot, placed.lift, placed.turn))

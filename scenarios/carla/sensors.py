"""The car's camera and collision sensor."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from time import sleep
from typing import Any

import carla

from ...errors import SimulatorError
from .connection import Connection
from .messages import CameraMount

ON_THE_LENS = ("precipitation", "dust_storm")  # the server puts these on every camera, and never takes them off one
CONNECTING = 0.25  # seconds for a new camera's stream to connect, and for its image to follow the old camera's
HANDOVER = 5  # ticks for which the old camera may stand in while the new one gives nothing


class _Sensor:
    def __init__(self, actor: Any) -> None:
        self.actor = actor
        self.events: SimpleQueue[Any] = SimpleQueue()
        actor.listen(self.events.put)  # an exception in a callback is only printed, so this one does nothing else

    def event_of(self, frame: int, seconds: float) -> Any:
        """None if it does not come. Images trail their ticks, and those of the warm-up are still queued."""
        with suppress(Empty):
            while (event := self.events.get(timeout=seconds)).frame < frame:
                pass
            return event if event.frame == frame else None
        return None


class Sensors:
    def __init__(self, connection: Connection, mount: CameraMount, actors: list[int]) -> None:
        """Each sensor is in `actors` for as long as it is in the world."""
        self._connection = connection
        self._mount = mount
        self._actors = actors
        self._listening: list[_Sensor] = []
        self._on_the_lens: set[str] = set()
        self._old_camera: _Sensor | None = None
        self._handover = 0

    def attach(self, car: carla.Actor) -> None:
        self._car = car
        self._camera = self._new_camera()
        self._collisions = self._new(self._connection.blueprints.collision_sensor(), carla.Transform())

    def follow_weather(self, parameters: Mapping[str, float]) -> None:
        """Call this once the server has the weather. When rain or dust ends, only a new camera is clean."""
        falling = {name for name in ON_THE_LENS if parameters[name] > 0}
        if self._on_the_lens - falling:
            if self._old_camera:
                self._remove(self._camera)
            else:
                self._old_camera = self._camera
            self._camera = self._new_camera()
            self._handover = HANDOVER
            self._connection.world.set_weather(self._connection.world.get_weather())  # for what still falls
            sleep(CONNECTING)  # nothing tells when it has, and a tick spent on warming up would move the car
        self._on_the_lens = falling

    def image(self, frame: int, seconds: float) -> Any:
        if self._old_camera and self._handover:
            self._handover -= 1
            stand_in = self._required(self._old_camera, frame, seconds)
            image = self._camera.event_of(frame, CONNECTING)
            if image is None:
                return stand_in
        else:
            image = self._required(self._camera, frame, seconds)
        if self._old_camera:
            self._remove(self._old_camera)
            self._old_camera = None
        return image

    def collisions(self) -> Iterator[Any]:
        """Those reported since the last call."""
        while not self._collisions.events.empty():
            yield self._collisions.events.get()

    def silence(self) -> None:
        """A sensor that is still listening when it is destroyed, or at exit, can abort the process."""
        while self._listening:
            with suppress(RuntimeError):
                self._listening.pop().actor.stop()

    def _required(self, camera: _Sensor, frame: int, seconds: float) -> Any:
        image = camera.event_of(frame, seconds)
        if image is not None:
            return image
        self._connection.wait_for(0.5)
        self._connection.world.get_settings()  # if the whole server has gone, say that instead
        raise SimulatorError(
            f"The camera's image of frame {frame} did not come within {seconds:g} s. Check that port "
            f"{self._connection.server.port + 1} is open and the server has a GPU to render on; for a slow one, "
            "raise STEERWATCH_CARLA_TIMEOUT."
        )

    def _new_camera(self) -> _Sensor:
        mount = self._mount
        place = carla.Transform(carla.Location(mount.ahead, 0, mount.above), carla.Rotation(pitch=mount.pitch))
        return self._new(self._connection.blueprints.camera(mount), place)

    def _new(self, blueprint: carla.ActorBlueprint, place: carla.Transform) -> _Sensor:
        actor = self._connection.world.spawn_actor(blueprint, place, self._car)
        self._actors.append(actor.id)
        self._listening.append(_Sensor(actor))
        return self._listening[-1]

    def _remove(self, sensor: _Sensor) -> None:
        self._listening.remove(sensor)
        sensor.actor.stop()
        self._connection.destroy([sensor.actor.id])
        self._actors.remove(sensor.actor.id)

"""The test server's ticks: what moves, what is streamed, and the faults that can be injected."""

import os
import signal
import struct
from collections import deque
from dataclasses import dataclass, replace
from itertools import count
from math import cos, degrees, sin
from time import monotonic, sleep

import cv2
import numpy as np

from .protocol import COLLISION, RGB, WORLD, WORLD_IN_0_9_15, Ports, pack
from .world import scenery_of

WORLD_STREAM = 1  # a sensor's stream has its actor's number
FREE_RUNNING = [False, False, [False], True, 0.01, 10, 0.0, True, 3000.0, 2000.0, True]
FIRST_WEATHER = [10.0, 0.0, 0.0, 5.0, 170.0, 60.0, 1.0, 0.5, 0.25, 0.0, 1.0, 0.03125, 0.03125, 0.0]
FREE_TICK = 0.02  # seconds

OTHER_COLOURS = np.array([(0.2, 0.7, 0.1), (0.1, 0.2, 0.7), (0.7, 0.1, 0.3)])
OTHER_TONES = (255 * np.linspace(0, 1, 256) ** 1.7).astype(np.uint8)


@dataclass(frozen=True)
class Faults:
    # Each of these strikes once, that many synchronous ticks after it is injected.
    die_in: int = 0
    hang_in: int = 0  # until the process is continued
    lose_image_in: int = 0
    garble_in: int = 0  # an image under the wrong sensor type, on which the client aborts
    # These last.
    version: str = "0.9.16"  # "0.9.15" also speaks that release's protocol
    without: tuple = ()  # blueprints and maps
    blocked: tuple = ()  # (x, y, radius) of places where no vehicle or walker can be spawned
    invisible: tuple = ()  # blueprints
    image_delay: float = 0.0  # seconds after the world's state
    image_lag: int = 0  # ticks by which an image is older than it claims
    stream_lag: int = 0  # ticks for which a new camera's images are lost, as while its stream connects
    contrast: float = 1.0
    other_look: bool = False  # darker, harder and with its colours turned
    blind: bool = False
    fixed_weather: bool = False
    steering_gain: float = 1.0
    brake_gain: float = 1.0
    thrust_gain: float = 1.0
    tick_seconds: float = 0.0


class Stepper:
    def __init__(self, maps, port):
        self.maps = maps
        self.ports = Ports(self, port)
        self.ids = count(100)
        self.frame = self.episode = self.loads = self._cues = 0
        self._past = deque(maxlen=8)
        self._next_free_tick = 0.0
        self.load(next(iter(maps)), True)
        self.reset()

    @property
    def is_0_9_15(self):
        return self.faults.version == "0.9.15"

    def reset(self):
        self.faults = Faults()
        self.actors = {}
        self.settings = FREE_RUNNING
        self.weather = FIRST_WEATHER

    def inject(self, faults):
        self.faults = replace(self.faults, **faults)

    def load(self, town, reset_settings):
        self.town = town
        self.scenery = scenery_of(town, self.maps[town])
        self.actors = {}
        self.map_changed = True
        self.episode = self.episode + 1
        self.loads = self.loads + 1
        self.settings = FREE_RUNNING if reset_settings else self.settings

    def tick_cue(self):
        self._cues += self.settings[0]
        return self.frame + 1

    def run(self):
        while True:
            self.ports.poll(None if self.settings[0] else max(self._next_free_tick - monotonic(), 0))
            while self._cues:
                self._cues -= 1
                self._tick()
            if not self.settings[0] and monotonic() >= self._next_free_tick:
                self._next_free_tick = monotonic() + FREE_TICK
                self._tick()

    def describe(self, actor):
        length, width, height = actor.box
        box = [[0.0, 0.0, height / 2], [length / 2, width / 2, height / 2], [0.0, 0.0, 0.0]]
        if not self.is_0_9_15:
            box.append(actor.id)
        return [actor.id, actor.parent, actor.description, box, b"", b"" if actor.kind else self.ports.token(actor.id)]

    def _strikes(self, fault):
        if left := self.settings[0] and getattr(self.faults, fault):
            self.inject({fault: left - 1})
        return left == 1

    def _tick(self):
        if self._strikes("die_in"):
            os._exit(1)
        if self._strikes("hang_in"):
            os.kill(os.getpid(), signal.SIGSTOP)
        lost = self._strikes("lose_image_in")
        garbled = self._strikes("garble_in")
        faults = self.faults
        self.frame += 1
        for actor in self.actors.values():
            if actor.physics and actor.type.startswith("vehicle."):
                actor.advance(max(self.weather[2], 0) / 100, faults)
        if faults.tick_seconds:
            sleep(faults.tick_seconds)
        self._publish(WORLD_STREAM, WORLD_IN_0_9_15 if self.is_0_9_15 else WORLD, self._state())
        sensors = [actor for actor in self.actors.values() if actor.parent in self.actors]
        for sensor in sorted(sensors, key=lambda sensor: sensor.type, reverse=True):  # the camera is the slowest
            car = self.actors[sensor.parent]
            if sensor.type == "sensor.other.collision":
                for other in filter(car.touches, self.actors.values()):
                    self._publish(sensor.id, COLLISION, pack([self.describe(car), self.describe(other), [1.0] * 3]))
            elif sensor.connecting:
                sensor.connecting -= 1
            elif self.ports.subscribed(sensor.id) and not (lost or self.settings[1]):
                self._publish(sensor.id, COLLISION if garbled else RGB, self._image(sensor, car))

    def _image(self, camera, car):
        faults = self.faults
        seen = [it for it in self.actors.values() if it.kind and it is not car and it.type not in faults.invisible]
        self._past.appendleft(self.scenery.photograph(camera, car, seen, self.weather))
        image = self._past[min(faults.image_lag, len(self._past) - 1)]
        if faults.contrast != 1:
            image = cv2.addWeighted(image, faults.contrast, image, 0, 128 * (1 - faults.contrast))
        if faults.other_look:
            image = cv2.LUT(cv2.transform(image, OTHER_COLOURS), OTHER_TONES)
        if faults.image_delay:
            sleep(faults.image_delay)
        pixels = cv2.cvtColor(image * 0 if faults.blind else image, cv2.COLOR_RGB2BGRA).tobytes()
        return struct.pack("<IIf", image.shape[1], image.shape[0], float(camera.attributes["fov"])) + pixels

    def _state(self):
        delta = self.settings[2][-1] or FREE_TICK
        parts = [struct.pack("<Qdf3iI", self.episode, monotonic(), delta, 0, 0, 0, self.map_changed)]
        for actor in self.actors.values():
            x, y, yaw = actor.pose
            speed = actor.speed
            pose = x, y, actor.z, actor.pitch, (degrees(yaw) + 180) % 360 - 180, 0
            parts.append(struct.pack("<IB6f9f54x", actor.id, 1, *pose, speed * cos(yaw), speed * sin(yaw), *[0] * 7))
        return b"".join(parts)

    def _publish(self, stream, kind, body):
        self.ports.publish(stream, kind, self.frame, self.frame * 0.05, body)

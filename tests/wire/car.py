"""The server's car. It is not quite the embedded one, so an adapter that ignores the physics control goes wrong."""

from dataclasses import dataclass
from math import pi

LOCK = 70.0
AXLES = 2.86
TRACK = 1.6
STEERING_CURVE = [[0.0, 1.0], [20.0, 0.9], [60.0, 0.8], [120.0, 0.7]]
THRUST = 4.0
ROLLING = 0.6
DRAG = 0.12
BRAKES = 7.5
GEARS = (4.6, 3.0, 1.9, 1.45, 1.0, 0.75)
FINAL_RATIO = 3.2
WHEEL_RADIUS = 0.355
MAX_RPM = 6500.0
CHANGE_DOWN = 0.23  # as a share of MAX_RPM
CHANGE_UP = 0.46
CHANGE_TICKS = 40  # between two of the automatic gearbox's changes, of which the first is out of neutral
ENGINE_BRAKING = 12.0  # m/s² for each MAX_RPM past the point of changing up


@dataclass
class Gearbox:
    gear: int = 0
    waited: int = 0

    def advance(self, chosen, speed):
        """`chosen` is None while the gearbox is left to itself."""
        self.waited += 1
        if chosen is not None:
            self.gear = chosen
            self.waited = 0
        elif self.waited >= CHANGE_TICKS and (change := self._change(speed)):
            self.gear += change
            self.waited = 0

    def braking(self, speed):
        return ENGINE_BRAKING * max(self._revs(speed) - CHANGE_UP, 0) if self.gear else 0.0

    def _change(self, speed):
        if self.gear == 0 or (self.gear < len(GEARS) and self._revs(speed) > CHANGE_UP):
            return 1
        return -1 if self.gear > 1 and self._revs(speed) < CHANGE_DOWN else 0

    def _revs(self, speed):
        return speed / WHEEL_RADIUS * 30 / pi * FINAL_RATIO * GEARS[self.gear - 1] / MAX_RPM

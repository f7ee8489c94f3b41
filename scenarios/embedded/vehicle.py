"""A kinematic bicycle whose steering lags and whose speed changes at a car's rates."""

from dataclasses import dataclass
from math import cos, exp, radians, sin, tan

from ...clock import TICK
from ..geometry import Pose
from ..simulator import WHEELBASE, Control

STEERING_LAG = 0.12  # seconds
MAX_STEERING = 35.0  # degrees
ACCELERATION = 2.5  # m/s²
SLOWING = 4.0  # to a lower speed
BRAKING = 7.5  # to a stop
WET_GRIP = 0.8  # of the dry road's, when the road is awash


@dataclass
class Vehicle:
    pose: Pose  # midway between the axles
    speed: float
    steering: float = 0.0  # degrees, as the wheels now stand

    def advance(self, control: Control, wetness: float = 0.0) -> None:
        wanted = min(max(control.steering, -MAX_STEERING), MAX_STEERING)
        self.steering += (wanted - self.steering) * (1 - exp(-TICK / STEERING_LAG))
        grip = 1 - (1 - WET_GRIP) * wetness
        slowing = SLOWING if control.speed > 0 else BRAKING * grip
        speed = min(max(control.speed, self.speed - slowing * TICK, 0), self.speed + ACCELERATION * TICK)
        distance = (self.speed + speed) / 2 * TICK
        self.speed = speed
        turn = distance * tan(radians(self.steering)) / WHEELBASE
        x, y, yaw = self.pose.moved(-WHEELBASE / 2)
        rear = Pose(x + distance * cos(yaw + turn / 2), y + distance * sin(yaw + turn / 2), yaw + turn)
        self.pose = rear.moved(WHEELBASE / 2)

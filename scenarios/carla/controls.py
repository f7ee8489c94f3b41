"""From a road-wheel angle and a target speed to CARLA's steer, throttle, brake and gear."""

from dataclasses import dataclass
from math import atan2, copysign, degrees, dist, pi, radians, tan
from typing import Any, Self

import numpy as np

from ...clock import TICK
from ..simulator import WHEELBASE

CRUISING_THROTTLE = 0.35  # a first guess; the integral finds the true one
GAIN = 0.5  # throttle for each m/s short
INTEGRAL_GAIN = 0.3  # and for each metre lost
COASTING = 0.4  # m/s over the target that is shed without the brake
BRAKE_GAIN = 0.3  # for each m/s beyond that
GENTLE_BRAKE = 0.5  # the most that is used short of a stop


@dataclass(frozen=True)
class Steering:
    lock: float  # degrees at full steer, standing still
    curve: tuple[tuple[float, float], ...]  # km/h, and the share of the lock that the server allows there
    wheelbase: float  # metres
    track: float

    @classmethod
    def of(cls, physics: Any) -> Self:
        """From a `carla.VehiclePhysicsControl`, whose wheels are placed in centimetres, front pair first."""
        wheels = [np.array([wheel.position.x, wheel.position.y, wheel.position.z]) / 100 for wheel in physics.wheels]
        wheelbase = dist(wheels[0] + wheels[1], wheels[2] + wheels[3]) / 2
        track = dist(wheels[0], wheels[1])
        if not 1.5 < wheelbase < 5:  # the wheels have no place until physics has run
            wheelbase = WHEELBASE
            track = 1.6
        curve = tuple((point.x, point.y) for point in physics.steering_curve) or ((0.0, 1.0),)
        return cls(max(wheel.max_steer_angle for wheel in physics.wheels), curve, wheelbase, track)

    def steer(self, angle: float, speed: float) -> float:
        """PhysX gives the angle asked for to the inner wheel, which runs a tighter circle than the car."""
        curvature = tan(radians(min(abs(angle), 60))) / WHEELBASE
        inner = degrees(atan2(self.wheelbase * curvature, 1 - curvature * self.track / 2))
        speeds, shares = zip(*self.curve, strict=True)
        allowed = self.lock * float(np.interp(speed * 3.6, speeds, shares))
        return copysign(min(inner / allowed, 1.0), angle)


def gear_for(physics: Any, speed: float) -> int:
    """The lowest gear that the automatic gearbox keeps at this speed. In a lower one the car brakes on its engine."""
    wheel_rpm = 60 * speed / (2 * pi * physics.wheels[0].radius / 100)
    for number, gear in enumerate(physics.forward_gears, 1):
        if wheel_rpm * physics.final_ratio * gear.ratio < gear.up_ratio * physics.max_rpm:
            return number
    return max(len(physics.forward_gears), 1)


class Cruise:
    """Proportional and integral control of the speed."""

    def __init__(self) -> None:
        self._steady = CRUISING_THROTTLE

    def pedals(self, target: float, speed: float) -> tuple[float, float]:
        """Throttle and brake, each from 0 to 1."""
        if target <= 0:
            return 0.0, 1.0
        short = target - speed
        if abs(short) < 1:  # further off, the integral would only wind up
            self._steady = min(max(self._steady + INTEGRAL_GAIN * short * TICK, 0.0), 1.0)
        if short < -COASTING:
            return 0.0, min(BRAKE_GAIN * (-short - COASTING), GENTLE_BRAKE)
        return min(max(self._steady + GAIN * short, 0.0), 1.0), 0.0

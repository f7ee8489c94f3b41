"""A kinematic bicycle in a lane, steered by pure pursuit.

Steering is the path's curvature, in 1/m to the right. A lane's *shape* is its direction every `SPACING` metres. That
and the car's yaw are in radians from the heading that the car had when the lane was read.
"""

from math import radians, tan

import numpy as np
from numpy.typing import NDArray

from ...compiling import compiler
from ...controllers.lane import STATIONS
from ...controllers.nn.layers import Floats
from ...scenarios.simulator import WHEELBASE

Doubles = NDArray[np.float64]

REACH = 4.55  # metres along the lane from the car's centre to the point that it steers for
STEERING_LAG = 0.12  # seconds
SPACING = 2.0
GRID = np.arange(0, STATIONS[-1] + 1, SPACING)
TO_SHAPE = np.array([np.interp(GRID, STATIONS, row) for row in np.eye(len(STATIONS))], np.float32)
"""Directions at the stations, times this, are a shape."""

inlined = compiler(fastmath=True, error_model="numpy", inline="always")


def curvature_of(degrees: float) -> float:
    """From the road wheels' angle."""
    return tan(radians(degrees)) / WHEELBASE


@inlined
def direction(shape: Floats, along: float) -> float:
    """Past its end, the lane runs straight on."""
    place = min(max(along / SPACING, 0.0), len(shape) - 1.001)
    index = int(place)
    return shape[index] + (place - index) * (shape[index + 1] - shape[index])


@inlined
def _sine_cosine(angle: float) -> tuple[float, float]:
    """To 2% within a radian. A car that is further askew has left its lane."""
    angle = min(max(angle, -1.3), 1.3)
    square = angle * angle
    return angle * (1 - square / 6.2), 1 - square / 2.15


@inlined
def advance(
    shape: Floats, along: float, offset: float, yaw: float, steering: float, metres: float
) -> tuple[float, float, float]:
    """The place of the car's centre and its yaw, once its rear axle has gone so much further."""
    turn = metres * steering
    sine, cosine = _sine_cosine(yaw + turn / 2 - direction(shape, along + metres / 2))
    aside = turn * WHEELBASE / 2
    return along + metres * cosine - aside * sine, offset + metres * sine + aside * cosine, yaw + turn


@inlined
def pursue(shape: Floats, along: float, offset: float, yaw: float) -> float:
    """The steering that takes the rear axle through the lane's middle, `REACH` ahead."""
    sine, cosine = _sine_cosine(direction(shape, along + REACH / 2) - yaw)
    ahead = WHEELBASE / 2 + REACH * cosine + offset * sine
    right = REACH * sine - offset * cosine
    return 2 * right / (ahead * ahead + right * right + 1e-3)

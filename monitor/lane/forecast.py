"""The chance of leaving the lane, from many imagined drives.

Each draws a lane from one network's reading and its deviations, and a delay from what the tracker believes. Its driver
follows that lane within the controller's range, but goes on erring as much as the controller does now by that lane.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...compiling import compiler
from ...controllers.lane import SIZE, STATIONS
from ...controllers.nn.layers import Floats
from .motion import GRID, SPACING, STEERING_LAG, TO_SHAPE, Doubles, advance, pursue

DRIVES = 32
STEP = 0.1  # seconds
HORIZON = 3.0  # seconds, at the present speed
GOING_ON = 0.5  # seconds before the other forecast brakes
BRAKING = 6.0  # m/s², on a wet road
EDGE = 1.5  # metres from the lane's middle to the car's centre, at which it has left
BLUR = 0.08  # metres over which a drive goes from counting for nothing to counting whole, since there are few
ERRING = 2.0  # seconds over which an error of the controller's fades
LIKENESS = 0.8  # the correlation of the errors at neighbouring stations
UNSEEN = 30  # points of a shape beyond the last station
UNSEEN_BEND = 1 / 30  # 1/m: the standard deviation of the curvature there
UNSEEN_LENGTH = 20.0  # metres for which such a bend lasts


@cache
def draws() -> tuple[Floats, Floats]:
    """For each imagined drive, its errors in standard deviations and its unseen bend. Every frame uses the same."""
    rng = np.random.default_rng(3)
    stations = np.arange(len(STATIONS))
    correlation = np.eye(SIZE + 1)
    correlation[1:SIZE, 1:SIZE] = LIKENESS ** np.abs(stations - stations[:, None])
    white = np.linalg.qr(rng.standard_normal((DRIVES // 2, SIZE + 1)))[0] * np.sqrt(DRIVES // 2)
    errors = white @ np.linalg.cholesky(correlation).T
    errors = np.concatenate([errors, -errors]).astype(np.float32)
    turned = UNSEEN_BEND * np.minimum(SPACING * np.arange(1, UNSEEN + 1), UNSEEN_LENGTH)
    return np.ascontiguousarray(errors[:, :SIZE]), np.outer(errors[:, SIZE], turned).astype(np.float32)


@compiler(fastmath=True, error_model="numpy")
def forecast(
    lanes: Floats,
    errors: Floats,
    unseen: Floats,
    doubt: float,
    delays: Doubles,
    wheels: Doubles,
    steering: float,
    limit: float,
    speed: float,
) -> tuple[float, float]:
    """The chance of leaving within `HORIZON`, and that of leaving before a stop which begins after `GOING_ON`.

    `errors` and `unseen` are `draws()`, and `doubt` is a further deviation of the offset. `delays` has the probability
    of each number of steps. `wheels` is the steering after its lag at as many past steps, the latest last.
    """
    shapes = np.zeros((DRIVES, len(GRID) + UNSEEN), np.float32)
    offsets = np.empty(DRIVES)
    waits = np.empty(DRIVES, np.int64)
    reached = np.cumsum(delays)
    for drive in range(DRIVES):
        reading, deviation = lanes[drive % len(lanes)]
        offsets[drive] = reading[0] + np.hypot(deviation[0], doubt) * errors[drive, 0]
        for station in range(len(STATIONS)):
            angle = reading[1 + station] + deviation[1 + station] * errors[drive, 1 + station]
            for point in range(len(GRID)):
                shapes[drive, point] += angle * TO_SHAPE[station, point]
        for point in range(UNSEEN):
            shapes[drive, len(GRID) + point] = shapes[drive, len(GRID) - 1] + unseen[drive, point]
        waits[drive] = min(np.searchsorted(reached, (drive + 0.5) / DRIVES), len(delays) - 1)

    steady = np.full(round(HORIZON / STEP), speed)
    braking_for = np.maximum(STEP * (np.arange(int((GOING_ON + speed / BRAKING) / STEP)) + 0.5) - GOING_ON, 0)
    stopping = speed - BRAKING * braking_for
    return (
        _chance(shapes, offsets, waits, wheels, steering, limit, steady),
        _chance(shapes, offsets, waits, wheels, steering, limit, stopping),
    )


@compiler(fastmath=True, error_model="numpy")
def _chance(
    shapes: Floats,
    starts: Doubles,
    waits: NDArray[np.int64],
    wheels: Doubles,
    steering: float,
    limit: float,
    speeds: Doubles,
) -> float:
    """The drives move in step, so that none waits for its own last result."""
    past = len(wheels)
    steered = np.empty((past + len(speeds), DRIVES))
    for step in range(past):
        steered[step] = wheels[step]
    along = np.zeros(DRIVES)
    yaw = np.zeros(DRIVES)
    offset = starts.copy()
    furthest = np.abs(starts)
    error = np.empty(DRIVES)
    for drive in range(DRIVES):
        error[drive] = steering - min(max(pursue(shapes[drive], 0.0, offset[drive], 0.0), -limit), limit)
    following = 1 - np.exp(-STEP / STEERING_LAG)
    for step, speed in enumerate(speeds):
        now = past + step
        fading = np.exp(-step * STEP / ERRING)
        for drive in range(DRIVES):
            shape = shapes[drive]
            wanted = pursue(shape, along[drive], offset[drive], yaw[drive]) + fading * error[drive]
            before = steered[now - 1, drive]
            steered[now, drive] = before + following * (min(max(wanted, -limit), limit) - before)
            acting = (steered[now - waits[drive], drive] + steered[now - waits[drive] - 1, drive]) / 2
            moved = advance(shape, along[drive], offset[drive], yaw[drive], acting, speed * STEP)
            along[drive], offset[drive], yaw[drive] = moved
            furthest[drive] = max(furthest[drive], abs(offset[drive]))
    return float(np.mean(1 / (1 + np.exp((EDGE - furthest) / BLUR))))

"""One car's last few seconds: the lanes that were read, its speed and its controls.

An earlier reading, carried forward by the controls since, should agree with the present one. How well it does under
each of several delays tells how late the steering acts, and what is left over casts doubt on the reading.
"""

from math import atan, degrees, exp, nan
from typing import NamedTuple

import numpy as np

from ...compiling import compiler
from ...controllers.lane import SIZE
from ...controllers.nn.layers import Floats
from ...scenarios.simulator import WHEELBASE
from .forecast import STEP, draws, forecast
from .motion import REACH, STEERING_LAG, TO_SHAPE, Doubles, advance, curvature_of, direction, pursue

MEMORY = 4.0  # seconds
DELAYS = 10  # that are considered, a forecast's step apart
USUAL_DELAY = 0.05  # seconds: the least of them
LATE = 0.004  # the prior probability of each of the others
LOOKING_BACK = (0.5, 7.0)  # the most seconds and metres back to the reading that the present one is compared with
FORGETTING = 5.0  # seconds over which evidence of a delay fades
EVIDENCE = 10.0  # the weight of a second's comparisons, which overlap
LEAST_ERROR = 0.012  # radians
DOUBT = 1.0  # the deviation that is added to an offset, for each metre by which it was not foreseen
AGEING = 0.002  # radians by which a reading is worse for each metre driven since
FULL_LOCK = 30.0  # degrees
FASTEST = 100.0  # m/s; bounds a forecast's length
WHEEL, SPEED, TRUSTED, READING, DEVIATION = 0, 1, 2, 3, 3 + SIZE  # where each is in a row of the history

compiled = compiler(fastmath=True, error_model="numpy")


class LaneOutlook(NamedTuple):
    offset: float = nan  # metres to the right of the lane's middle
    departure: float = nan  # the chance of leaving the lane in the next seconds, at this speed
    overrun: float = nan  # the chance of leaving it even so, if the car soon brakes
    delay: float = nan  # seconds: the likeliest from a control to its effect


class LaneTracker:
    """For each frame, call `begin`, then `see` if the lane was read, and then `steer`. `limit` is in degrees."""

    def __init__(self, fps: float, limit: float) -> None:
        self._tick = 1 / fps
        self._limit = curvature_of(limit)
        self._history = np.zeros((round(MEMORY * fps) + 3, DEVIATION + SIZE), np.float32)  # the newest row last
        self._costs = np.zeros(DELAYS)
        self._doubt = 0.0
        self._steering = 0.0
        self._following = 1 - exp(-self._tick / STEERING_LAG)

    def begin(self, speed: float) -> None:
        history = self._history
        wheel = history.item(-2, WHEEL)
        history[-1, WHEEL] = wheel + self._following * (self._steering - wheel)
        history[:-1] = history[1:]
        history[-1, SPEED] = min(abs(speed), FASTEST)
        history[-1, TRUSTED] = 0

    def see(self, lanes: Floats, steering: float) -> LaneOutlook:
        """`lanes` are the networks' readings, and `steering` is what the controller means to do, in degrees."""
        history = self._history
        self._doubt, delays, wheels = _update(history, lanes, self._costs, self._doubt, self._tick)
        doubt = DOUBT * self._doubt
        chances = forecast(
            lanes, *draws(), doubt, delays, wheels, curvature_of(steering), self._limit, history.item(-1, SPEED)
        )
        return LaneOutlook(history.item(-1, READING), *chances, self._delay)

    @property
    def reading(self) -> tuple[Floats, Floats]:
        """The networks' joint one at the latest frame, and its deviations."""
        return self._history[-1, READING:DEVIATION], self._history[-1, DEVIATION:]

    def steer(self, steering: float) -> None:
        """What the car was told at the latest frame, in degrees. A second call replaces the first."""
        self._steering = curvature_of(steering)

    def distrust(self, frames: int) -> None:
        """Forget the readings of this frame and of so many before it."""
        self._history[-frames - 1 :, TRUSTED] = 0

    def by_memory(self) -> float:
        """Degrees that follow the surest lane remembered, from where the controls since have taken the car. Or NaN."""
        if not self._history[:, TRUSTED].any():
            return nan
        steering = degrees(atan(WHEELBASE * _by_memory(self._history, self._delay, self._tick)))
        return min(max(steering, -FULL_LOCK), FULL_LOCK)

    @property
    def _delay(self) -> float:
        return USUAL_DELAY + STEP * int((self._costs + _PRIOR_COSTS).argmin())


_PRIOR_COSTS = np.where(np.arange(DELAYS), -np.log(LATE), 0)


@compiled
def _shape(values: Floats) -> Floats:
    """Of a reading, or of its deviations."""
    shape = np.zeros(TO_SHAPE.shape[1], np.float32)
    for station in range(len(TO_SHAPE)):
        for point in range(len(shape)):
            shape[point] += values[1 + station] * TO_SHAPE[station, point]
    return shape


@compiled
def _reckon(history: Floats, first: int, shape: Floats, delay: float, tick: float) -> tuple[float, float, float]:
    """Where the car is now, in the lane that was read at row `first`."""
    late = round(delay / tick)
    along, offset, yaw = 0.0, float(history[first, READING]), 0.0
    for row in range(first, len(history) - 1):
        metres = tick * (history[row, SPEED] + history[row + 1, SPEED]) / 2
        along, offset, yaw = advance(shape, along, offset, yaw, history[max(row - late, 0), WHEEL], metres)
    return along, offset, yaw


@compiled
def _update(
    history: Floats, lanes: Floats, costs: Doubles, doubt: float, tick: float
) -> tuple[float, Doubles, Doubles]:
    """Note the readings and weigh the delays. Gives the doubt, the delays' probabilities and `forecast`'s wheels."""
    now = history[-1]
    now[TRUSTED] = 1
    for part in range(SIZE):
        now[READING + part] = lanes[:, 0, part].mean()
        now[DEVIATION + part] = np.sqrt(lanes[:, 0, part].var() + np.mean(lanes[:, 1, part] ** 2))

    seconds = min(LOOKING_BACK[0], LOOKING_BACK[1] / max(now[SPEED], 1.0))
    first = len(history) - 1 - max(round(seconds / tick), 1)
    costs *= np.exp(-tick / FORGETTING)
    if history[first, TRUSTED]:
        shape = _shape(history[first, READING:DEVIATION])
        deviations = _shape(history[first, DEVIATION:])
        seen = direction(_shape(now[READING:DEVIATION]), REACH)
        variance = direction(_shape(now[DEVIATION:]), REACH) ** 2 + LEAST_ERROR**2
        unforeseen = np.empty(DELAYS)
        for index in range(DELAYS):
            along, offset, yaw = _reckon(history, first, shape, USUAL_DELAY + STEP * index, tick)
            miss = direction(shape, along + REACH) - yaw - seen
            surprise = miss**2 / (variance + direction(deviations, along + REACH) ** 2)
            costs[index] += EVIDENCE * tick * 2.5 * np.log(1 + surprise / 4)  # Student's t, of four degrees of freedom
            unforeseen[index] = now[READING] - offset
        doubt += (1 - np.exp(-tick / LOOKING_BACK[0])) * (unforeseen[np.argmin(costs + _PRIOR_COSTS)] - doubt)

    odds = np.exp(np.min(costs + _PRIOR_COSTS) - costs - _PRIOR_COSTS)
    wheels = np.empty(DELAYS)
    for back in range(DELAYS):
        wheels[-1 - back] = history[max(len(history) - 2 - round(back * STEP / tick), 0), WHEEL]
    return doubt, odds / odds.sum(), wheels


@compiled
def _by_memory(history: Floats, delay: float, tick: float) -> float:
    surest = 0
    least = 1e9
    driven = 0.0
    for row in range(len(history) - 1, -1, -1):
        if history[row, TRUSTED]:
            deviations = history[row, DEVIATION:]
            unsure = deviations[0] / REACH + direction(_shape(deviations), driven + REACH) + AGEING * driven
            if unsure < least:
                surest = row
                least = unsure
        driven += tick * history[row, SPEED]
    shape = _shape(history[surest, READING:DEVIATION])
    along, offset, yaw = _reckon(history, surest, shape, delay, tick)
    # The controls that are still on their way will have acted before this one does.
    for row in range(max(len(history) - 1 - round((delay - USUAL_DELAY) / tick), 0), len(history) - 1):
        along, offset, yaw = advance(shape, along, offset, yaw, history[row, WHEEL], tick * history[-1, SPEED])
    return pursue(shape, along, offset, yaw)

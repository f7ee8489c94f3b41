"""The path that the car is about to drive, and where sightings lie against it."""

import numpy as np

from ...compiling import compiler
from ...controllers.lane import STATIONS
from ...controllers.nn.layers import Floats
from ...scenarios.simulator import CAR_LENGTH
from ..lane.motion import SPACING, Doubles

LENGTH = 56.0  # metres from the car's centre
POINTS = np.arange(0, LENGTH + 1, SPACING)
REJOINING = 6.0  # metres over which the car's offset from the lane's middle fades
ALIKE = 0.7  # the share of the directions' deviations that adds up along the path
BEND = 14.0  # metres for which the present steering is taken to last, where no lane is read
UNREAD = 0.03  # radians: the deviation of that guess
AHEAD, RIGHT, SPREAD = range(3)  # the columns of a path: metres from the car's centre, and their deviation sideways
DISTANCE, LEFT_END, RIGHT_END, DOUBT = range(4)  # those of a sighting's place

compiled = compiler(fastmath=True, error_model="numpy")


@compiled
def _traced(offset: float, directions: Doubles, deviations: Doubles) -> Doubles:
    """Those two are for each stretch between `POINTS`."""
    path = np.zeros((len(POINTS), 3))
    path[1:, AHEAD] = SPACING * np.cumsum(np.cos(directions))
    path[1:, RIGHT] = SPACING * np.cumsum(np.sin(directions))
    path[:, RIGHT] -= offset * (1 - np.exp(-POINTS / REJOINING))
    path[1:, SPREAD] = ALIKE * SPACING * np.cumsum(deviations)
    return path


@compiled
def along_lane(reading: Floats, deviation: Floats) -> Doubles:
    """From the networks' joint reading of the lane. Past its last station, the lane runs straight on."""
    middles = POINTS[1:] - SPACING / 2
    directions = np.interp(middles, STATIONS, reading[1:])
    return _traced(reading[0], directions, np.interp(middles, STATIONS, deviation[1:]))


@compiled
def along_bend(curvature: float) -> Doubles:
    middles = POINTS[1:] - SPACING / 2
    directions = curvature * np.minimum(middles, BEND)
    return _traced(0.0, directions, UNREAD + np.abs(directions) / 3)


@compiled
def placed(ends: Floats, camera_ahead: float, path: Doubles) -> Doubles:
    """Each sighting's metres along the path from the bumper, its ends' to the right of it, and the path's deviation."""
    places = np.empty((len(ends), 4))
    for number in range(len(ends)):
        one, one_aside = _located(ends[number, 0, 1] + camera_ahead, ends[number, 0, 0], path)
        other, other_aside = _located(ends[number, 1, 1] + camera_ahead, ends[number, 1, 0], path)
        along = min(one, other)
        spread = path[min(int(along / SPACING + 0.5), len(path) - 1), SPREAD]
        places[number] = along - CAR_LENGTH / 2, min(one_aside, other_aside), max(one_aside, other_aside), spread
    return places


@compiled
def _located(ahead: float, right: float, path: Doubles) -> tuple[float, float]:
    nearest = 0
    least = 1e9
    for point in range(len(path) - 1):
        squared = (ahead - path[point, AHEAD]) ** 2 + (right - path[point, RIGHT]) ** 2
        if squared < least:
            nearest = point
            least = squared
    forwards = (path[nearest + 1, AHEAD] - path[nearest, AHEAD]) / SPACING
    sideways = (path[nearest + 1, RIGHT] - path[nearest, RIGHT]) / SPACING
    ahead -= path[nearest, AHEAD]
    right -= path[nearest, RIGHT]
    return max(nearest * SPACING + ahead * forwards + right * sideways, 0.0), right * forwards - ahead * sideways

"""The true reading of the lane at each frame of a drive, from where the car was and how far off course."""

from collections.abc import Sequence
from math import isnan, nan

import numpy as np

from ...controllers.lane import SIZE, STATIONS
from ...controllers.nn.layers import Floats
from ...monitor.step import Observation
from ...scenarios.scenario import RouteSpec
from .paths import is_passing

CHORD = 1.0  # metres either side of a station, over which the lane's direction is taken
LEAST_STEP = 0.05  # metres; a car that moves less between two frames shows nothing of the lane's direction
SEEN = (4.0, 12.0)  # metres ahead of the car's centre, between which lines show it its lane


def true_readings(observations: Sequence[Observation]) -> Floats:
    """(frames, `SIZE`). NaN where it is not known: in a recording, and beyond the drive's end."""
    readings = np.full((len(observations), SIZE), nan, np.float32)
    rows = np.array(list(map(_place, observations)))
    known = np.flatnonzero(np.isfinite(rows).all(axis=1))
    moved = np.diff(rows[known, 0], prepend=-np.inf) > LEAST_STEP
    known = known[moved & (rows[known, 0] >= np.maximum.accumulate(rows[known, 0]))]
    if len(known) < 3:
        return readings
    along, x, y, yaw, offset, astray = rows[known].T

    # The route lies `offset` to the car's left, square to its own direction. Its heading is a first guess at that.
    direction = yaw
    route = x + 1j * y
    for _ in range(3):
        route = x + 1j * y - 1j * offset * np.exp(1j * direction)
        direction = np.angle(np.gradient(route, along))
    # While it passes something, the lane that the driver means to keep is not the route's.
    lane = route + 1j * (offset - astray) * np.exp(1j * direction)

    stations = along[:, None] + STATIONS
    chords = np.interp(stations + CHORD, along, lane, right=nan) - np.interp(stations - CHORD, along, lane)
    readings[known, 0] = astray
    readings[known, 1:] = np.unwrap(np.angle(chords * np.exp(-1j * yaw[:, None])))
    return readings


def is_ambiguous(road: RouteSpec | None, seen: Observation) -> bool:
    """Whether no image could tell which lane is the car's: it has neither lines nor the kerb beside it."""
    if not (road and road.unmarked and road.lanes_right and seen.state):
        return False
    return road.unmarked[0] - SEEN[0] <= seen.state.along <= road.unmarked[1] - SEEN[1]


def _place(seen: Observation) -> tuple[float, ...]:
    state = seen.state
    if state is None:
        return (nan,) * 6
    astray = seen.reference_offset
    if isnan(astray) and not is_passing(seen):  # a person, or an older run: the lane is taken to be the route's
        astray = state.offset
    return state.along, *state.pose, state.offset, astray

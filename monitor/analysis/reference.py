"""The right steering at each logged step, against which a network's is judged."""

from math import radians
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...scenarios.episode import draw_episode
from ...scenarios.expert import Expert
from ...scenarios.geometry import Pose
from ...scenarios.route import Lanes, Route
from ...scenarios.runner import State
from ...scenarios.weather import WEATHERS
from ..logformat import Cell
from ..safety.evidence import Columns

_STATE = ("x", "y", "yaw", "speed", "gap", "severity")
REFERENCE_COLUMNS = (*_STATE, "reference_steering")


def right_steering(cell: Cell, seed: int, rows: NDArray[Any] | Columns) -> NDArray[np.float64]:
    """In degrees, for an episode's first rows: the log's reference, or else what the expert would have steered.

    The expert chooses a lane as it goes, so no step may be left out. It also knows what no log shows, such as which
    obstacles will never move, so it is given the episode that the seed draws.
    """
    logged = rows["reference_steering"].astype(np.float64)
    route = driven_route(cell) if np.isnan(logged).any() else None
    if not (route and cell.scenario):
        return logged
    episode = draw_episode(cell.scenario, route, WEATHERS[cell.weather], seed)
    expert = Expert(episode)
    along = episode.along
    steering = []
    for x, y, yaw, speed, gap, severity in zip(*(rows[name].tolist() for name in _STATE), strict=True):
        along, offset = route.locate(x, y, along)
        state = State(Pose(x, y, radians(yaw)), speed, along, offset, gap, severity, obstacles=())
        steering.append(expert.steering(state))
    return np.where(np.isnan(logged), steering, logged)


def driven_route(cell: Cell) -> Route | None:
    """With its lanes. None unless a simulator was driven."""
    if not (cell.scenario and len(cell.route) > 1 and cell.weather in WEATHERS):
        return None
    route = Route(np.array(cell.route))
    spec = cell.scenario.in_town if cell.town else cell.scenario.route
    route.lanes = cell.lanes or Lanes(spec.lane_width, spec.lanes_left, spec.lanes_right)
    return route

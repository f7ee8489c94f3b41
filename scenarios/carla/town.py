"""The driving lanes of an OpenDRIVE map, as a graph of places a metre apart."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from math import radians
from typing import Any

import carla
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ...errors import SteerwatchError

STEP = 1.0  # metres between places

Places = NDArray[np.intp]
LaneId = tuple[int, int, int]  # road, section, lane


@dataclass(frozen=True)
class Lane:
    """One lane of one section of road."""

    places: Places  # in driving order
    markings: tuple[tuple[str, str], ...]  # left, then right: CARLA's names for the type and the colour


class Town:
    """Each array has a row for each place. Angles are in radians."""

    def __init__(self, name: str, opendrive: str) -> None:
        self.name = name
        lanes = _lanes(name, opendrive)
        waypoints = [waypoint for lane in lanes.values() for waypoint in lane]
        table = np.array([_row(waypoint, lanes) for waypoint in waypoints])
        self.xy, self.height, self.yaw, self.pitch, self.width = table[:, :2], *table.T[2:6]
        self.in_junction, self.lanes_beside = table[:, 6] > 0, table[:, 7:].astype(int)  # left, right; going our way
        self.tree = KDTree(self.xy)

        ends = np.cumsum([len(lane) for lane in lanes.values()])
        places = dict(zip(lanes, np.split(np.arange(len(waypoints)), ends[:-1]), strict=True))
        self.lanes = [Lane(places[key], _markings(lane[len(lane) // 2])) for key, lane in lanes.items()]
        links = [pair for own in places.values() for pair in pairwise(own)]
        links += [(places[key][-1], places[onward][0]) for key in lanes for onward in _onward(key, lanes)]
        here, there = np.array(links, np.int32).reshape(-1, 2).T
        metres = np.hypot(*(self.xy[there] - self.xy[here]).T) + 1e-6  # a sparse matrix has no links of length 0
        self.graph = csr_array((metres, (here, there)), shape=(len(waypoints),) * 2)

    def successors(self, place: int) -> Places:
        return self.graph.indices[self.graph.indptr[place] : self.graph.indptr[place + 1]].astype(np.intp)

    def waypoints(self, path: Places, every: int) -> tuple[tuple[float, ...], ...]:
        """A path's ends and every so many of its places, as (x, y, yaw in degrees)."""
        kept = path[np.linspace(0, len(path) - 1, max(len(path) // every, 2)).round().astype(int)]
        return tuple(map(tuple, np.column_stack([self.xy[kept], np.degrees(self.yaw[kept])]).round(3).tolist()))


def _lanes(name: str, opendrive: str) -> dict[LaneId, list[carla.Waypoint]]:
    try:
        waypoints = carla.Map(name, opendrive).generate_waypoints(STEP)
    except RuntimeError as error:
        raise SteerwatchError(f"{name} is not an OpenDRIVE map that CARLA can read ({error}).") from None
    if not waypoints:
        raise SteerwatchError(f'{name} has no lanes of type "driving". Give an OpenDRIVE map that has some.')
    lanes: dict[LaneId, list[carla.Waypoint]] = defaultdict(list)
    for waypoint in waypoints:
        lanes[_lane_of(waypoint)].append(waypoint)
    return {key: sorted(lane, key=_progress) for key, lane in lanes.items()}


def _lane_of(waypoint: carla.Waypoint) -> LaneId:
    return waypoint.road_id, waypoint.section_id, waypoint.lane_id


def _progress(waypoint: carla.Waypoint) -> float:
    return waypoint.s if _forwards(waypoint) else -waypoint.s


def _forwards(waypoint: Any) -> bool:
    """Whether the lane runs the way that its road is measured."""
    return (waypoint.lane_id < 0) == waypoint.is_rht


def _onward(key: LaneId, lanes: dict[LaneId, list[carla.Waypoint]]) -> set[LaneId]:
    """The lanes that one leads into, looking past any that are too short to hold a place."""
    last, found = lanes[key][-1], set()
    frontier = [last]
    for _ in range(8):
        reached, frontier = [onward for waypoint in frontier for onward in waypoint.next(STEP / 2)], []
        for waypoint in reached:
            lane = _lane_of(waypoint)
            if lane in lanes and (lane != key or _progress(waypoint) < _progress(last)):
                found.add(lane)
            else:
                frontier.append(waypoint)
    return found


def _row(waypoint: carla.Waypoint, lanes: dict[LaneId, list[carla.Waypoint]]) -> tuple[float, ...]:
    road, section, lane = _lane_of(waypoint)
    beside = []
    for side in (1, -1) if _forwards(waypoint) else (-1, 1):
        count = 0
        while (road, section, lane + side * (count + 1)) in lanes:  # there is no lane 0, so this stops at the middle
            count += 1
        beside.append(count)
    transform = waypoint.transform
    at, turned = transform.location, transform.rotation
    pitch = (turned.pitch + 180) % 360 - 180
    return at.x, at.y, at.z, radians(turned.yaw), radians(pitch), waypoint.lane_width, waypoint.is_junction, *beside


def _markings(waypoint: carla.Waypoint) -> tuple[tuple[str, str], ...]:
    sides = waypoint.left_lane_marking, waypoint.right_lane_marking
    return tuple((str(side.type), str(side.color)) if side else ("NONE", "") for side in sides)

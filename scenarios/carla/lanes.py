"""Reading an OpenDRIVE map's driving lanes with CARLA's client."""

from collections import defaultdict
from math import radians
from typing import Any

import carla

from ...errors import SteerwatchError
from ..maps.lanes import MapLane, Place

STEP = 1.0  # metres between places

LaneId = tuple[int, int, int]  # road, section, lane


def read_lanes(name: str, opendrive: str) -> list[MapLane]:
    try:
        return _read(name, opendrive)
    except (RuntimeError, IndexError, ValueError) as error:  # what C++'s exceptions become
        raise SteerwatchError(f"{name} is not an OpenDRIVE map that CARLA can read ({error}).") from None


def road_pose(name: str, opendrive: str, road: int, lane: int, along: float) -> tuple[float, float, float] | None:
    """Of a lane's middle, facing the way that it is driven. Lane 0 faces the way that the road is measured."""
    waypoint = carla.Map(name, opendrive).get_waypoint_xodr(road, lane, along) if min(road, along) >= 0 else None
    if waypoint is None:
        return None
    at = waypoint.transform
    return at.location.x, at.location.y, radians(at.rotation.yaw)


def lane_at(name: str, opendrive: str, x: float, y: float) -> tuple[int, bool]:
    waypoint = carla.Map(name, opendrive).get_waypoint(carla.Location(x, y))
    return waypoint.lane_id, _forwards(waypoint)


def _read(name: str, opendrive: str) -> list[MapLane]:
    lanes = _lanes(name, opendrive)
    numbers = {key: number for number, key in enumerate(lanes)}
    return [
        MapLane(
            [_place(waypoint, lanes) for waypoint in lane],
            _markings(lane[len(lane) // 2]),
            sorted(numbers[onward] for onward in _onward(key, lanes)),
        )
        for key, lane in lanes.items()
    ]


def _lanes(name: str, opendrive: str) -> dict[LaneId, list[carla.Waypoint]]:
    waypoints = carla.Map(name, opendrive).generate_waypoints(STEP)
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
    return (waypoint.lane_id < 0) == getattr(waypoint, "is_rht", True)  # 0.9.15 knows only right-hand traffic


def _onward(key: LaneId, lanes: dict[LaneId, list[carla.Waypoint]]) -> set[LaneId]:
    """The lanes that one leads into, looking past any that are too short to hold a place."""
    last = lanes[key][-1]
    found = set()
    frontier = [last]
    for _ in range(8):
        reached = [onward for waypoint in frontier for onward in waypoint.next(STEP / 2)]
        frontier = []
        for waypoint in reached:
            lane = _lane_of(waypoint)
            if lane in lanes and (lane != key or _progress(waypoint) < _progress(last)):
                found.add(lane)
            else:
                frontier.append(waypoint)
    return found


def _place(waypoint: carla.Waypoint, lanes: dict[LaneId, list[carla.Waypoint]]) -> Place:
    road, section, lane = _lane_of(waypoint)
    beside = []
    for side in (1, -1) if _forwards(waypoint) else (-1, 1):
        count = 0
        while (road, section, lane + side * (count + 1)) in lanes:  # there is no lane 0, so this stops at the middle
            count += 1
        beside.append(count)
    transform = waypoint.transform
    at = transform.location
    turned = transform.rotation
    pitch = (turned.pitch + 180) % 360 - 180
    return Place(
        at.x, at.y, at.z, radians(turned.yaw), radians(pitch), waypoint.lane_width, waypoint.is_junction, *beside
    )


def _markings(waypoint: carla.Waypoint) -> tuple[tuple[str, str], ...]:
    sides = waypoint.left_lane_marking, waypoint.right_lane_marking
    return tuple((str(side.type), str(side.color)) if side else ("NONE", "") for side in sides)

"""A map's driving lanes as plain data, which CARLA's client process can send."""

from dataclasses import dataclass
from typing import NamedTuple


class Place(NamedTuple):
    """A point in the middle of a lane. Angles are in radians."""

    x: float
    y: float
    height: float
    yaw: float
    pitch: float
    width: float
    in_junction: bool
    lanes_left: int  # going our way
    lanes_right: int


@dataclass(frozen=True)
class MapLane:
    """One driving lane of one section of road."""

    places: list[Place]  # in driving order
    markings: tuple[tuple[str, str], ...]  # left, then right: CARLA's names for the type and the colour
    onward: list[int]  # the lanes that it leads into, by their place in the map's list

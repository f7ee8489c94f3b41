"""The driving lanes of an OpenDRIVE map, as a graph of places a metre apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ...errors import SteerwatchError
from .lanes import MapLane

MAX_METRES = 2_000_000  # of road in a map, and of any coordinate
MAX_STRIDE = 100  # metres: the widest lane, and the longest jump from one place to the next

Places = NDArray[np.intp]


@dataclass(frozen=True)
class Lane:
    """One lane of one section of road."""

    places: Places  # in driving order
    markings: tuple[tuple[str, str], ...]  # left, then right: CARLA's names for the type and the colour


class Town:
    """Each array has a row for each place. Angles are in radians."""

    def __init__(self, name: str, lanes: Sequence[MapLane]) -> None:
        self.name = name
        table = np.array([place for lane in lanes for place in lane.places])  # a column for each field of `Place`
        if not (np.abs(table) <= MAX_METRES).all():
            raise faulty_map(name, f"a lane's place or width is not a number within {MAX_METRES:,} m")
        self.xy = table[:, :2]
        self.height, self.yaw, self.pitch, self.width = table.T[2:6]
        self.in_junction = table[:, 6] > 0
        self.lanes_beside = table[:, 7:].astype(int)  # left, right; going our way
        self.tree = KDTree(self.xy)

        ends = np.cumsum([len(lane.places) for lane in lanes])
        places = np.split(np.arange(len(table)), ends[:-1])
        self.lanes = [Lane(own, lane.markings) for own, lane in zip(places, lanes, strict=True)]
        links = [pair for own in places for pair in pairwise(own)]
        for own, lane in zip(places, lanes, strict=True):
            links += [(own[-1], places[onward][0]) for onward in lane.onward]
        here, there = np.array(links, np.int32).reshape(-1, 2).T
        metres = np.hypot(*(self.xy[there] - self.xy[here]).T) + 1e-6  # a sparse matrix has no links of length 0
        jumps = np.r_[here[metres > MAX_STRIDE], np.flatnonzero(np.abs(self.width) > MAX_STRIDE)]
        if len(jumps):
            x, y = self.xy[jumps[0]]
            raise faulty_map(name, f"the lane at ({x:.0f}, {y:.0f}) has a gap or a width of over {MAX_STRIDE} m")
        self.graph = csr_array((metres, (here, there)), shape=(len(table),) * 2)

    def successors(self, place: int) -> Places:
        return self.graph.indices[self.graph.indptr[place] : self.graph.indptr[place + 1]].astype(np.intp)

    def near(self, points: NDArray[np.float64], metres: float) -> NDArray[np.bool_]:
        """Whether each place is within so many metres of any of the points."""
        found = np.zeros(len(self.xy), bool)
        for places in self.tree.query_ball_point(points, metres):
            found[places] = True
        return found

    def waypoints(self, path: Places, every: int) -> tuple[tuple[float, ...], ...]:
        """A path's ends and every so many of its places, as (x, y, yaw in degrees)."""
        kept = path[np.linspace(0, len(path) - 1, max(len(path) // every, 2)).round().astype(int)]
        return tuple(map(tuple, np.column_stack([self.xy[kept], np.degrees(self.yaw[kept])]).round(3).tolist()))


def faulty_map(name: str, fault: str) -> SteerwatchError:
    return SteerwatchError(f"{name} is not an OpenDRIVE map that can be driven: {fault}. Export it again.")

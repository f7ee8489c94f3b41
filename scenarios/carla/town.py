"""The driving lanes of an OpenDRIVE map, as a graph of places a metre apart."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from ...errors import SteerwatchError
from .messages import MapLane
from .process import LAUNCH, ClientFailed, ClientProcess

SECONDS_A_BYTE = 5e-6  # allowed for reading a map; CARLA's towns take a twentieth of that

Places = NDArray[np.intp]


@dataclass(frozen=True)
class Lane:
    """One lane of one section of road."""

    places: Places  # in driving order
    markings: tuple[tuple[str, str], ...]  # left, then right: CARLA's names for the type and the colour


class Town:
    """Each array has a row for each place. Angles are in radians."""

    def __init__(self, name: str, opendrive: str) -> None:
        self.name = name
        lanes = _read_lanes(name, opendrive)
        table = np.array([place for lane in lanes for place in lane.places])
        self.xy, self.height, self.yaw, self.pitch, self.width = table[:, :2], *table.T[2:6]
        self.in_junction, self.lanes_beside = table[:, 6] > 0, table[:, 7:].astype(int)  # left, right; going our way
        self.tree = KDTree(self.xy)

        ends = np.cumsum([len(lane.places) for lane in lanes])
        places = np.split(np.arange(len(table)), ends[:-1])
        self.lanes = [Lane(own, lane.markings) for own, lane in zip(places, lanes, strict=True)]
        links = [pair for own in places for pair in pairwise(own)]
        links += [
            (own[-1], places[onward][0]) for own, lane in zip(places, lanes, strict=True) for onward in lane.onward
        ]
        here, there = np.array(links, np.int32).reshape(-1, 2).T
        metres = np.hypot(*(self.xy[there] - self.xy[here]).T) + 1e-6  # a sparse matrix has no links of length 0
        self.graph = csr_array((metres, (here, there)), shape=(len(table),) * 2)

    def successors(self, place: int) -> Places:
        return self.graph.indices[self.graph.indptr[place] : self.graph.indptr[place + 1]].astype(np.intp)

    def waypoints(self, path: Places, every: int) -> tuple[tuple[float, ...], ...]:
        """A path's ends and every so many of its places, as (x, y, yaw in degrees)."""
        kept = path[np.linspace(0, len(path) - 1, max(len(path) // every, 2)).round().astype(int)]
        return tuple(map(tuple, np.column_stack([self.xy[kept], np.degrees(self.yaw[kept])]).round(3).tolist()))


def _read_lanes(name: str, opendrive: str) -> list[MapLane]:
    """In a process of its own, because a faulty map can crash CARLA's reader."""
    process = ClientProcess()
    try:
        return process.call(LAUNCH + SECONDS_A_BYTE * len(opendrive), "lanes", name, opendrive)
    except ClientFailed as failure:
        raise SteerwatchError(
            f"{name} is not an OpenDRIVE map that CARLA can read: its client {failure.how}. Check the map's roads and "
            "their links, or export it again."
        ) from None
    finally:
        process.close(0)

"""What a story needs of its map: places by road and lane, and the way along a lane from there."""

from functools import lru_cache
from math import cos, degrees, radians
from pathlib import Path
from typing import Any

import numpy as np

from ..carla.opendrive import ask_map
from ..embedded.opendrive import read_map, read_town
from ..geometry import Pose
from ..maps.planner import ALIGNED, SNAP
from ..maps.town import Places

STRAIGHT_ON = radians(30)  # the most that a way through a junction turns
ASKEW = 20  # metres that a radian counts for; in a junction, lanes of many directions cross
LOOKING_PAST = 40  # places beyond a fork, at which its branches' directions are compared


class Roads:
    def __init__(self, path: Path) -> None:
        self.file = str(path.resolve())
        self.town = read_town(self.file)

    def pose(self, road: int, lane: int, along: float) -> Pose | None:
        """Of a lane's middle, facing the way that it is driven. Lane 0 is the road's reference line."""
        found = _asked(self.file, "road_pose", road, lane, along)
        return found and Pose(*found)

    def lane(self, pose: Pose) -> tuple[int, bool]:
        """The number of the nearest, and whether it runs the way that its road is measured."""
        return _asked(self.file, "lane_at", pose.x, pose.y)

    def place(self, pose: Pose) -> int | None:
        """The nearest in a lane that runs that way."""
        town = self.town
        near = np.array(town.tree.query_ball_point(pose[:2], SNAP), int)
        near = near[np.cos(town.yaw[near] - pose.yaw) > cos(ALIGNED)]
        misses = np.hypot(*(town.xy[near] - pose[:2]).T) + ASKEW * np.abs(np.sin(town.yaw[near] - pose.yaw))
        return int(near[misses.argmin()]) if len(near) else None

    def onwards(self, place: int, metres: float, may_turn: bool) -> Places:
        """Along the lane and straight over junctions, up to any that has no such way, or until it comes round."""
        town = self.town
        path = [place]
        seen = {place}
        while len(path) <= metres + 1 and len(branches := town.successors(path[-1])):
            enters = not town.in_junction[path[-1]] and town.in_junction[branches].any()
            turns = [self._turn(path[-1], own) if enters or len(branches) > 1 else 0.0 for own in branches]
            onward = int(branches[np.argmin(turns)])
            if onward in seen or (min(turns) > STRAIGHT_ON and not may_turn):
                break
            path.append(onward)
            seen.add(onward)
        return np.array(path)

    def _turn(self, before: int, place: int) -> float:
        """By the time that it has left any junction."""
        town = self.town
        for _ in range(LOOKING_PAST):
            onward = town.successors(place)
            if not (len(onward) and town.in_junction[place]):
                break
            place = int(onward[0])
        return float(np.arccos(np.cos(town.yaw[place] - town.yaw[before])))


def straight_on(pose: Pose, metres: float) -> tuple[tuple[float, float, float], ...]:
    return tuple((*pose.moved(ahead)[:2], degrees(pose.yaw)) for ahead in (0, metres))


@lru_cache(4096)
def _asked(file: str, question: str, *arguments: float) -> Any:
    return ask_map(Path(file).stem, read_map(file), question, *arguments)

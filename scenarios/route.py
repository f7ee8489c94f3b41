"""The line that a car should follow, and where a point lies against it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .geometry import Pose

Points = NDArray[np.float64]

SPACING = 0.25  # metres between stored points, at most
SEARCH = 8.0  # a car is looked for this near its last place, so that a route may cross itself


class Lanes(NamedTuple):
    width: float  # metres
    left: int  # beside the route's own, going its way
    right: int


class Route:
    """A polyline, resampled evenly. Beyond its ends it runs straight on."""

    town: str | None = None  # the map that it was planned on
    lanes: Lanes | None = None  # as a map has them; without one, they are as the scenario says

    def __init__(self, points: Points) -> None:
        along = _distances(points)
        self.length = float(along[-1])
        even = np.linspace(0, self.length, int(np.ceil(self.length / SPACING)) + 1)
        self.points = np.column_stack([np.interp(even, along, axis) for axis in points.T])
        self.spacing = float(even[1])
        heading = np.gradient(self.points, axis=0)
        self.yaw = np.unwrap(np.arctan2(heading[:, 1], heading[:, 0]))
        self._complex = self.points[:, 0] + 1j * self.points[:, 1]

    @classmethod
    def through(cls, waypoints: Sequence[Sequence[float]]) -> "Route":
        """A smooth curve through (x, y) or (x, y, yaw in degrees)."""
        from scipy.interpolate import CubicHermiteSpline

        points = np.array([point[:2] for point in waypoints], float)
        along = _distances(points)
        tangents = np.gradient(points, along, axis=0)
        for index, point in enumerate(waypoints):
            if len(point) == 3:
                tangents[index] = np.cos(np.radians(point[2])), np.sin(np.radians(point[2]))
        fine = np.linspace(0, along[-1], int(along[-1] / SPACING * 2) + 2)
        return cls(CubicHermiteSpline(along, points, tangents)(fine))

    def pose(self, along: float, offset: float = 0.0) -> Pose:
        """The pose `along` metres from the start and `offset` metres to the right."""
        index = min(max(round(along / self.spacing), 0), len(self.points) - 1)
        return self._stored(index).moved(along - index * self.spacing, offset)

    def locate(self, x: float, y: float, near: float) -> tuple[float, float]:
        """A point's distance along the route and its offset to the right, given roughly the former."""
        first = min(max(int((near - SEARCH) / self.spacing), 0), len(self.points) - 1)
        window = self._complex[first : first + int(2 * SEARCH / self.spacing)]
        index = first + int(np.abs(window - complex(x, y)).argmin())
        ahead, right = self._stored(index).relative(x, y)
        return index * self.spacing + ahead, right

    def _stored(self, index: int) -> Pose:
        return Pose(self.points.item(index, 0), self.points.item(index, 1), self.yaw.item(index))


def _distances(points: Points) -> Points:
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])

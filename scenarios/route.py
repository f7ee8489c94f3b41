"""The line that a car should follow, and where a point lies against it."""

from collections.abc import Sequence
from functools import cached_property
from math import inf, pi, radians
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .geometry import Pose

Points = NDArray[np.float64]

SPACING = 0.25  # metres between stored points, at most
SEARCH = 8.0  # a car is looked for this near its last place, so that a route may cross itself

SAME_PLACE = 0.3  # metres between a route's end and a part of itself, for the one to lie on the other
SAME_WAY = radians(10)
LINK_REACH = 40.0  # metres: the longest gap in a lap that is bridged
LINK_ANGLE = radians(45)  # the most between a link's chord and the route at either end
LINK_RADIUS = 10.0  # metres, at least
CORNER = radians(125)  # a route that turns more where its ends meet is there and back, and no lap


class Lanes(NamedTuple):
    width: float  # metres
    left: int  # beside the route's own, going its way
    right: int


class Link(NamedTuple):
    """How a route's end leads back onto the route."""

    onto: float  # metres along the route
    bridge: "Route | None" = None  # across the gap, if there is one

    @property
    def length(self) -> float:
        return self.bridge.length if self.bridge else 0.0


class Route:
    """A polyline, resampled evenly. Beyond an end it runs straight on, or round again if it is a lap."""

    town: str | None = None  # the map that it was planned on
    lanes: Lanes | None = None  # as a map has them; without one, they are as the scenario says

    def __init__(self, points: Points) -> None:
        along = distances_along(points)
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
        along = distances_along(points)
        tangents = np.gradient(points, along, axis=0)
        if _is_lap(points, tangents):  # its ends are one place, with a neighbour on either side
            around = [along[-2] - along[-1], 0, along[1]]
            tangents[[0, -1]] = np.gradient(points[[-2, 0, 1]], around, axis=0)[1]
            for end in (waypoints[0], waypoints[-1]):
                if len(end) == 3:
                    tangents[[0, -1]] = _direction(end[2])
        for index, point in enumerate(waypoints):
            if len(point) == 3:
                tangents[index] = _direction(point[2])
        fine = np.linspace(0, along[-1], int(along[-1] / SPACING * 2) + 2)
        return cls(CubicHermiteSpline(along, points, tangents)(fine))

    def pose(self, along: float, offset: float = 0.0) -> Pose:
        """The pose `along` metres from the start and `offset` metres to the right."""
        if along > self.length and self.link:
            link = self.link
            past = (along - self.length) % (link.length + self.length - link.onto)
            if link.bridge and past < link.length:
                return link.bridge.pose(past, offset)
            along = link.onto + past - link.length
        elif along < 0 and self.backwards.link:
            x, y, yaw = self.backwards.pose(self.length - along, -offset)
            return Pose(x, y, yaw - pi)
        index = min(max(round(along / self.spacing), 0), len(self.points) - 1)
        return self._stored(index).moved(along - index * self.spacing, offset)

    @cached_property
    def curvature(self) -> Points:
        """At each point, in 1/m to the right, over the few metres that a car is long."""
        along = self.spacing * np.arange(len(self.yaw))
        return (np.interp(along + 2, along, self.yaw) - np.interp(along - 2, along, self.yaw)) / 4

    @cached_property
    def backwards(self) -> "Route":
        return Route(self.points[::-1])

    @cached_property
    def link(self) -> Link | None:
        """To the nearest earlier part that the end lies on, or that a gentle bend would reach."""
        earlier = max(int((self.length - LINK_REACH) / self.spacing), 0)
        chords = self._complex[:earlier] - self._complex[-1]
        gaps = np.abs(chords)
        on_it = (gaps <= SAME_PLACE) & (np.abs(_wrapped(self.yaw[:earlier] - self.yaw[-1])) <= SAME_WAY)
        if on_it.any():
            return Link(int(np.where(on_it, gaps, inf).argmin()) * self.spacing)
        leaving = _wrapped(np.angle(chords) - self.yaw[-1])
        arriving = _wrapped(self.yaw[:earlier] - np.angle(chords))
        # A cubic curve bends most at its ends, by this over its length.
        bend = np.maximum(np.abs(4 * leaving - 2 * arriving), np.abs(4 * arriving - 2 * leaving))
        gentle = (np.maximum(np.abs(leaving), np.abs(arriving)) <= LINK_ANGLE) & (bend * LINK_RADIUS < gaps)
        reached = gentle & (gaps > SAME_PLACE) & (gaps <= LINK_REACH)
        if not reached.any():
            return None
        index = int(np.where(reached, gaps, inf).argmin())
        ends = [(x, y, np.degrees(yaw)) for x, y, yaw in map(self._stored, (-1, index))]
        return Link(index * self.spacing, Route.through(ends))

    def locate(self, x: float, y: float, near: float) -> tuple[float, float]:
        """A point's distance along the route and its offset to the right, given roughly the former."""
        first = min(max(int((near - SEARCH) / self.spacing), 0), len(self.points) - 1)
        window = self._complex[first : first + int(2 * SEARCH / self.spacing)]
        index = first + int(np.abs(window - complex(x, y)).argmin())
        ahead, right = self._stored(index).relative(x, y)
        return index * self.spacing + ahead, right

    def _stored(self, index: int) -> Pose:
        return Pose(self.points.item(index, 0), self.points.item(index, 1), self.yaw.item(index))


def _direction(degrees: float) -> tuple[float, float]:
    return np.cos(np.radians(degrees)), np.sin(np.radians(degrees))


def _wrapped(angles: Points) -> Points:
    return (angles + pi) % (2 * pi) - pi


def _is_lap(points: Points, tangents: Points) -> bool:
    meet = len(points) > 3 and np.hypot(*(points[-1] - points[0])) <= SAME_PLACE
    return bool(meet and tangents[0] @ tangents[-1] > np.cos(CORNER))


def distances_along(points: Points) -> Points:
    """Metres from the first point to each, by way of those between."""
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])

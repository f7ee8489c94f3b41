"""Poses and footprints on the ground.

The frame is CARLA's: facing +x, +y is to the right, and yaw rises in a right turn.
"""

from collections.abc import Iterable
from math import cos, dist, hypot, inf, sin
from typing import NamedTuple


class Pose(NamedTuple):
    x: float  # metres
    y: float
    yaw: float  # radians

    def relative(self, x: float, y: float) -> tuple[float, float]:
        """A point as (ahead, to the right) of this pose."""
        dx, dy = x - self.x, y - self.y
        return dx * cos(self.yaw) + dy * sin(self.yaw), dy * cos(self.yaw) - dx * sin(self.yaw)

    def moved(self, ahead: float, right: float = 0.0) -> "Pose":
        cos_yaw = cos(self.yaw)
        sin_yaw = sin(self.yaw)
        return Pose(self.x + ahead * cos_yaw - right * sin_yaw, self.y + ahead * sin_yaw + right * cos_yaw, self.yaw)


class Footprint(NamedTuple):
    centre: Pose
    length: float
    width: float


def gap(one: Footprint, other: Footprint) -> float:
    """The distance between two rectangles: 0 when they touch or overlap."""
    apart = False  # whether some side of either has the other wholly beyond it
    nearest = inf
    for box, second in ((one, other), (other, one)):
        corners = [
            box.centre.relative(*second.centre.moved(ahead * second.length, right * second.width)[:2])
            for ahead in (-0.5, 0.5)
            for right in (-0.5, 0.5)
        ]
        for values, half in zip(zip(*corners, strict=True), (box.length / 2, box.width / 2), strict=True):
            apart = apart or min(values) > half or max(values) < -half
        for x, y in corners:
            nearest = min(nearest, hypot(max(abs(x) - box.length / 2, 0), max(abs(y) - box.width / 2, 0)))
    return nearest if apart else 0.0


def least_gap(one: Footprint, others: Iterable[Footprint]) -> float:
    """Infinite without any. Circles about the rectangles rule out most of a busy street at once."""

    def at_least(other: Footprint) -> float:
        radii = (hypot(one.length, one.width) + hypot(other.length, other.width)) / 2
        return dist(one.centre[:2], other.centre[:2]) - radii

    least = inf
    for other in sorted(others, key=at_least):
        if at_least(other) >= least:
            break
        least = min(least, gap(one, other))
    return least

"""From a scenario's coordinates to a route along a map's lanes. Road numbers differ between releases; places do not."""

from itertools import pairwise
from math import dist, radians

import numpy as np
from scipy.sparse.csgraph import dijkstra

from ...errors import SteerwatchError
from ..route import Lanes, Route, distances_along
from ..scenario import RouteSpec
from .town import Places, Town

SNAP = 3.0  # metres from a point to the middle of its lane, at most
ALIGNED = radians(45)
MISS_COST = 10  # metres of route that are worth a metre's miss of a point
LEAST_LEG = 3.0  # metres; closer points add nothing

Point = tuple[float, ...]  # x, y and perhaps yaw in degrees
Ways = dict[int, tuple[float, list[int]]]  # by their last place: the cost, and the places passed


class TownRoute(Route):
    """A route that knows the lie of the road."""

    def __init__(self, town: Town, path: Places) -> None:
        super().__init__(Route.through(town.waypoints(path, every=2)).points)
        self.town = town.name
        self._along = distances_along(town.xy[path])
        self._height = town.height[path]
        self._pitch = town.pitch[path]
        self.lanes = lanes_along(town, path)

    def ground(self, along: float) -> tuple[float, float]:
        """The road's height in metres and its pitch in radians."""
        return float(np.interp(along, self._along, self._height)), float(np.interp(along, self._along, self._pitch))


def lanes_along(town: Town, path: Places) -> Lanes:
    """The lanes that run beside the whole path. In a junction each lane is a road of its own, and has none."""
    open_road = path[~town.in_junction[path]]
    left, right = town.lanes_beside[open_road].min(axis=0).tolist() if len(open_road) else (0, 0)
    return Lanes(float(np.median(town.width[path])), left, right)


def plan_route(town: Town, spec: RouteSpec) -> TownRoute:
    """The shortest way along the lanes that passes close to every point. It never changes lane."""
    points = [spec.points[0]]
    for point in spec.points[1:-1]:
        if min(dist(point[:2], points[-1][:2]), dist(point[:2], spec.points[-1][:2])) >= LEAST_LEG:
            points.append(point)
    points.append(spec.points[-1])

    # Lanes overlap in junctions, so each point keeps its best way from the start in every lane near it.
    ways = {place: (cost, [place]) for place, cost in _near(town, points[0]).items()}
    for before, point in pairwise(points):
        ways = _extended(town, ways, before, point)
    path = np.array(min(ways.values())[1])
    if len(path) < 6:
        raise SteerwatchError(f"The route is only {len(path) - 1} m long in {town.name}. Move its points apart.")
    return TownRoute(town, path)


def _extended(town: Town, ways: Ways, before: Point, point: Point) -> Ways:
    """The best ways to the places near `point`, from those to the places near the point `before` it."""
    longest = 3 * dist(before[:2], point[:2]) + 30
    starts = list(ways)
    metres, previous = dijkstra(town.graph, indices=starts, limit=longest, return_predecessors=True)
    metres += np.array([[cost] for cost, _ in ways.values()])
    onward = {}
    for place, miss in _near(town, point).items():
        best = int(metres[:, place].argmin())
        if np.isfinite(metres[best, place]):
            leg = [place]  # backwards
            while leg[-1] != starts[best]:
                leg.append(int(previous[best, leg[-1]]))
            _, path = ways[starts[best]]
            onward[place] = metres[best, place] + miss, path + leg[-2::-1]
    if not onward:
        raise SteerwatchError(
            f"No lane of {town.name} leads from {_named(before)} to {_named(point)} within {longest:.0f} m. "
            "Put the points in one lane, in its direction of travel, and add some between them at each turn."
        )
    return onward


def _near(town: Town, point: Point) -> dict[int, float]:
    """The places that a point may mean, and the cost of each one's miss."""
    places = np.array(town.tree.query_ball_point(point[:2], SNAP), int)
    if len(point) == 3:
        places = places[np.cos(town.yaw[places] - radians(point[2])) > np.cos(ALIGNED)]
    if not len(places):
        _, nearest = town.tree.query(point[:2])
        yaw = (np.degrees(town.yaw[nearest]) + 180) % 360 - 180
        raise SteerwatchError(
            f"{town.name} has no lane at {_named(point)}; the nearest is at {_named((*town.xy[nearest], yaw))}. "
            "Points are (x, y, yaw) in CARLA's frame, where y and yaw are the negatives of OpenDRIVE's."
        )
    misses = MISS_COST * np.hypot(*(town.xy[places] - point[:2]).T)
    return dict(zip(places.tolist(), misses.tolist(), strict=True))


def _named(point: Point) -> str:
    return f"({', '.join(f'{value:.1f}' for value in point)})"

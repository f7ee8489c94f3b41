"""The roads about a route: where the asphalt is, and which lines are painted on it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...errors import SteerwatchError
from ..route import SAME_PLACE, Points, Route
from ..scenario import FalseLines, Roundabout, RouteSpec, Surface

RUN_ON = 60  # metres of road beyond a route's end, and a quarter as much before its start
OVERLAP = 2  # metres by which a road that closes covers itself, so that no seam shows
CROSSING = np.radians(45)  # two parts of a road that meet at more than this are not one
FURTHEST_RING = 1000  # metres from the route; the ground between them takes memory
SHOULDER = 0.3
REACH = 40.0  # metres from a road's middle; nothing that is placed or painted cares about a road further off


class Marking(NamedTuple):
    offset: float  # metres to the right of the road's line
    dashed: bool = False
    yellow: bool = False


@dataclass(frozen=True)
class Road:
    line: Points  # (points, 2), about a metre apart
    left: float  # offsets of the asphalt's edges
    right: float
    markings: tuple[Marking, ...]
    surface: Surface = "asphalt"
    faded: float = 0.0  # the share of the paint that has worn off
    built_up: bool = False
    unmarked: tuple[float, float] | None = None  # in metres from `start`, like the next
    false_lines: FalseLines | None = None
    start: float = 0.0  # metres along the line, at which the route begins

    def beside(self, offset: float | Points) -> Points:
        heading = np.gradient(self.line, axis=0)
        normal = heading[:, ::-1] * (-1, 1) / np.hypot(heading[:, 0], heading[:, 1])[:, None]
        return self.line + normal * np.reshape(offset, (-1, 1))

    @cached_property
    def middle(self) -> Any:
        """A k-d tree of the points halfway across."""
        from scipy.spatial import KDTree

        return KDTree(self.beside((self.left + self.right) / 2))

    def own_clearance(self, points: Points) -> Points:
        """As `clearance`, from where this road crosses or joins itself. The nth point lies beside the line's nth."""
        heading = np.gradient(self.line, axis=0) @ (1, 1j)
        if np.ptp(np.unwrap(np.angle(heading))) < np.pi:  # it never turns back
            return np.full(len(points), np.inf)
        width = self.right - self.left
        count = len(self.line)
        own = np.arange(len(points))[:, None]
        distances, near = self.middle.query(points, k=int(2 * width) + 2, distance_upper_bound=width / 2)
        near = np.minimum(near, count - 1)  # where there is none, the distance is infinite
        # A second lap is the same road. There, as on any even bend, a chord runs midway between its ends' headings.
        turn = np.angle((heading[near] * heading[own].conj()) ** 2) / 2
        middles = self.middle.data @ (1, 1j)
        aside = ((middles[near] - middles[own]) * np.exp(-1j * (np.angle(heading[own]) + turn / 2))).imag
        far_along = np.abs(near - own) > 2 * width
        another_way = (np.abs(aside) > SAME_PLACE) | (np.abs(turn) > CROSSING)
        return np.where(far_along & another_way, distances, np.inf).min(axis=1) - width / 2


def clearance(roads: list[Road], points: Points) -> Points:
    """How far each point is from the nearest asphalt; negative on it, and infinite out of reach."""
    distances = np.full(len(points), np.inf)
    if not (roads and len(points)):
        return distances
    least = np.array([road.middle.mins for road in roads])
    most = np.array([road.middle.maxes for road in roads])
    near = (least < points.max(axis=0) + REACH) & (most > points.min(axis=0) - REACH)
    for road in (roads[index] for index in np.flatnonzero(near.all(axis=1))):
        from_middle, _ = road.middle.query(points, distance_upper_bound=REACH)
        distances = np.minimum(distances, from_middle - (road.right - road.left) / 2)
    return distances


def roads_about(route: Route, spec: RouteSpec) -> list[Road]:
    line = np.array([route.pose(along)[:2] for along in np.arange(-_lead_in(route), route.length + _run_on(route))])
    street = _street(line, spec, spec.lanes_left, spec.lanes_right, spec.oncoming)
    roads = [replace(street, unmarked=spec.unmarked, false_lines=spec.false_lines, start=_lead_in(route))]
    return roads + (_roundabout(spec.roundabout, route, spec) if spec.roundabout else [])


def _run_on(route: Route) -> float:
    return route.link.length + OVERLAP if route.link else RUN_ON


def _lead_in(route: Route) -> float:
    if route.link and route.link.onto < OVERLAP:  # the road beyond the end leads here
        return 0
    link = route.backwards.link
    return link.length + OVERLAP if link else RUN_ON / 4


def _street(line: Points, spec: RouteSpec, lanes_left: int, lanes_right: int, oncoming: bool) -> Road:
    width = spec.lane_width
    left = -(lanes_left + oncoming + 0.5) * width
    right = (lanes_right + 0.5) * width
    markings = [Marking(left), Marking(right)] if spec.edge_lines else []
    markings += [Marking((lane + 0.5) * width, dashed=True) for lane in range(-lanes_left, lanes_right)]
    if oncoming and spec.centre_line != "none":
        markings.append(Marking(left + width, spec.centre_line == "dashed", spec.centre_line == "yellow"))
    return Road(line, left - SHOULDER, right + SHOULDER, tuple(markings), spec.surface, spec.faded, spec.built_up)


def _roundabout(ring: Roundabout, route: Route, spec: RouteSpec) -> list[Road]:
    """The two-lane ring, and an arm opposite each of the two that the route uses."""
    centre = np.array(ring.centre)
    apart = np.hypot(*(route.points - centre).T).min()
    if apart > FURTHEST_RING:
        raise SteerwatchError(
            f"route.roundabout.centre is {apart:,.0f} m from the route; the limit is {FURTHEST_RING:,} m. Move it."
        )
    angles = -np.linspace(0, 2 * np.pi + 2 / ring.radius, int(2 * np.pi * ring.radius) + 3)
    roads = [_street(centre + ring.radius * np.column_stack([np.cos(angles), np.sin(angles)]), spec, 1, 0, False)]
    for end in route.points[[0, -1]]:
        away = (centre - end) / max(float(np.hypot(*(centre - end))), 1.0)
        if away.any():
            roads.append(_street(centre + np.outer(ring.radius + np.arange(40), away), spec, 0, 0, True))
    return roads

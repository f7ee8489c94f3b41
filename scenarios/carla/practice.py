"""Training and calibration routes in a town, clear of those of the built-in scenarios."""

from collections.abc import Sequence
from math import radians

import numpy as np

from ...errors import SteerwatchError
from ...seeding import random_stream
from ..maps.planner import lanes_along
from ..maps.town import Places, Town
from ..route import Points, Route
from ..scenario import RouteSpec, Scenario, parked_car_scenario

LENGTH = 110  # places, a metre apart
PASS_LENGTH = 75
KEEP_CLEAR = 5.0  # metres from a built-in route, which takes in the lanes beside it
TIGHTEST = 9.0  # metres of radius; the network's largest class steers 8
FORK_SIGHT = 25  # places of each branch that are looked at
STRAIGHT_ON = radians(25)  # the most that it may turn within them
SHARES = {"roundabout": 0.25, "turn": 0.25, "bends": 0.2, "street": 0.15, "pass": 0.15}
PLENTY = 20  # routes of a kind; with fewer, it gets less than its share


class Practice:
    """The network is told nothing of where to go, so every route makes the same choice at a fork: straight on
    where it can, and otherwise right, which on a roundabout is the first exit."""

    def __init__(self, town: Town, reserved: Sequence[Route]) -> None:
        self._town = town
        kinds = _by_kind(town, self._usable_paths(reserved))
        self._kinds = {kind: found for kind, found in kinds.items() if len(found)}
        if not self._kinds:
            raise SteerwatchError(
                f"{town.name} has no {LENGTH} m of road to practise on. Record drives with `steerwatch collect`."
            )

    def scenario(self, seed: int) -> Scenario:
        rng = random_stream(seed, "practice")
        town = self._town
        shares = np.array([SHARES[kind] * min(len(paths), PLENTY) for kind, paths in self._kinds.items()])
        kind = str(rng.choice(list(self._kinds), p=shares / shares.sum()))
        path: Places = self._kinds[kind][rng.integers(len(self._kinds[kind]))]
        width, left, right = lanes_along(town, path)
        route = RouteSpec(
            points=town.waypoints(path, every=5),
            town=town.name,
            lane_width=min(max(width, 2.5), 6),
            lanes_left=min(left, 4),
            lanes_right=min(right, 4),
        )
        return parked_car_scenario(route) if kind == "pass" else Scenario(name=f"practice {kind}", route=route)

    def _usable_paths(self, reserved: Sequence[Route]) -> Places:
        """(paths, places): from every third place, wherever the way on is gentle and free."""
        town = self._town
        onward = np.array([self._choose(place) for place in range(len(town.xy))])
        walks = [np.arange(0, len(onward), 3)]
        for _ in range(LENGTH):
            walks.append(onward[walks[-1]])
        paths = np.column_stack(walks)

        barred = onward == np.arange(len(onward))  # dead ends
        for route in reserved:
            barred |= town.near(route.points[::4], KEEP_CLEAR)
        yaw = np.unwrap(town.yaw[paths])
        gentle = np.abs(yaw[:, 6:] - yaw[:, :-6]).max(axis=1) < 6 / TIGHTEST
        settled = ~town.in_junction[paths[:, 0]] & (np.ptp(yaw[:, :8], axis=1) < 0.15)  # a car starts steering straight
        return paths[gentle & settled & ~barred[paths].any(axis=1)]

    def _choose(self, place: int) -> int:
        branches = self._town.successors(place).tolist()
        if len(branches) < 2:
            return branches[0] if branches else place
        turns = {branch: self._turns(branch) for branch in branches}
        straightest = min(branches, key=lambda branch: np.ptp(turns[branch]))
        if np.ptp(turns[straightest]) < STRAIGHT_ON:
            return straightest
        return max(branches, key=lambda branch: turns[branch][-1])

    def _turns(self, place: int) -> Points:
        """Radians turned to the right at each place along the first part of a branch."""
        path = [place]
        while len(path) < FORK_SIGHT and len(onward := self._town.successors(path[-1])):
            path.append(int(onward[0]))
        yaw = np.unwrap(self._town.yaw[path])
        return yaw - yaw[0]


def _by_kind(town: Town, paths: Places) -> dict[str, Places]:
    yaw = np.unwrap(town.yaw[paths])
    turn = np.diff(yaw)  # to the right, from each place to the next
    in_junction = town.in_junction[paths[:, 1:]]
    turned_right = np.maximum(turn, 0).cumsum(axis=1)
    yet_to_turn_right = turned_right[:, -1:] - turned_right
    on_ring = (turned_right > radians(30)) & (yet_to_turn_right > radians(30))  # between an entry and an exit
    short = paths[:, :PASS_LENGTH]
    free_lane = np.array([any(lanes_along(town, path)[1:]) for path in short], bool)
    return {
        "roundabout": paths[(np.maximum(-turn, 0) * on_ring * in_junction).sum(axis=1) > radians(5)],
        "turn": paths[(np.abs(turn) * in_junction).sum(axis=1) > radians(60)],
        "bends": paths[(np.abs(turn) * ~in_junction).sum(axis=1) > radians(35)],
        "street": paths,
        "pass": short[free_lane & (np.ptp(yaw[:, :PASS_LENGTH], axis=1) < 0.2)],
    }

"""From a scenario's densities of traffic to road users, each an obstacle that moves."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .route import Lanes, Route
from .scenario import BEYOND, Motion, ObstacleSpec, Scenario, SpeedChange, Traffic

VEHICLES = ("car", "car", "car", "van")
VEHICLE_ROOM = 7.0  # metres along the road that each keeps to itself, like the next two
CYCLIST_ROOM = 3.0
PERSON_ROOM = 1.0
NEAREST = 10.0  # metres ahead of the car's start, at which anything is placed
NEAREST_CUTTING = 25.0
NEAREST_LEADING = 35.0  # beyond where any vehicle cuts in, so that the two never meet
CUTTING_GAP = (14, 22)  # metres between the centres, at which one begins to
WALKWAY = (0.8, 2.0)  # metres from the outer lane's edge, where people walk
PARKING = 2.5  # metres of that edge which parked vehicles take
PRACTICE = Traffic(oncoming=4, parked=5, cyclists=2, people=8)  # at most
PRACTICE_LEAD = ObstacleSpec(
    kind=(*VEHICLES, "cyclist"),
    along=(26, 36),
    offset=(-0.4, 0.4),
    motion=Motion(
        cruise=(12, 26),
        changes=(SpeedChange(after=(2, 9), to=(0, 10), rate=(1, 3)), SpeedChange(after=(0, 1.5), to=(20, 35))),
    ),
)


def road_users(
    traffic: Traffic, scenario: Scenario, route: Route, start: float, rng: np.random.Generator
) -> Iterator[ObstacleSpec]:
    """For a car that begins `start` metres along. Those that share a lane have one speed, so that none hits another."""
    lanes = lanes_of(scenario, route)
    right_edge = (lanes.right + 0.5) * lanes.width
    left_edge = -(lanes.left + scenario.route.oncoming + 0.5) * lanes.width

    def spread(density: float, room: float, nearest: float = NEAREST, **keys: Any) -> Iterator[ObstacleSpec]:
        """One in each of so many equal parts of the road."""
        first = start + nearest
        length = max(route.length + BEYOND - first, 0)
        count = min(int(density * length / 100 + rng.random()), int(length / room))
        for number in range(count):
            part = length / count
            along = first + number * part + rng.uniform(room / 2, part - room / 2)
            yield ObstacleSpec(along=(along, along), **keys)

    def cruising(least: float, most: float, **keys: Any) -> Motion:
        speed = rng.uniform(least, most)
        return Motion(cruise=(speed, speed), **keys)

    def about(offset: float, either_side: float = 0.2) -> tuple[float, float]:
        return offset - either_side, offset + either_side

    leading = cruising(scenario.speed, 1.15 * scenario.speed)
    yield from spread(traffic.leading, VEHICLE_ROOM, NEAREST_LEADING, kind=VEHICLES, offset=about(0), motion=leading)

    oncoming = cruising(-50, -25, returns=True)
    offset = about(left_edge + lanes.width / 2, 0.1)
    yield from spread(traffic.oncoming, VEHICLE_ROOM, kind=VEHICLES, offset=offset, motion=oncoming)

    side = -1 if lanes.left else 1
    across = sorted((-0.9 * side, -1.4 * side))
    cutting = cruising(0.5 * scenario.speed, 0.7 * scenario.speed, trigger=CUTTING_GAP, across=across, until_offset=0)
    offset = about(side * lanes.width)
    yield from spread(traffic.cutting_in, VEHICLE_ROOM, NEAREST_CUTTING, kind=VEHICLES, offset=offset, motion=cutting)

    offset = about(right_edge + PARKING / 2, 0.1)
    yield from spread(traffic.parked, VEHICLE_ROOM, kind=VEHICLES, offset=offset, heading=(-2, 2))

    # They keep to the edge of a lane that is not the car's.
    if lanes.right:
        offset, riding = about(right_edge - 0.2, 0.1), cruising(12, 22)
    else:
        offset, riding = about(left_edge + 0.2, 0.1), cruising(-22, -12, returns=True)
    yield from spread(traffic.cyclists, CYCLIST_ROOM, kind="cyclist", offset=offset, motion=riding)

    right_pavement = right_edge + (PARKING if traffic.parked else 0) + np.array(WALKWAY)
    left_pavement = left_edge - np.array(WALKWAY[::-1])
    for pavement in (left_pavement, right_pavement):
        for half, walking in zip((-1, 1), (cruising(-5.5, -3), cruising(3, 5.5)), strict=True):
            offset = about(pavement.mean() + half * np.ptp(pavement) / 3, np.ptp(pavement) / 12)
            yield from spread(traffic.people / 4, PERSON_ROOM, kind="pedestrian", offset=offset, motion=walking)


def with_practice_traffic(scenario: Scenario, chance: float, rng: np.random.Generator) -> Scenario:
    """Perhaps with road users of any density. A slower one leads only where there is no lane to pass it in."""
    if rng.random() >= chance:
        return scenario
    road = scenario.route
    densities = {name: most * max(rng.uniform(-0.4, 1), 0) for name, most in PRACTICE.model_dump().items()}
    if not road.oncoming:
        densities |= {"oncoming": 0, "cyclists": 0}
    changed: dict[str, Any] = {"traffic": Traffic(**densities)}
    if not (road.lanes_left or road.lanes_right) and rng.random() < 0.55:
        changed |= {"obstacles": (PRACTICE_LEAD,), "speed": 30, "horizon": 16}
    return scenario.model_copy(update=changed)


def lanes_of(scenario: Scenario, route: Route) -> Lanes:
    spec = scenario.route
    return route.lanes or Lanes(spec.lane_width, spec.lanes_left, spec.lanes_right)

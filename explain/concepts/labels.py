"""What was true at each logged step. Both simulators log the same state, so these hold for either."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...monitor.logformat import Cell
from ...scenarios.episode import Episode, draw_episode
from ...scenarios.expert import Expert
from ...scenarios.geometry import Pose
from ...scenarios.route import Lanes, Route
from ...scenarios.runner import EpisodeRunner, State
from ...scenarios.simulator import CAR_LENGTH, CAR_WIDTH, WHEELBASE, Control, Reading
from ...scenarios.weather import WEATHERS
from .clauses import Bools, Reals

HERE, LATER = (-2.0, 2.0), (2.0, 12.0)  # metres ahead of the car's centre
BEND, SHARP = 1 / 55, 1 / 20  # curvature; the first takes 3 degrees of steering
OFF_CENTRE, FAR_OFF = 0.25, 0.6  # metres
ASKEW = 2.5  # degrees
IN_SIGHT, NEAR, CLOSE = 40.0, 20.0, 10.0  # metres from the car's front to an obstacle's centre
IMPAIRED, BADLY_IMPAIRED = 0.3, 0.7  # severity


def simulator_labels(
    cell: Cell, seed: int, rows: NDArray[Any], steps: NDArray[np.int64], weathers: list[str], simulator: str
) -> tuple[dict[str, Reals], Reals]:
    """Each concept at some steps of an episode, as 1, 0 or NaN for unknown, and the right steering there in degrees."""
    chosen = rows[steps]
    skies = np.array(weathers)[chosen["weather"]]
    concepts = _weather(skies) if np.isin(skies, list(WEATHERS)).all() else {}
    right = chosen["reference_steering"].astype(np.float64)
    if cell.scenario and len(cell.route) > 1 and cell.weather in WEATHERS:
        # The log leaves out the obstacles, since the seed gives them again.
        route = Route(np.array(cell.route))
        spec = cell.scenario.in_town if simulator == "carla" else cell.scenario.route
        route.lanes = lanes = cell.lanes or Lanes(spec.lane_width, spec.lanes_left, spec.lanes_right)
        episode = draw_episode(cell.scenario, route, WEATHERS[cell.weather], seed)
        states = _relive(episode, rows[: steps.max() + 1])
        if np.isnan(right).any():  # the expert chooses a lane as it goes, so it needs the steps between the images too
            right = np.where(np.isnan(right), np.array(list(map(Expert(episode).steering, states)))[steps], right)
        impairment = cell.scenario.impairment.kind if cell.scenario.impairment else ""
        for name, kind in {"Fog": "fog", "Darkness": "darkness", "Glare": "glare", "DirtyLens": "dirty_lens"}.items():
            concepts[name] = concepts.get(name, False) | (chosen["severity"] >= IMPAIRED) & (kind == impairment)
        concepts["ViewImpaired"] = chosen["severity"] >= IMPAIRED
        concepts["ViewBadlyImpaired"] = chosen["severity"] >= BADLY_IMPAIRED
        place = _place(lanes, chosen["offset"], certain=cell.lanes is not None or not cell.town)
        concepts = _road(route, chosen) | place | _obstacles(episode, [states[step] for step in steps]) | concepts
    return {name: values.astype(np.float64) for name, values in concepts.items()}, right


def _relive(episode: Episode, rows: NDArray[Any]) -> list[State]:
    runner, states = EpisodeRunner(episode), []
    for x, y, yaw, speed in rows[["x", "y", "yaw", "speed"]].tolist():
        _, state = runner.observe(Reading(None, Pose(x, y, float(np.radians(yaw))), speed))
        runner.command(Control(0, speed))
        states.append(state)
    return states


def _sides(template: str, values: Reals, least: float) -> Mapping[str, Bools]:
    return {template.format("Left"): values <= -least, template.format("Right"): values >= least}


def _road(route: Route, rows: NDArray[Any]) -> dict[str, Bools]:
    def direction(ahead: float) -> Reals:
        return np.interp((rows["along"] + ahead) / route.spacing, np.arange(len(route.yaw)), route.yaw)

    here, later = ((direction(end) - direction(start)) / (end - start) for start, end in (HERE, LATER))
    # A car that follows a bend points along the road at its rear axle, not at its centre.
    heading = (rows["yaw"] - np.degrees(direction(-WHEELBASE / 2)) + 180) % 360 - 180
    return {
        **_sides("RoadBends{}", here, BEND),
        **_sides("Sharp{}Bend", here, SHARP),
        **_sides("{}BendAhead", later, BEND),
        **_sides("Heading{}", heading, ASKEW),
    }


def _place(lanes: Lanes, offset: Reals, certain: bool) -> dict[str, Reals]:
    """Unless `lanes` are `certain`, the map may have more of them, and the place of a car beyond them is unknown."""
    nearest = np.round(offset / lanes.width)
    lane = np.clip(nearest, -lanes.left, lanes.right)
    within = offset - lane * lanes.width
    concepts = {
        **_sides("{}OfCentre", within, OFF_CENTRE),
        **_sides("Far{}OfCentre", within, FAR_OFF),
        **_sides("In{}Lane", lane, 1),
    }
    return {name: np.where(certain | (lane == nearest), values, nan) for name, values in concepts.items()}


def _obstacles(episode: Episode, states: list[State]) -> dict[str, Bools]:
    shape = len(states), len(episode.obstacles), 2
    places = np.reshape([[state.pose.relative(x, y) for x, y, _ in state.obstacles] for state in states], shape)
    ahead, right = places[..., 0] - CAR_LENGTH / 2, places[..., 1]
    in_path = np.abs(right) < (CAR_WIDTH + np.array([obstacle.size[1] for obstacle in episode.obstacles])) / 2
    kinds = np.array([obstacle.kind for obstacle in episode.obstacles], str)
    ahead = np.where(np.abs(right) < ahead + CAR_WIDTH, ahead, nan)  # within 45 degrees of straight on
    each = {
        "ObstacleAhead": ahead < IN_SIGHT,
        "ObstacleNear": ahead < NEAR,
        "ObstacleClose": ahead < CLOSE,
        "ObstacleInPath": (ahead < NEAR) & in_path,
        "ObstacleToLeft": (ahead < NEAR) & (right < 0),
        "ObstacleToRight": (ahead < NEAR) & (right >= 0),
        "CarNear": (ahead < NEAR) & (kinds == "car"),
        "PedestrianNear": (ahead < NEAR) & (kinds == "pedestrian"),
    }
    return {name: values.any(axis=1) for name, values in each.items()}


def _weather(names: NDArray[np.str_]) -> dict[str, Bools]:
    def of(parameter: str) -> Reals:
        return np.array([getattr(WEATHERS[name], parameter) for name in names.tolist()])

    sun = of("sun_altitude_angle")
    return {
        "Rain": of("precipitation") > 0,
        "WetRoad": of("precipitation_deposits") > 0,
        "LowSun": (sun > 0) & (sun < 30),
        "Night": sun <= 0,
        "Dust": of("dust_storm") > 0,
    }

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
from ...scenarios.route import Route
from ...scenarios.simulator import CAR_LENGTH, CAR_WIDTH, WHEELBASE, Control, Reading
from ...scenarios.trial import State, Trial
from ...scenarios.weather import WEATHERS
from .clauses import Bools, Reals

HERE, LATER = (-2.0, 2.0), (2.0, 12.0)  # metres ahead of the car's centre
BEND, SHARP = 1 / 55, 1 / 20  # curvature; the first takes 3 degrees of steering
OFF_CENTRE, FAR_OFF = 0.25, 0.6  # metres
ASKEW = 2.5  # degrees
IN_SIGHT, NEAR, CLOSE = 40.0, 20.0, 10.0  # metres from the car's front to an obstacle's centre
IMPAIRED, BADLY_IMPAIRED = 0.3, 0.7  # severity


def simulator_labels(
    cell: Cell, seed: int, rows: NDArray[Any], steps: NDArray[np.int64], weathers: list[str]
) -> tuple[dict[str, Reals], Reals]:
    """Each concept at some steps of an episode, as 1 or 0, and the right steering there in degrees."""
    chosen = rows[steps]
    skies = np.array(weathers)[chosen["weather"]]
    concepts = _weather(skies) if np.isin(skies, list(WEATHERS)).all() else {}
    right = chosen["reference_steering"].astype(np.float64)
    if cell.scenario and len(cell.route) > 1 and cell.weather in WEATHERS:
        # The log leaves out the obstacles, since the seed gives them again.
        episode = draw_episode(cell.scenario, Route(np.array(cell.route)), WEATHERS[cell.weather], seed)
        states, expert = _relive(episode, rows, steps), Expert(episode)
        right = np.where(np.isnan(right), list(map(expert.steering, states)), right)
        impairment = cell.scenario.impairment.kind if cell.scenario.impairment else ""
        for name, kind in {"Fog": "fog", "Darkness": "darkness", "Glare": "glare", "DirtyLens": "dirty_lens"}.items():
            concepts[name] = concepts.get(name, False) | (chosen["severity"] >= IMPAIRED) & (kind == impairment)
        concepts["ViewImpaired"] = chosen["severity"] >= IMPAIRED
        concepts["ViewBadlyImpaired"] = chosen["severity"] >= BADLY_IMPAIRED
        concepts = _road(episode, chosen) | _obstacles(episode, states) | concepts
    return {name: values.astype(np.float64) for name, values in concepts.items()}, right


def _relive(episode: Episode, rows: NDArray[Any], steps: NDArray[np.int64]) -> list[State]:
    trial, wanted, states = Trial(episode), set(steps.tolist()), []
    for step, (x, y, yaw, speed) in enumerate(rows[["x", "y", "yaw", "speed"]][: steps.max() + 1].tolist()):
        _, state = trial.observe(Reading(None, Pose(x, y, float(np.radians(yaw))), speed))
        trial.command(Control(0, speed))
        if step in wanted:
            states.append(state)
    return states


def _sides(template: str, values: Reals, least: float) -> Mapping[str, Bools]:
    return {template.format("Left"): values <= -least, template.format("Right"): values >= least}


def _road(episode: Episode, rows: NDArray[Any]) -> dict[str, Bools]:
    route, road = episode.route, episode.scenario.route

    def direction(ahead: float) -> Reals:
        return np.interp((rows["along"] + ahead) / route.spacing, np.arange(len(route.yaw)), route.yaw)

    here, later = ((direction(end) - direction(start)) / (end - start) for start, end in (HERE, LATER))
    lane = np.clip(np.round(rows["offset"] / road.lane_width), -road.lanes_left, road.lanes_right)
    offset = rows["offset"] - lane * road.lane_width
    # A car that follows a bend points along the road at its rear axle, not at its centre.
    heading = (rows["yaw"] - np.degrees(direction(-WHEELBASE / 2)) + 180) % 360 - 180
    return {
        **_sides("RoadBends{}", here, BEND),
        **_sides("Sharp{}Bend", here, SHARP),
        **_sides("{}BendAhead", later, BEND),
        **_sides("{}OfCentre", offset, OFF_CENTRE),
        **_sides("Far{}OfCentre", offset, FAR_OFF),
        **_sides("Heading{}", heading, ASKEW),
        **_sides("In{}Lane", lane, 1),
    }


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

"""What was true at each logged step. Every simulator logs the same state, so these hold for any."""

from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...monitor.analysis.reference import driven_route
from ...monitor.logformat import Cell
from ...scenarios.route import Lanes, Route
from ...scenarios.simulator import CAR_LENGTH, CAR_WIDTH, WHEELBASE
from ...scenarios.weather import WEATHERS
from .clauses import Bools, Reals

HERE = -2.0, 2.0  # metres ahead of the car's centre
LATER = 2.0, 12.0
BEND = 1 / 55  # curvature; this takes 3 degrees of steering
SHARP = 1 / 20
OFF_CENTRE = 0.25  # metres
FAR_OFF = 0.6
ASKEW = 2.5  # degrees
FAR_ASKEW = 8.0
IN_SIGHT = 40.0  # metres from the car's front to an obstacle's centre
NEAR = 25.0
CLOSE = 10.0
IMPAIRED = 0.3  # severity
BADLY_IMPAIRED = 0.7
FAST = 40 / 3.6  # m/s
TIGHT = 1 / 11  # curvature, beyond the roads of training
FADED = 0.8  # of the paint
LOW_SUN = 30  # degrees above the horizon
IMPAIRMENTS = {"Fog": "fog", "Darkness": "darkness", "Glare": "glare", "DirtyLens": "dirty_lens"}


def simulator_labels(cell: Cell, rows: NDArray[Any], actors: pd.DataFrame, weathers: list[str]) -> dict[str, Reals]:
    """Each concept at some `rows` of an episode, as 1, 0 or NaN for unknown. `actors` is what `Run.actors` gives."""
    skies = np.array(weathers)[rows["weather"]]
    concepts = _weather(skies) if np.isin(skies, list(WEATHERS)).all() else {}
    if route := driven_route(cell):
        assert cell.scenario and route.lanes
        impairment = cell.scenario.impairment.kind if cell.scenario.impairment else ""
        severity = rows["severity"] * (impairment != "steering_lag")  # which leaves the view alone
        impaired = severity >= IMPAIRED
        concepts |= {name: impaired & (kind == impairment) for name, kind in IMPAIRMENTS.items()}
        concepts["ViewImpaired"] = impaired
        concepts["ViewBadlyImpaired"] = severity >= BADLY_IMPAIRED
        first, last = cell.scenario.route.unmarked or (nan, nan)
        ahead = rows["along"] + LATER[1]
        concepts["NoLinesAhead"] = (ahead > first) & (ahead < last + LATER[1] / 2) | (
            cell.scenario.route.faded >= FADED
        )
        place = _place(route.lanes, rows["offset"], certain=cell.lanes is not None or not cell.town)
        concepts = _road(route, rows) | place | _obstacles(rows, actors) | concepts
    return {name: values.astype(np.float64) for name, values in concepts.items()}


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
        "BendAhead": abs(later) >= BEND,
        "TightBend": np.maximum(abs(here), abs(later)) >= TIGHT,
        "SpeedometerHigh": rows["speed"] >= FAST,
        "FarAskew": abs(heading) >= FAR_ASKEW,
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


def _obstacles(rows: NDArray[Any], actors: pd.DataFrame) -> dict[str, Bools]:
    present = actors[actors["step"].isin(rows["step"].tolist())]
    row = np.searchsorted(rows["step"], present["step"])
    x, y, width = np.array(present[["x", "y", "width"]], np.float64).T
    kinds = np.array(present["kind"], str)
    dx = x - rows["x"][row]
    dy = y - rows["y"][row]
    yaw = np.radians(rows["yaw"][row], dtype=np.float64)
    ahead = dx * np.cos(yaw) + dy * np.sin(yaw) - CAR_LENGTH / 2
    right = dy * np.cos(yaw) - dx * np.sin(yaw)
    in_path = np.abs(right) < (CAR_WIDTH + width) / 2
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
    return {name: np.bincount(row[values], minlength=len(rows)) > 0 for name, values in each.items()}


def _weather(names: NDArray[np.str_]) -> dict[str, Bools]:
    def of(parameter: str) -> Reals:
        return np.array([getattr(WEATHERS[name], parameter) for name in names.tolist()])

    sun = of("sun_altitude_angle")
    return {
        "Rain": of("precipitation") > 0,
        "WetRoad": of("precipitation_deposits") > 0,
        "LowSun": (sun > 0) & (sun < LOW_SUN),
        "Night": sun <= 0,
        "Dust": of("dust_storm") > 0,
    }

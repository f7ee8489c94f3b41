"""One cell as the page shows it: its map, and how it goes along the route."""

from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...monitor.analysis.places import SEGMENT, Heatmaps
from ...monitor.safety.logged import FAILED
from ...scenarios.route import Lanes, distances_along
from .advice import collect_command
from .findings import Findings

MAX_MARKS = 2000  # stops or failures on a map
WEAKEST = 3  # places that get a command


def numbers(values: Any, decimals: int = 2) -> Any:
    """For JSON, which has no infinity."""
    values = np.asarray(values, np.float64).round(decimals)
    return np.ma.masked_invalid(values).tolist()


def road_of(findings: Findings, place: int) -> dict[str, Any]:
    """Its edges and the corridor's, in metres to the right of the route."""
    cell = findings.cells[place]
    edges = None
    if scenario := cell.cell.scenario:
        spec = scenario.route
        lanes = cell.cell.lanes or Lanes(spec.lane_width, spec.lanes_left, spec.lanes_right)
        edges = [-(lanes.left + spec.oncoming + 0.5) * lanes.width, (lanes.right + 0.5) * lanes.width]
    return {"edges": edges, "halfWidth": numbers(cell.half_width)}


def cell_view(findings: Findings, place: int) -> dict[str, Any]:
    cell = findings.cells[place]
    survey = findings.surveys[place]
    troubled = [own for own in sorted(survey.segments, reverse=True)[:WEAKEST] if own.failed or own.warned]
    return {
        "map": survey.maps and _map(survey.maps, np.flatnonzero(np.isin(cell.outcomes, FAILED))),
        "route": numbers(cell.route),
        "road": road_of(findings, place),
        "segments": list(map(asdict, survey.segments)),
        "segment": SEGMENT,
        "weakest": [asdict(own) | {"command": collect_command(cell, own)} for own in troubled],
        "factors": [f"{str(own)[0].upper()}{str(own)[1:]}." for own in findings.factors.get(place, ())],
        "command": collect_command(cell) if cell.counts else "",
        "notes": cell.notes,
    }


def _points(places: NDArray[np.complex128]) -> list[Any]:
    return numbers(np.column_stack([places.real, places.imag]))


def _map(maps: Heatmaps, failed: np.ndarray) -> dict[str, Any]:
    route = np.column_stack([maps.route.real, maps.route.imag])
    return {
        "route": numbers(route),
        "routeAlong": numbers(distances_along(route), 1) if len(route) else [],
        "radius": maps.radius,
        "centres": _points(maps.centres),
        "along": numbers(maps.along, 1),
        "layers": {name: [own.title, own.scale, numbers(own.values, 4)] for name, own in maps.layers.items()},
        "stops": _points(maps.stops[:MAX_MARKS]),
        "failures": _points(maps.failures[:MAX_MARKS]),
        "failed": failed[: len(maps.failures[:MAX_MARKS])].tolist(),
    }

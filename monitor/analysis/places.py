"""Where cars go, hesitate and fail: on a hexagonal grid, and by segment of the route."""

from dataclasses import dataclass
from math import nan, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...scenarios.runner import Outcome
from ..safety.evidence import Columns, Evidence, failure_rows
from ..signals.signal import SignalInfo
from .signals import shown_signals

PLACE_COLUMNS = ("x", "y", "along", "offset", "mutual_information")
ACROSS = 280  # a hexagon's radius is the map's length over this
LEAST_RADIUS = 0.2  # metres
GRID_ROWS = 2**26  # more than any map has
SEGMENT = 10.0  # metres

Places = NDArray[np.complex128]  # x + iy


class Layer(NamedTuple):
    title: str
    scale: str  # what its values are
    values: NDArray[np.float64]


@dataclass(frozen=True)
class Heatmaps:
    """Turned so that the route runs from left to right. Each layer has a value for each hexagon."""

    route: Places
    half_width: float
    radius: float
    centres: Places
    layers: dict[str, Layer]
    stops: Places
    along: NDArray[np.float64]  # the mean metres along the route in each hexagon, as the log has them
    failures: Places


def nearest_hexagons(places: Places, radius: float) -> Places:
    """The centre of each place's hexagon. The grid is two rectangular lattices, one amid the other."""
    width = sqrt(3) * radius
    height = 3 * radius
    across = places.real / width
    down = places.imag / height
    one = np.rint(across) * width + 1j * np.rint(down) * height
    other = (np.floor(across) + 0.5) * width + 1j * (np.floor(down) + 0.5) * height
    return np.where(np.abs(places - one) <= np.abs(places - other), one, other)


def heatmaps(cell: Evidence, columns: Columns) -> Heatmaps | None:
    """Visits and failures are shares of the episodes; a signal whose scale begins at 0 has its mean over frames."""
    places = columns["x"] + 1j * columns["y"]
    if not len(places) or not np.isfinite(places).all():
        return None
    route = cell.route @ np.array([1, 1j])
    guide = route if len(route) else places[: cell.steps[0]]
    furthest = guide[np.abs(guide - guide[0]).argmax()]
    turn = np.exp(-1j * np.angle(furthest - guide[0]))
    places = (places - guide[0]) * turn
    route = (route - guide[0]) * turn
    whole = route if len(route) else places
    radius = max(float(np.ptp(whole.real)) / ACROSS, float(np.ptp(whole.imag)) / ACROSS * 2, LEAST_RADIUS)

    snapped = nearest_hexagons(places, radius)
    column = np.rint(snapped.real / radius / sqrt(0.75))
    row = np.rint(snapped.imag / radius / 1.5)
    _, first, hexagon = np.unique(column * GRID_ROWS + row, return_index=True, return_inverse=True)
    count = len(first)
    episodes = len(cell.steps)
    pairs = np.sort(np.repeat(np.arange(episodes), cell.steps) * count + hexagon)
    visited = pairs[np.diff(pairs, prepend=-1) > 0] % count  # once an episode
    layers = {"visits": Layer("Visits", "share of episodes", np.bincount(visited, minlength=count) / episodes)}
    for signal in shown_signals(cell):
        if signal.name in columns and signal.plot_range and signal.plot_range[0] == 0:
            means = _means(hexagon, columns[signal.name], count)
            layers[f"mean {signal.name}"] = _signal_layer(signal, means, signal.plot_range[1])
    failing = failure_rows(cell, columns["offset"]) if cell.driven else np.empty(0, np.int64)
    if "warning" in columns:
        warned = np.unique((np.repeat(np.arange(episodes), cell.steps) * count + hexagon)[columns["warning"] > 0])
        layers["warnings"] = Layer(
            "Warnings", "share of episodes", np.bincount(warned % count, minlength=count) / episodes
        )
    if cell.driven:
        failed = np.bincount(hexagon[failing], minlength=count)
        layers["failures"] = Layer("Failures", "share of episodes", failed / episodes)
    ends = cell.steps.cumsum() - 1
    stops = places[ends[cell.outcomes == Outcome.STOPPED]]
    layers = {name: layer for name, layer in layers.items() if np.isfinite(layer.values).any()}
    along = _means(hexagon, columns.get("along", np.full(len(hexagon), nan)), count)
    return Heatmaps(route, cell.half_width, radius, snapped[first], layers, stops, along, places[failing])


def _signal_layer(signal: SignalInfo, means: NDArray[np.float64], top: float) -> Layer:
    """Higher is worse on every map."""
    unit = f", {signal.unit}" if signal.unit else ""
    if signal.worse < 0:
        return Layer(signal.label, f"mean shortfall from {top:g}{unit}", top - means)
    return Layer(signal.label, f"mean{unit}", means)


def _means(groups: NDArray[Any], values: NDArray[Any], count: int) -> NDArray[np.float64]:
    known = np.isfinite(values)
    sums = np.bincount(groups[known], values[known], count)
    sizes = np.bincount(groups[known], minlength=count)
    return np.divide(sums, sizes, out=np.full(count, nan), where=sizes > 0)


@dataclass(frozen=True, order=True)
class RouteSegment:
    """Sorts from the soundest to the weakest. Shares are of all the cell's episodes."""

    failed: float
    warned: float
    mutual_information: float  # mean; 0 where it is not known
    begins: float  # metres along the route


def segments_of(cell: Evidence, columns: Columns) -> list[RouteSegment]:
    """In order along the route. An episode is warned in each where a warning is up, wherever that rose."""
    if not cell.counts or not np.isfinite(columns["along"]).all():
        return []
    segments = _segment_at(columns["along"])
    size = int(segments.max()) + 1

    owners = np.repeat(np.arange(len(cell.steps)), cell.steps)

    def share(rows: NDArray[Any]) -> list[float]:
        once_an_episode = np.unique(owners[rows] * size + segments[rows])
        return (np.bincount(once_an_episode % size, minlength=size) / len(cell.steps)).tolist()

    failed = share(failure_rows(cell, columns["offset"]))
    warned = share(np.flatnonzero(columns.get("warning", ())))
    information = _means(segments, columns.get("mutual_information", np.full(len(segments), nan)), size)
    begins = (np.arange(size) * SEGMENT).tolist()
    return list(map(RouteSegment, failed, warned, np.nan_to_num(information).tolist(), begins))


def _segment_at(along: NDArray[Any]) -> NDArray[np.int64]:
    return np.maximum(along // SEGMENT, 0).astype(np.int64)

"""Where points lie against a centreline."""

import numpy as np
from numpy.typing import NDArray

from ....compiling import compiler
from ....scenarios.route import Points

Values = NDArray[np.float64]

LAST_QUARTER = 0.75  # of a lap: a car that starts beyond this share of it is yet to cross the start line
TIE = 1e-6  # metres of distance that a metre along the line is worth, to choose between places equally near


def lengths(line: Points) -> Values:
    """Of each segment."""
    return np.hypot(*np.diff(line, axis=0).T)


def _along(line: Points) -> Values:
    return np.concatenate([[0], np.cumsum(lengths(line))])


def thinned(line: Points, spacing: float) -> Points:
    """The line without the points that lie within `spacing` of the last one kept. Its ends stay."""
    places = (line[:, 0] + 1j * line[:, 1]).tolist()
    kept = [0]
    for index, place in enumerate(places):
        if abs(place - places[kept[-1]]) >= spacing:
            kept.append(index)
    return line[[*(kept[:-1] or kept), len(line) - 1]]


def project(x: Values, y: Values, line: Points) -> tuple[Values, Values]:
    """Each point's distance from the polyline, and how far along it the nearest place is."""
    return _project(np.array(x, float), np.array(y, float), np.array(line, float, order="C"), _along(line))


@compiler()
def _project(x: Values, y: Values, line: Points, along: Values) -> tuple[Values, Values]:
    distances = np.empty(len(x))
    places = np.empty(len(x))
    nearest = 0
    for point in range(len(x)):
        # Trying the last point's segment first lets most of the others be skipped.
        segment = nearest
        first = True
        best = np.inf
        while segment < len(line) - 1:
            dx, dy = line[segment + 1, 0] - line[segment, 0], line[segment + 1, 1] - line[segment, 1]
            px, py = x[point] - line[segment, 0], y[point] - line[segment, 1]
            share = min(max((px * dx + py * dy) / max(dx * dx + dy * dy, 1e-300), 0.0), 1.0)
            distance = np.sqrt((px - share * dx) ** 2 + (py - share * dy) ** 2)
            if distance < best:
                best = distance
                nearest = segment
                places[point] = along[segment] + share * (along[segment + 1] - along[segment])
            # The line cannot come nearer by more than the length travelled on it.
            reach = along[segment + 1] + distance - best
            segment = 0 if first else segment + 1
            while not first and segment < len(line) - 1 and along[segment + 1] < reach:
                segment += 1
            first = False
        distances[point] = best
    return distances, places


def arrivals(
    x: Values, y: Values, steps: NDArray[np.int64], line: Points, half_width: float, finish: float
) -> NDArray[np.bool_]:
    """Whether each episode starts short of `finish` metres along the line, and drives forwards past it.

    The nearest place alone would not tell, where a line closes, crosses itself or doubles back.
    So each car is followed along the line from its start.
    """
    line = thinned(line, min(half_width, 1.0) / 4)
    gap = float(np.hypot(*(line[-1] - line[0])))
    lap = gap <= 1.5 * lengths(line).max() + 2 * half_width and gap < lengths(line).sum() / 4
    line = np.array(np.vstack([line, line[:1]]) if lap else line, float, order="C")
    return _arrivals(np.array(x, float), np.array(y, float), steps, line, _along(line), lap, half_width, finish)


@compiler()
def _arrivals(
    x: Values,
    y: Values,
    steps: NDArray[np.int64],
    line: Points,
    along: Values,
    lap: bool,
    half_width: float,
    finish: float,
) -> NDArray[np.bool_]:
    arrived = np.zeros(len(steps), np.bool_)
    length = along[-1]
    first = 0
    for episode in range(len(steps)):
        place = _nearest_within(x[first], y[first], line, along, False, 0.0, length)
        if lap and (place >= finish or place > LAST_QUARTER * length):
            place -= length
        if place < finish:
            for point in range(first + 1, first + steps[episode]):
                moved = np.hypot(x[point] - x[point - 1], y[point] - y[point - 1])
                reach = moved + 2 * half_width  # the inside of a bend is shorter than the line
                if lap:
                    reach = min(reach, length / 2)
                    moved = min(moved, length / 2)
                place = _nearest_within(x[point], y[point], line, along, lap, place + moved / 2, reach + moved / 2)
                if place >= finish:
                    arrived[episode] = True
                    break
        first += steps[episode]
    return arrived


@compiler()
def _nearest_within(x: float, y: float, line: Points, along: Values, lap: bool, near: float, reach: float) -> float:
    """The nearest place within about `reach` of the place `near`. On a lap, places run on from one lap to the next."""
    length = along[-1]
    segments = len(line) - 1
    before = np.floor((near - reach) / length) * length if lap else 0.0  # the length of the laps before
    segment = min(max(np.searchsorted(along, near - reach - before) - 1, 0), segments - 1)
    best = np.inf
    found = near
    while segment < segments and before + along[segment] <= near + reach:
        dx = line[segment + 1, 0] - line[segment, 0]
        dy = line[segment + 1, 1] - line[segment, 1]
        px = x - line[segment, 0]
        py = y - line[segment, 1]
        share = max((px * dx + py * dy) / max(dx * dx + dy * dy, 1e-300), 0.0)
        distance = np.hypot(px - min(share, 1.0) * dx, py - min(share, 1.0) * dy)
        runs_on = segment == segments - 1 and not lap
        place = before + along[segment] + (share if runs_on else min(share, 1.0)) * np.hypot(dx, dy)
        cost = distance + TIE * abs(place - near)
        if cost < best:
            best = cost
            found = place
        segment += 1
        if lap and segment == segments:
            segment = 0
            before += length
    return found

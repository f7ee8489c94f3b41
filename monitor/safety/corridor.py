"""Where points lie against a centreline."""

import numpy as np
from numpy.typing import NDArray

from ...compiling import compiler
from ...scenarios.route import Points

Values = NDArray[np.float64]


def project(x: Values, y: Values, line: Points) -> tuple[Values, Values]:
    """Each point's distance from the polyline, and how far along it the nearest place is."""
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(line, axis=0).T))])
    return _project(np.array(x, float), np.array(y, float), np.array(line, float, order="C"), along)


@compiler()
def _project(x: Values, y: Values, line: Points, along: Values) -> tuple[Values, Values]:
    distances, places, nearest = np.empty(len(x)), np.empty(len(x)), 0
    for point in range(len(x)):
        # Trying the last point's segment first lets most of the others be skipped.
        best, segment, first = np.inf, nearest, True
        while segment < len(line) - 1:
            dx, dy = line[segment + 1, 0] - line[segment, 0], line[segment + 1, 1] - line[segment, 1]
            px, py = x[point] - line[segment, 0], y[point] - line[segment, 1]
            share = min(max((px * dx + py * dy) / max(dx * dx + dy * dy, 1e-300), 0.0), 1.0)
            distance = np.sqrt((px - share * dx) ** 2 + (py - share * dy) ** 2)
            if distance < best:
                best, nearest = distance, segment
                places[point] = along[segment] + share * (along[segment + 1] - along[segment])
            # The line cannot come nearer by more than the length travelled on it.
            reach = along[segment + 1] + distance - best
            segment = 0 if first else segment + 1
            while not first and segment < len(line) - 1 and along[segment + 1] < reach:
                segment += 1
            first = False
        distances[point] = best
    return distances, places

"""The smallest box found whose replacement by ordinary road clears a warning."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations, product
from typing import get_args

import numpy as np

from ...camera import Box
from ...monitor.replay.hindsight import Hindsight
from ..driving.store import Counterfactual, Fill
from .claims import Margin
from .filling import filled

GRID = np.array([64, 48, 64, 48])  # the places that each edge of a box can take
COARSE = 4  # parts each way, of which the first boxes are made
GROWN = (0, 1, 3, 6)  # places by which the detector's own box is widened, to make others
PLAINER = 1.5  # times the area, up to which a box that is filled from beside it is preferred

Edges = tuple[int, ...]  # left, top, right and bottom, on the grid


def counterfactual(hindsight: Hindsight, signal: str, margin: Margin) -> Counterfactual | None:
    @cache
    def after(fill: Fill, edges: Edges) -> float:
        supposed = hindsight.given_image(filled(hindsight.view, _box(edges), fill))
        return np.nan if supposed.fault else supposed.signals[signal]

    def clears(fill: Fill, edges: Edges) -> bool:
        return margin(after(fill, edges)) < 0

    found: list[tuple[float, Fill, Edges]] = []
    for fill in get_args(Fill):
        starts = (edges for edges in _starts(hindsight.seen.box, fill) if clears(fill, edges))
        if start := next(starts, None):
            edges = _shrunk(start, partial(clears, fill))
            found.append((_area(edges) / (PLAINER if fill == "beside" else 1), fill, edges))
    if not found:
        return None
    _, fill, edges = min(found)
    before = hindsight.seen.signals[signal]
    return Counterfactual(region=_box(edges), fill=fill, signal=signal, before=before, after=after(fill, edges))


def _box(edges: Edges) -> Box:
    left, top, right, bottom = (edges / GRID).tolist()
    return left, top, right, bottom


def _area(edges: Edges) -> int:
    left, top, right, bottom = edges
    return (right - left) * (bottom - top)


def _starts(sighted: Box | None, fill: Fill) -> Iterator[Edges]:
    """The smallest first. What lies beside a large box is not road."""
    spans = list(combinations(range(COARSE + 1), 2))
    boxes = [
        np.array([across[0], down[0], across[1], down[1]]) * GRID // COARSE for across, down in product(spans, spans)
    ]
    if sighted:
        boxes += [np.rint(sighted * GRID + np.array([-1, -1, 1, 1]) * (1 + more)).clip(0, GRID) for more in GROWN]
    most = GRID[:2].prod() // (COARSE if fill == "beside" else 1)
    every = sorted((tuple(map(int, box)) for box in boxes), key=_area)
    return (edges for edges in every if 0 < _area(edges) <= most)


def _shrunk(edges: Edges, clears: Callable[[Edges], bool]) -> Edges:
    """Each edge moves in as far as it can, by ever smaller steps, until none can."""
    step = GRID.max() // COARSE
    while step:
        before = edges
        for side, way in enumerate((1, 1, -1, -1)):
            moved = (*edges[:side], edges[side] + way * step, *edges[side + 1 :])
            if moved[0] < moved[2] and moved[1] < moved[3] and clears(moved):
                edges = moved
        if edges == before:
            step //= 2
    return edges

"""An OpenDRIVE map's lanes as roads for the embedded simulator to draw. CARLA's client reads the map."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ...errors import SteerwatchError
from ..carla.opendrive import parse_town
from ..maps.town import Lane, Places, Town
from ..route import Route
from .roads import RUN_ON, SHOULDER, Marking, Road

MAX_BYTES = 200_000_000


@lru_cache(4)
def read_town(file: str) -> Town:
    return parse_town(Path(file).stem, read_map(file))


def read_map(file: str) -> str:
    path = Path(file)
    if not path.is_file():
        raise SteerwatchError(f"There is no map at {path}. Give `opendrive` as a path from the scenario's folder.")
    if path.stat().st_size > MAX_BYTES:
        raise SteerwatchError(f"{path} is over {MAX_BYTES:,} bytes, the limit for a map. Cut out the part you need.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def town_roads(town: Town, route: Route | None = None) -> list[Road]:
    """A flat road for each run of like lanes: all of the town's, or those within sight of a route."""
    seen = town.near(route.points[::20], RUN_ON) if route else np.ones(len(town.xy), bool)
    starts = {int(lane.places[0]): lane for lane in town.lanes if seen[lane.places].any()}
    roads = []
    while starts:
        lane = starts.pop(next(iter(starts)))
        path = lane.places
        look = _look(town, lane)
        # Every road is drawn against every other, so the fewer the better.
        while alike := [at for at in town.successors(path[-1]) if at in starts and _look(town, starts[at]) == look]:
            path = np.concatenate([path, starts.pop(alike[0]).places])
        width, markings = look
        for onward in town.successors(path[-1]).tolist() or [None]:
            line = _line(town, path if onward is None else np.append(path, onward))
            if len(line) > 1:
                roads.append(Road(line, -width / 2 - SHOULDER, width / 2 + SHOULDER, markings))
            path = path[-1:]  # each further branch needs only its own first metre
    return roads


def _look(town: Town, lane: Lane) -> tuple[float, tuple[Marking, ...]]:
    """A lane's width and its lines. A broken line between two lanes is left to the one on its right."""
    width = max(round(float(np.median(town.width[lane.places])), 1), 1.0)
    markings = []
    for side, (kind, colour) in zip((-1, 1), lane.markings, strict=True):
        painted = "Solid" in kind or "Broken" in kind
        shared = side > 0 and town.lanes_beside[lane.places[0], 1] > 0
        if painted and not shared:
            markings.append(Marking(side * width / 2, dashed="Solid" not in kind, yellow=colour == "Yellow"))
    return width, tuple(markings)


def _line(town: Town, path: Places) -> np.ndarray:
    points = town.xy[path]
    return points[np.append(np.hypot(*np.diff(points, axis=0).T) > 0.2, True)]

"""One pass over a cell's steps, for everything that a report says of it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..logformat import INFOS
from ..safety.evidence import Columns, Evidence
from .events import EVENT_COLUMNS, find_events
from .places import PLACE_COLUMNS, Heatmaps, RouteSegment, heatmaps, weakest_stretches
from .prediction import SIGNALS

TIMELINE = (*SIGNALS, "offset", "speed", "steering", "reference_steering", "warning")


@dataclass(frozen=True)
class Survey:
    evidence: Evidence
    events: NDArray[Any]
    maps: Heatmaps | None
    stretches: list[RouteSegment]
    causes: Counter[str]  # warned frames

    @property
    def frames(self) -> int:
        """A replay has steps without a frame, where its source kept none."""
        cell = self.evidence
        return len(cell.run.kept()) if cell.run and not cell.driven else int(cell.steps.sum())


def survey(cell: Evidence, marked: Collection[tuple[int, int]] = (), mapped: bool = True) -> Survey:
    """`marked` are episodes and steps to list among the events, beside the last step of every single drive."""
    if not len(cell.steps):
        return Survey(cell, find_events(cell, {"offset": np.empty(0)}), None, [], Counter())
    columns = cell.columns(sorted({*EVENT_COLUMNS, *PLACE_COLUMNS}))
    if not cell.driven:  # the recorded car's departures are not the network's
        columns["offset"] = np.zeros_like(columns["offset"])
    starts = dict(zip(cell.episodes.tolist(), cell.starts.tolist(), strict=True))
    rows = [starts[episode] + step for episode, step in marked if episode in starts]
    if cell.run and cell.run.settings["kind"] != "sweep":
        rows += (cell.steps.cumsum() - 1).tolist()
    events, causes = find_events(cell, columns, rows), Counter[str]()
    if cell.run:
        counts = np.bincount(columns["cause"][columns["warning"] > 0]).tolist()
        causes = +Counter(dict(zip(cell.run.settings["codes"]["cause"], counts, strict=False)))
    maps = heatmaps(cell, columns) if mapped else None
    return Survey(cell, events, maps, weakest_stretches(cell, columns, events), causes)


def timelines(cell: Evidence, indices: Sequence[int], points: int) -> tuple[NDArray[np.int64], Columns]:
    """Some episodes' series in at most so many points each: the counts, and the values episode after episode.

    A point is the worst of the steps that it stands for, so that no brief warning is lost.
    """
    columns, sizes = cell.columns(TIMELINE), np.minimum(cell.steps, points)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    within = np.arange(len(owner)) - np.repeat(sizes.cumsum() - sizes, sizes)
    firsts, chosen = cell.starts[owner] + within * cell.steps[owner] // sizes[owner], np.isin(owner, indices)
    series = {}
    for name, values in columns.items():
        low, high = (pick.reduceat(values, firsts)[chosen].astype(np.float32) for pick in (np.fmin, np.fmax))
        if np.isfinite(high).any():
            furthest = np.where(np.abs(low) > np.abs(high), low, high)
            series[name] = furthest if name not in SIGNALS else low if INFOS[name].worse < 0 else high
    return sizes[list(indices)], series

"""One pass over a cell's steps, for everything that a report says of it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..safety.evidence import Evidence
from .events import EVENT_COLUMNS, find_events
from .places import PLACE_COLUMNS, Heatmaps, RouteSegment, heatmaps, segments_of
from .signals import shown_signals


@dataclass(frozen=True)
class Survey:
    evidence: Evidence
    events: NDArray[Any]
    maps: Heatmaps | None
    segments: list[RouteSegment]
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
    columns = cell.columns(sorted({*EVENT_COLUMNS, *PLACE_COLUMNS, *(signal.name for signal in shown_signals(cell))}))
    if not cell.driven:  # the recorded car's departures are not the network's
        columns["offset"] = np.zeros_like(columns["offset"])
    starts = dict(zip(cell.episodes.tolist(), cell.starts.tolist(), strict=True))
    rows = [starts[episode] + step for episode, step in marked if episode in starts]
    if cell.run and not cell.run.keeps_events:
        rows += (cell.steps.cumsum() - 1).tolist()
    events = find_events(cell, columns, rows)
    causes = Counter[str]()
    if cell.run:
        counts = np.bincount(columns["cause"][columns["warning"] > 0]).tolist()
        causes.update({cause: count for cause, count in zip(cell.run.codes["cause"], counts, strict=False) if count})
    maps = heatmaps(cell, columns) if mapped else None
    return Survey(cell, events, maps, segments_of(cell, columns), causes)

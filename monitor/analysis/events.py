"""The moments worth a look: where a warning rises, and where an episode fails."""

from collections.abc import Collection
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...rules import Level
from ..safety.evidence import Columns, Evidence, failure_rows
from .signals import shown_signals

_MEASURED = ("along", "gap", "severity")
_CODED = ("warning", "cause", "obstacle_row", "obstacle_column")
EVENT_COLUMNS = ("offset", *_MEASURED, *_CODED)
_FIELDS = (
    *[("index", "i4"), ("step", "i4"), ("kind", "u1")],  # `index` is the episode's place in its evidence
    *[(name, "f4") for name in _MEASURED],
    *[(name, "u1") for name in _CODED],
)


class Kind(IntEnum):
    MARKED = 0
    SLOW = Level.SLOW.value
    STANDARD = Level.STANDARD.value
    SEVERE = Level.SEVERE.value
    FAILURE = 4


def rises(warning: NDArray[Any], starts: ArrayLike) -> NDArray[np.int64]:
    """The rows where the level is above that of the step before. `starts` picks the rows where episodes begin."""
    before = np.roll(warning, 1)
    before[np.asarray(starts)] = Level.NONE
    return np.flatnonzero(warning > before)


def find_events(cell: Evidence, columns: Columns, marked: Collection[int] = ()) -> NDArray[Any]:
    """In order of episode and step. `marked` are further rows of `columns` to list.

    An event's `signals` are the values of the `shown_signals`, in their order.
    """
    starts = cell.starts
    warned = rises(columns["warning"], starts) if "warning" in columns else np.empty(0, np.int64)
    failed = failure_rows(cell, columns["offset"])
    others = np.setdiff1d(np.array(list(marked), np.int64), np.concatenate([warned, failed]))
    rows = np.concatenate([warned, failed, others])
    signals = shown_signals(cell)
    events = np.zeros(len(rows), [*_FIELDS, ("signals", "f4", (len(signals),))])
    events["index"] = np.searchsorted(starts, rows, "right") - 1
    events["step"] = rows - starts[events["index"]]
    for name in _MEASURED:
        events[name] = np.nan
    for name in columns.keys() & {*_MEASURED, *_CODED}:
        events[name] = columns[name][rows]
    for place, signal in enumerate(signals):
        events["signals"][:, place] = columns[signal.name][rows] if signal.name in columns else np.nan
    events["kind"][: len(warned)] = events["warning"][: len(warned)]
    events["kind"][len(warned) : len(warned) + len(failed)] = Kind.FAILURE
    return events[np.argsort(rows, kind="stable")]


def first_distances(events: NDArray[Any]) -> dict[Level, NDArray[np.float32]]:
    """For each level, the metres to the nearest obstacle where an episode first warns at it."""
    found = {}
    for level in (Level.SEVERE, Level.STANDARD, Level.SLOW):
        own = events[(events["kind"] == level) & np.isfinite(events["gap"])]
        if len(own):
            _, firsts = np.unique(own["index"], return_index=True)
            found[level] = own["gap"][firsts]
    return found

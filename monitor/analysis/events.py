"""The moments worth a look: where a warning rises, and where an episode fails."""

from collections.abc import Collection
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...rules import Level
from ..safety.evidence import Columns, Evidence, failure_rows

_COPIED = ("along", "gap", "confidence", "mutual_information", "warning", "cause", "obstacle_row", "obstacle_column")
EVENT_COLUMNS = ("offset", *_COPIED)
EVENT = np.dtype(
    [("index", "i4"), ("step", "i4"), ("kind", "u1")]  # `index` is the episode's place in its evidence
    + [(name, "f4" if place < 4 else "u1") for place, name in enumerate(_COPIED)]
)


class Kind(IntEnum):
    MARKED = 0
    SLOW = Level.SLOW.value
    STANDARD = Level.STANDARD.value
    SEVERE = Level.SEVERE.value
    FAILURE = 4


def rises(warning: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The rows where the level is above that of the step before."""
    before = np.roll(warning, 1)
    before[starts] = Level.NONE
    return np.flatnonzero(warning > before)


def find_events(cell: Evidence, columns: Columns, marked: Collection[int] = ()) -> NDArray[Any]:
    """In order of episode and step. `marked` are further rows of `columns` to list."""
    starts, none = cell.starts, np.empty(0, np.int64)
    warned = rises(columns["warning"], starts) if "warning" in columns else none
    failed = failure_rows(cell, columns["offset"])
    others = np.setdiff1d(np.array(list(marked), np.int64), np.concatenate([warned, failed]))
    rows = np.concatenate([warned, failed, others])
    events = np.zeros(len(rows), EVENT)
    events["index"] = np.searchsorted(starts, rows, "right") - 1
    events["step"] = rows - starts[events["index"]]
    for name in _COPIED:
        events[name] = columns[name][rows] if name in columns else np.nan if EVENT[name].kind == "f" else 0
    events["kind"][: len(warned)] = events["warning"][: len(warned)]
    events["kind"][len(warned) : len(warned) + len(failed)] = Kind.FAILURE
    return events[np.argsort(rows, kind="stable")]


def first_distances(events: NDArray[Any]) -> dict[Level, NDArray[np.float32]]:
    """For each level, the metres to the nearest obstacle where an episode first warns at it."""
    found = {}
    for level in reversed(list(Level)[1:]):
        own = events[(events["kind"] == level) & np.isfinite(events["gap"])]
        if len(own):
            found[level] = own["gap"][np.unique(own["index"], return_index=True)[1]]
    return found

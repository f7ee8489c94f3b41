"""A recording's frame rate and its gaps, from its time stamps."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..tabular.tables import written_number

LEAST_FPS = 0.1
MOST_FPS = 1000.0
GAP_SECONDS = 0.5  # a gap is longer than this, and than so many usual intervals:
GAP_INTERVALS = 4
DISORDER = 0.1  # the greatest share of rows at which time may go back, as it does where logs were joined
UNITS = (1.0, 1e-3, 1e-6, 1e-9)  # in seconds
CAMERA_INTERVALS = (1 / 125, 2.0)  # seconds; the span is under 1000-fold, so at most one unit fits it
UNIX_TIMES = (1e9, 4e9)  # seconds: the years 2001 to 2096

_STAMPED = re.compile(r"(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{3})\.\w+$", re.ASCII)
_COUNTED = re.compile(r"(?:^|[\\/])(\d{13}|\d{16}|\d{19})(?:\.[a-zA-Z]+)?$", re.ASCII)

Seconds = NDArray[np.float64]


class Timing(NamedTuple):
    fps: float
    cuts: tuple[int, ...] = ()  # the frames that do not follow on from the one before


class UnusableStamps(Exception):
    """The message completes "its time stamps ..."."""


def is_stamped(name: str) -> bool:
    """Whether an image is named for the millisecond of its taking, as Udacity's simulator names them."""
    return _STAMPED.search(name) is not None


def times_in_names(names: Sequence[str]) -> Seconds | None:
    """Where they are named as Udacity's simulator does, or for their Unix time in milliseconds or less."""
    counted = [_COUNTED.search(name) for name in names]
    if all(counted):
        counts = np.array([float(found[1]) for found in counted if found])
        unit = _unix_unit(counts)
        return None if unit is None else counts * unit
    times = []
    for name in names:
        found = _STAMPED.search(name)
        if not found:
            return None
        year, month, day, hour, minute, second, milliseconds = map(int, found.groups())
        try:
            times.append(datetime(year, month, day, hour, minute, second, 1000 * milliseconds, UTC).timestamp())
        except ValueError:  # digits of the same shape that are no date
            return None
    return np.array(times)


def times_in_cells(cells: Sequence[str], unit: float | None) -> Seconds:
    """From numbers, or from times of day with or without a date. `unit` is the header's, in seconds."""
    clock = any(":" in cell for cell in cells)
    times = _clock_times(cells) if clock else np.array(list(map(written_number, cells)))
    unreadable = np.flatnonzero(~(np.abs(times) < 1e30))
    if unreadable.size:
        raise UnusableStamps(f"include {cells[unreadable[0]][:40]!r}, which is no time")
    if clock:
        return times
    return times * (unit or _likely_unit(times))


def _clock_times(cells: Sequence[str]) -> Seconds:
    import pandas as pd

    moments = pd.to_datetime(pd.Series(cells), format="mixed", errors="coerce", utc=True)
    return (moments - moments.min()).dt.total_seconds().to_numpy(np.float64)


def _unix_unit(times: Seconds) -> float | None:
    return next((unit for unit in UNITS if UNIX_TIMES[0] < np.median(times) * unit < UNIX_TIMES[1]), None)


def _likely_unit(times: Seconds) -> float:
    if unit := _unix_unit(times):
        return unit
    intervals = np.abs(np.diff(times))
    if not intervals.any():
        return 1.0
    usual = np.median(intervals[intervals > 0])
    counts_frames = (intervals == 1).all()
    for unit in UNITS:
        if CAMERA_INTERVALS[0] <= usual * unit <= CAMERA_INTERVALS[1] and not counts_frames:
            return unit
    raise UnusableStamps(f"are {usual:g} apart, in a unit that the header does not name (as time_s or time_ms would)")


def timing_of(times: Seconds) -> Timing | None:
    """None where no time passes, as in a recording of one frame."""
    intervals = np.diff(times)
    if not intervals.any():
        return None
    back = intervals < 0
    if not (intervals > 0).any() or back.sum() > max(DISORDER * len(intervals), 1):
        raise UnusableStamps(f"go back in {back.sum()} of {len(times)} rows, so the rows are not in the order of time")
    usual = np.quantile(intervals[intervals > 0], 0.5, method="lower")
    broken = back | (intervals > max(GAP_SECONDS, GAP_INTERVALS * usual))
    # The mean, because stamps in whole seconds stand still for many frames.
    interval = float(intervals[~broken].mean())
    if not 1 / MOST_FPS <= round(interval, 9) <= 1 / LEAST_FPS:
        raise UnusableStamps(f"are {interval:.3g} s apart, which is no camera's rate")
    return Timing(float(f"{1 / interval:.3g}"), tuple((np.flatnonzero(broken) + 1).tolist()))

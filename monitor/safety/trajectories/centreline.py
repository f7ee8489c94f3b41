"""Reading the line that other people's trajectories are judged against."""

from pathlib import Path

import numpy as np

from ....errors import SteerwatchError
from ....scenarios.route import Points
from ...tabular.columns import read_columns
from .corridor import lengths, thinned
from .table import require_metres

MAX_POINTS = 100_000
MAX_LENGTH = 1e6  # metres
JITTER = 0.5  # metres within which the order of points says nothing
REVERSAL = 120  # degrees
SHORT_CUT_TURN = 45  # degrees into and out of a segment...
SHORT_CUT_FACTOR = 5  # ...that is so many times as long as those on either side, and as the usual one


def read_centreline(path: Path) -> Points:
    numbers, _ = read_columns(path, ["x", "y"])
    require_metres(path, numbers)
    line = np.column_stack([numbers["x"], numbers["y"]])
    if len(line) > MAX_POINTS or not np.ptp(line, axis=0).max() >= JITTER:
        raise SteerwatchError(
            f"{path} must have 2 to {MAX_POINTS:,} points in driving order, in metres, over {JITTER:g} m or more."
        )
    _require_order(path, thinned(line, JITTER))
    if lengths(line).sum() > MAX_LENGTH:
        raise SteerwatchError(f"{path} is over {MAX_LENGTH / 1000:,.0f} km long. Check that it is in metres.")
    return line


def _require_order(path: Path, line: Points) -> None:
    """Points out of order are joined by lines across the land, along which a car would count as on the road."""
    segments = np.diff(line[:, 0] + 1j * line[:, 1])
    sizes = np.abs(segments)
    turns = np.abs(np.angle(segments[1:] * segments[:-1].conj(), deg=True))  # at each inner point
    suspect = turns > REVERSAL
    if suspect.sum() == 1:  # a road may go there and back
        arms = sizes[:-1][suspect][0], sizes[1:][suspect][0]
        suspect &= max(arms) >= 2 * min(arms)
    sharp = np.pad(turns > SHORT_CUT_TURN, 1, constant_values=True)  # at each point
    beside = np.pad(sizes, 1)
    long = sizes > SHORT_CUT_FACTOR * np.maximum(np.maximum(beside[:-2], beside[2:]), np.median(sizes))
    short_cuts = sharp[:-1] & sharp[1:] & long
    suspect |= short_cuts[:-1] | short_cuts[1:]
    if suspect.any():
        first = int(suspect.argmax())
        x, y = line[first + 1]
        raise SteerwatchError(
            f"{path} turns by {turns[first]:.0f} degrees at ({x:g}, {y:g}), so its points seem out of order. "
            "Put them in driving order or, if the road does turn there, add points round the bend."
        )

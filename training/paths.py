"""Where the car went next, as seen from each frame."""

from collections.abc import Sequence
from math import radians, tan

import numpy as np

from ..controllers.layers import Floats
from ..monitor.agent import Observation
from ..scenarios.simulator import WHEELBASE

AHEAD = np.arange(4.0, 27.0)  # metres along the path from the car's centre


def path_ahead(observations: Sequence[Observation]) -> Floats:
    """(ahead, right) of the first observation's car at each distance in AHEAD; NaN beyond the drive's end."""
    now = observations[0]
    if not (now.state and now.posed):
        # A recording has no poses. Follow its steering only part of the way: the bend may well end.
        bend = 0.4 * tan(radians(now.reference)) / WHEELBASE
        return np.column_stack([AHEAD, bend * np.minimum(AHEAD, 14) ** 2]).astype(np.float32)
    later = np.array([now.state.pose.relative(*seen.state.pose[:2]) for seen in observations if seen.state])
    driven = np.r_[0, np.hypot(*np.diff(later, axis=0).T).cumsum()]
    return np.column_stack([np.interp(AHEAD, driven, axis, right=np.nan) for axis in later.T]).astype(np.float32)

"""Where the car went next, as seen from each frame."""

from collections.abc import Sequence
from math import dist, isnan, radians, tan

import numpy as np

from ...controllers.nn.layers import Floats
from ...monitor.step import Observation
from ...scenarios.simulator import WHEELBASE

AHEAD = np.arange(4.0, 50)  # metres along the path from the car's centre
IN_SIGHT = 60.0  # metres
WANDER = 1.5  # metres from the lane's middle


def is_passing(seen: Observation) -> bool:
    """Whether a real obstacle may be in view. A recording does not say."""
    return seen.state is not None and seen.state.gap < IN_SIGHT


def path_ahead(observations: Sequence[Observation]) -> Floats:
    """(ahead, right) of the first observation's car at each distance in AHEAD; NaN beyond the drive's end."""
    now = observations[0]
    if not (now.state and now.posed):
        # A recording has no poses. Follow its steering only part of the way: the bend may well end.
        bend = 0.4 * tan(radians(0 if isnan(now.reference) else now.reference)) / WHEELBASE
        return np.column_stack([AHEAD, bend * np.minimum(AHEAD, 14) ** 2]).astype(np.float32)
    later = []
    driven = []
    for seen in observations:
        if state := seen.state:
            # The expert is pushed about its lane, and a thing in the lane's middle is still in the way.
            wander = state.offset if abs(state.offset) < WANDER and not is_passing(seen) else 0
            later.append(now.state.pose.relative(*state.pose.moved(0, -wander)[:2]))
            driven.append(driven[-1] + dist(*later[-2:]) if driven else 0.0)
            if driven[-1] > AHEAD[-1]:
                break
    axes = zip(*later, strict=True)
    return np.column_stack([np.interp(AHEAD, driven, axis, right=np.nan) for axis in axes]).astype(np.float32)

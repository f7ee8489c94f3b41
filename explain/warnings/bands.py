"""How far a network's outputs may move before the signal that is worked out from them clears.

That working is no network, so the band is found by trial: at its ends, and at the worst corner that a search reaches.
"""

from collections.abc import Callable

import numpy as np

from ..networks.network import Doubles

FURTHEST = 8.0  # that an end lies from the output, in its own unit
HALVINGS = 3
FIRST_SHARE = 2.0**-9

Margin = Callable[[Doubles], float]  # of some outputs: positive while the warning stays up


def widest_band(centre: Doubles, margin: Margin) -> Doubles:
    """(2, outputs): the low ends and the high. `margin` must be positive at `centre`."""
    ways = np.array([-1.0, 1.0])[:, None]
    alone = np.zeros((2, len(centre)))
    for side, output in np.ndindex(alone.shape):
        step = FURTHEST * ways[side] * (np.arange(len(centre)) == output)
        alone[side, output] = FURTHEST * _largest(lambda share, step=step: margin(centre + share * step) > 0)

    def holds(reach: Doubles) -> bool:
        return _least_margin(centre + ways * reach, margin, corner) > 0

    corner = alone.argmin(0)
    reach = alone * _largest(lambda share: holds(share * alone))
    # Some outputs count apart from the others, and need give up nothing for them.
    for end in zip(*np.nonzero((reach < alone) & (alone < FURTHEST)), strict=True):
        wider = reach.copy()
        wider[end] = 0.95 * alone[end]
        if wider[end] > reach[end] and holds(wider):
            reach = wider
    return centre + ways * reach


def _largest(holds: Callable[[float], bool]) -> float:
    """The share up to 1 at which it last does, by doubling and then halving the gap."""
    share = FIRST_SHARE
    while holds(share):
        if share == 1:
            return 1.0
        share *= 2
    low = share / 2 if share > FIRST_SHARE else 0.0
    for _ in range(HALVINGS):
        middle = (low + share) / 2
        low, share = (middle, share) if holds(middle) else (low, middle)
    return low


def _least_margin(ends: Doubles, margin: Margin, corner: np.ndarray) -> float:
    """From `corner`, which has the side of each output and is left at the worst one found."""
    outputs = np.arange(len(corner))
    least = margin(ends[corner, outputs])
    for output in outputs:
        if least <= 0:
            break
        corner[output] ^= 1
        flipped = margin(ends[corner, outputs])
        if flipped < least:
            least = flipped
        else:
            corner[output] ^= 1
    return least

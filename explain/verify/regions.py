"""The last resort on small networks: a region in which every ReLU is known to be on or off, so the network is linear.

HiGHS solves a linear program there, and is not trusted. Its multipliers are a proof only once the bound that they give
has been worked out here, with a margin for all rounding; its point is only a suspect.
"""

import numpy as np
from scipy.optimize import linprog

from ...controllers.nn.layers import Floats
from ..networks.network import Doubles, Indices, Mask, Network
from ..networks.precise import SMALL, rounding


def settle_region(
    network: Network, box: tuple[Floats, Floats], off: Mask, split: Indices, target_class: int
) -> tuple[bool, Doubles | None]:
    """Whether `target_class` is proved never to have the largest logit; if not, the input on which it comes closest.

    Each neuron is `off` or linear: those that are `split` by assumption, and the others wherever that holds.
    """
    low, high = (side.astype(np.float64) for side in box)
    free = np.flatnonzero(low < high)
    reach = np.maximum(abs(low), abs(high))
    errors = _error_bounds(network, reach, off)
    if not np.isfinite(errors).all():
        return False, None
    before, after = _affine(network, np.where(low < high, 0, low), free, off)
    logits = network.output.ravel()
    others = np.delete(logits, target_class)
    # Where the target class leads within the region, no row is positive.
    outside_region = np.where(off[split], 1, -1)[:, None] * before[split]
    leads_of_others = after[others] - after[logits[target_class]]
    rows = np.vstack([outside_region, leads_of_others])
    row_errors = np.concatenate([errors[split], errors[others] + errors[logits[target_class]]])
    point, weights = _least_violation(rows, low[free], high[free])
    if point is None:
        return False, None
    combined = weights @ rows
    least = np.minimum(combined[:-1] * low[free], combined[:-1] * high[free]).sum() + combined[-1]
    size = (weights + SMALL) @ (abs(rows) + SMALL) @ np.append(reach[free], 1)
    rounding_error = weights @ row_errors + rounding(sum(rows.shape)) * size
    if rounding_error < least < np.inf:
        return True, None
    low[free] = point
    return False, low


def _affine(network: Network, held: Doubles, free: Indices, off: Mask) -> tuple[Doubles, Doubles]:
    """Each neuron before and after its ReLU, as coefficients of the free inputs and then a constant."""
    after = np.zeros((network.neurons + 1, len(free) + 1))  # the last row serves as PADDING
    after[free, np.arange(len(free))] = 1
    after[: network.inputs, -1] = held
    before = after.copy()
    for layer, own in network.numbered:
        before[own] = (layer.columns.T @ after[layer.windows.source]).reshape(layer.bias.size, -1)
        before[own, -1] += layer.bias.ravel()
        after[own] = before[own] * ~off[own, None]
    return before, after


def _error_bounds(network: Network, reach: Doubles, off: Mask) -> Doubles:
    """For each neuron, more than its linear form can be off by, at inputs no larger than `reach`.

    Each product of weights along a path meets the roundings of every layer. Overflow makes the bound infinite.
    """
    sizes = np.zeros(network.neurons + 1)
    sizes[: network.inputs] = reach
    passed_on = sizes.copy()
    with np.errstate(over="ignore"):
        for layer, own in network.numbered:
            sums = (passed_on[layer.windows.source] + SMALL) @ (abs(layer.columns) + SMALL) + abs(layer.bias)
            sizes[own] = sums.ravel()
            passed_on[own] = np.where(off[own], 0, sizes[own])
    return sum((rounding(layer.weight.shape[1]) for layer in network.layers), rounding(0)) * sizes


def _least_violation(rows: Doubles, low: Doubles, high: Doubles) -> tuple[Doubles | None, Doubles]:
    """The point of the box whose largest row is least, and the weights of the rows that hold it there.

    The solver sees a box from -1 to 1 and rows of length 1, whatever the network's scale.
    """
    centre = (low + high) / 2
    radius = (high - low) / 2
    slopes = rows[:, :-1] * radius
    values = rows[:, :-1] @ centre + rows[:, -1]
    lengths = abs(slopes).sum(1) + abs(values) + SMALL
    result = linprog(
        np.append(np.zeros(len(low)), 1.0),
        np.column_stack([slopes / lengths[:, None], -np.ones(len(rows))]),
        -values / lengths,
        bounds=[(-1, 1)] * len(low) + [(None, None)],
    )
    if not result.success:
        return None, np.zeros(len(rows))
    return centre + radius * result.x[:-1], np.maximum(-result.ineqlin.marginals, 0) / lengths

"""A network's values beyond doubt: in double precision with a bound on the error, or in exact fractions."""

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .network import Doubles, Network

DOUBLE = 2.0**-53  # the relative error of one operation
SMALL = 2.0**-400  # every number counts as at least this large, so that underflow costs less than rounding does
SPARE_OPERATIONS = 8  # beside the terms of a sum: rounding the weights, adding the bias, comparing the results
EXACT_MULTIPLICATIONS = 200_000  # in the largest network that is run in fractions


def rounding(terms: int) -> float:
    """More than a sum of so many products can be off by, in any order, as a share of their sizes."""
    return 2 * (terms + SPARE_OPERATIONS) * DOUBLE


def rounded_logits(network: Network, point: ArrayLike) -> tuple[Doubles, Doubles]:
    """The output for one input, and more than each logit can be off by. Overflow makes that infinite or NaN."""
    values, errors = np.zeros((2, network.neurons + 1))  # the last entry serves as PADDING
    values[: network.inputs] = np.ravel(point)
    before = slice(0, network.inputs)
    with np.errstate(over="ignore", invalid="ignore"):
        for step in network.steps:
            share = rounding(step.weight.shape[1])
            errors[before] += share * (abs(values[before]) + errors[before] + SMALL)
            sums = values[step.windows.source] @ step.columns + step.bias
            error = errors[step.windows.source] @ (abs(step.columns) + SMALL) + share * abs(step.bias)
            before = slice(before.stop, before.stop + sums.size)
            values[before] = np.where(step.rectified, np.maximum(sums, 0), sums).ravel()
            errors[before] = np.where(step.rectified & (sums < -error), 0, error).ravel()
    return values[network.output.ravel()], errors[network.output.ravel()]


def exact_logits(network: Network, point: ArrayLike) -> NDArray[np.object_] | None:
    """As fractions. None if that would be slow, or if the weights themselves were rounded."""
    if network.rounded or network.multiplications > EXACT_MULTIPLICATIONS:
        return None
    values = np.zeros(network.neurons + 1, object)
    values[: network.inputs] = _fractions(np.ravel(point))
    start = network.inputs
    for step in network.steps:
        sums = values[step.windows.source] @ _fractions(step.columns) + _fractions(step.bias)
        values[start : start + sums.size] = np.where(step.rectified, np.maximum(sums, 0), sums).ravel()
        start += sums.size
    return values[network.output.ravel()]


def _fractions(values: np.ndarray) -> NDArray[np.object_]:
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(values.astype(np.float64)))

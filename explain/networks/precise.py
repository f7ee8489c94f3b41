"""A network's values beyond doubt: in double precision with a bound on the error, or in exact fractions."""

from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .curves import ERROR as CURVE_ERROR
from .network import Doubles, Indices, Mask, Network
from .passes import kernel

DOUBLE = 2.0**-53  # the relative error of one operation
SMALL = 2.0**-400  # every number counts as at least this large, so that underflow costs less than rounding does
SPARE_OPERATIONS = 8  # beside the terms of a sum: rounding the weights, adding the bias, comparing the results
VALUE, ERROR = range(2)
EXACT_MULTIPLICATIONS = 200_000  # in the largest network that is run in fractions


def rounding(terms: int) -> float:
    """More than a sum of so many products can be off by, in any order, as a share of their sizes."""
    return 2 * (terms + SPARE_OPERATIONS) * DOUBLE


def rounded_logits(network: Network, point: ArrayLike) -> tuple[Doubles, Doubles]:
    """The output for one input, and more than each logit can be off by. Overflow makes that infinite or NaN."""
    table = np.zeros((2, network.neurons + 1))  # the last column serves as PADDING
    table[VALUE, : network.inputs] = np.ravel(point)
    for layer, own in network.numbered:
        share = rounding(len(layer.columns))
        _layer(table, own.start, layer.windows.source, layer.columns, layer.bias, layer.rectified, share)
        if layer.curve:  # it is no steeper than 1, so it does not add to the error that it is given
            table[VALUE, own] = np.where(np.isfinite(table[VALUE, own]), layer.activate(table[VALUE, own]), np.nan)
            table[ERROR, own] += CURVE_ERROR * (abs(table[VALUE, own]) + SMALL)
    logits = table.take(network.output.ravel(), 1)
    return logits[VALUE], logits[ERROR]


@kernel
def _layer(
    table: Doubles, start: int, source: Indices, columns: Doubles, bias: Doubles, rectified: Mask, share: float
) -> None:
    """Fill in the neurons from `start` on. One that is off beyond doubt is exactly zero, and has no error."""
    width, channels = columns.shape
    sums = np.empty(channels)
    errors = np.empty(channels)
    for window in range(len(source)):
        for channel in range(channels):
            sums[channel] = bias[window, channel]
            errors[channel] = share * abs(bias[window, channel])
        for place in range(width):
            value = table[VALUE, source[window, place]]
            error = table[ERROR, source[window, place]]
            if value != 0 or error != 0:
                error += share * (abs(value) + error + SMALL)
                for channel in range(channels):
                    sums[channel] += value * columns[place, channel]
                    errors[channel] += error * (abs(columns[place, channel]) + SMALL)
        for channel in range(channels):
            neuron = start + window * channels + channel
            cut = rectified[channel] and -np.inf < sums[channel] < 0
            table[VALUE, neuron] = 0 if cut else sums[channel]
            table[ERROR, neuron] = 0 if cut and sums[channel] < -errors[channel] else errors[channel]


def exact_logits(network: Network, point: ArrayLike) -> NDArray[np.object_] | None:
    """As fractions. None if that would be slow, if the weights themselves were rounded, or for a curve."""
    if network.rounded or network.is_curved or network.multiplications > EXACT_MULTIPLICATIONS:
        return None
    values = np.zeros(network.neurons + 1, object)
    values[: network.inputs] = _fractions(np.ravel(point))
    for layer, own in network.numbered:
        sums = values[layer.windows.source] @ _fractions(layer.columns) + _fractions(layer.bias)
        values[own] = np.where(layer.rectified, np.maximum(sums, 0), sums).ravel()
    return values[network.output.ravel()]


def _fractions(values: np.ndarray) -> NDArray[np.object_]:
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(values.astype(np.float64)))

"""A network as compiled code reads it: flat arrays in single precision, with what is needed to bound their rounding.

Each layer is scaled by a power of two, which is exact and changes no decision, so that its values are of a size that
single precision holds well. That takes a chain of ReLUs; any other network stays as it is.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import inf, log2
from typing import NamedTuple

import numpy as np

from ...controllers.nn.layers import Floats
from .curves import Curve
from .network import AffineLayer, Doubles, Indices, Network

NO_FLOOR = -1e30
SINGLE = 2.0**-24  # the relative error of one operation
SMALL = np.float32(2.0**-48)
"""A number that is not zero counts as at least this large. Then underflow costs a product less than rounding does."""
SPARE_OPERATIONS = 16  # beside the terms of a sum: rounding the weights, adding the bias, applying the margin
FORWARDS, BACKWARDS = range(2)
START, WINDOWS, CHANNELS = range(3)  # the first columns of `Packed.layers`
FIRST_RUN, END_RUN, LOWEST, HIGHEST = range(4)  # the columns of `Packed.windows`
ORIGIN, PLACE, LENGTH = range(3)  # the columns of `Packed.runs`
SCALE_STEP = 16  # bits; an ordinary network is not scaled at all
BIAS_ROOM = 32  # bits by which a bias may exceed its layer's scale


class Packed(NamedTuple):
    weights: Floats
    magnitudes: Floats  # abs(weights), and at least SMALL unless the weight is zero
    bias: Floats  # by neuron
    floor: Floats  # by neuron: 0 under a ReLU, else NO_FLOOR
    rounding: Floats  # by layer, FORWARDS and BACKWARDS: the most that a sum can be off, as a share of its terms' sizes
    layers: Indices  # first neuron, windows, channels, window width, first weight, first window
    windows: Indices  # first run, end run, lowest source, highest source + 1
    runs: Indices  # first source, place in the window, length
    earliest: Indices  # by layer: the first that it reads
    curves: Indices  # by layer: the kind of its `Curve`
    alphas: Doubles


@lru_cache(maxsize=1)  # one network is usually asked about several times in a row
def pack(network: Network) -> Packed:
    in_order = np.array_equal(network.output.ravel(), np.arange(network.neurons - network.output.size, network.neurons))
    last = network.layers[-1] if network.layers else None
    if not (last and in_order and network.output.size == last.bias.size) or last.is_activated:
        network = network.copied()
    layers = [(0, network.inputs, 1, 0, 0, 0)]
    windows = []
    runs = []
    neuron = network.inputs
    weight = window = run = 0
    for layer in network.layers:
        table, layer_runs = layer.windows.runs
        layers.append((neuron, len(table), *layer.weight.shape, weight, window))
        windows.append(table + np.array([run, run, 0, 0]))
        runs.append(layer_runs)
        neuron += layer.bias.size
        weight += layer.weight.size
        window += len(table)
        run += len(layer_runs)
    weights, biases = zip(*_balanced(network.layers, not (network.is_curved or network.has_skips)), strict=True)
    kinds, alphas = zip(Curve(), *(layer.curve or Curve() for layer in network.layers), strict=True)
    # Backwards, the layers that read one neuron all add to one sum.
    shared = sum(layer.windows.overlap for layer in network.layers) if network.has_skips else 0
    flat = np.concatenate(weights)
    rectified = [np.tile(layer.rectified, len(layer.bias)) for layer in network.layers]
    return Packed(
        weights=flat,
        magnitudes=np.maximum(abs(flat), SMALL * (flat != 0)),
        bias=np.concatenate([np.zeros(network.inputs, np.float32), *biases]),
        floor=np.where(np.concatenate([np.zeros(network.inputs, bool), *rectified]), 0, NO_FLOOR).astype(np.float32),
        rounding=np.array([(0, 0), *(_rounding(layer, shared) for layer in network.layers)], np.float32),
        layers=np.array(layers),
        windows=np.vstack(windows),
        runs=np.vstack(runs),
        earliest=np.array([0, *network.earliest]),
        curves=np.array(kinds),
        alphas=np.array(alphas, np.float64),
    )


def _balanced(layers: Sequence[AffineLayer], scaled: bool) -> Iterator[tuple[Floats, Floats]]:
    """Each layer's weights and biases. Its scale owes nothing to later layers, so networks with one trunk agree."""
    size = 0.0  # in bits, of a typical value
    before = 0
    for layer in layers:
        guess = max(size + _gain(layer.weight), _bits(abs(layer.bias).max()) - BIAS_ROOM)
        size = guess if guess > -inf else size
        exponent = SCALE_STEP * round(size / SCALE_STEP) * scaled
        yield _single(layer.weight, before - exponent), _single(layer.bias, -exponent)
        before = exponent


def _bits(value: float) -> float:
    return log2(value) if value else -inf


def _gain(weight: np.ndarray) -> float:
    """In bits, roughly how much larger a layer's outputs are than its inputs."""
    largest = float(abs(weight).max())
    return _bits(largest) + _bits(float(np.square(weight / (largest or 1)).sum()) / len(weight)) / 2


def _single(values: np.ndarray, exponent: int) -> Floats:
    """Times 2 ** exponent. What is not zero stays so, since a zero is taken to be exact."""
    scaled = np.ldexp(values.ravel(), exponent).astype(np.float32)
    least = np.finfo(np.float32).tiny
    scaled[(abs(scaled) < least) & (values.ravel() != 0)] = least
    return scaled


def _rounding(layer: AffineLayer, shared: int) -> tuple[float, float]:
    """A sum of n terms, in any order, is off by at most n u / (1 - n u) of their sizes (Higham, chapter 3).

    Those sizes are themselves sums over a window, and may come out too small by as much.
    """
    channels, width = layer.weight.shape
    backwards = channels + max(layer.windows.overlap, shared)
    room = 1 - 2 * (max(width, backwards) + SPARE_OPERATIONS) * SINGLE
    unit = SINGLE / room if room > 0 else inf
    return (width + SPARE_OPERATIONS) * unit, (backwards + SPARE_OPERATIONS) * unit

"""One layer forwards and one layer backwards, compiled. Both skip the neurons that are switched off.

Indices are unsigned in the inner loops, because a possible negative index stops the compiler from vectorising them.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from ...compiling import compiler
from ...controllers.nn.layers import Floats
from .packing import CHANNELS, END_RUN, FIRST_RUN, HIGHEST, LENGTH, LOWEST, ORIGIN, PLACE, START, Packed

ZERO = np.float32(0)
HALF = np.float32(0.5)
ONE = np.float32(1)
unsigned = cast(Callable[[Any], int], np.uint64)
signed = cast(Callable[[Any], int], np.int64)
# NaN keeps its meaning, so an overflow proves nothing.
kernel = compiler(fastmath={"reassoc", "contract", "nsz", "arcp"}, error_model="numpy", no_cfunc_wrapper=True)
# A step of a kernel, compiled as part of it: a kernel of its own would compile all that it calls once more.
inlined = compiler(inline="always")


@kernel
def extent(net: Packed, layer: int, first: int, last: int) -> tuple[int, int]:
    """The neurons in a range of a layer's windows."""
    start = net.layers[layer, START]
    channels = net.layers[layer, CHANNELS]
    return start + first * channels, start + last * channels


@kernel
def multiply(
    net: Packed, weights: Floats, layer: int, first: int, last: int, source: Floats, target: Floats, live: Floats
) -> None:
    """target = weights @ source, for the live neurons of the windows from `first` to `last`."""
    start, _, channels, width, offset, base = net.layers[layer]
    windows = net.windows
    runs = net.runs
    patch = np.empty(width, np.float32)
    rows = np.empty(channels + 3, np.int64)
    for window in range(first, last):
        neuron = start + window * channels
        count = 0
        for channel in range(channels):
            rows[count] = channel
            count += live[unsigned(neuron + channel)] != 0
        if count == 0:
            continue
        for k in range(unsigned(width)):
            patch[k] = 0
        for run in range(windows[base + window, FIRST_RUN], windows[base + window, END_RUN]):
            origin = unsigned(runs[run, ORIGIN])
            place = unsigned(runs[run, PLACE])
            for k in range(unsigned(runs[run, LENGTH])):
                patch[place + k] = source[origin + k]
        rows[count] = rows[count + 1] = rows[count + 2] = rows[count - 1]
        for at in range(0, count, 4):  # four rows share each load of the patch
            a = unsigned(offset + rows[at] * width)
            b = unsigned(offset + rows[at + 1] * width)
            c = unsigned(offset + rows[at + 2] * width)
            d = unsigned(offset + rows[at + 3] * width)
            sum_a = sum_b = sum_c = sum_d = ZERO
            for k in range(unsigned(width)):
                sum_a += weights[a + k] * patch[k]
                sum_b += weights[b + k] * patch[k]
                sum_c += weights[c + k] * patch[k]
                sum_d += weights[d + k] * patch[k]
            target[neuron + rows[at]] = sum_a
            target[neuron + rows[at + 1]] = sum_b
            target[neuron + rows[at + 2]] = sum_c
            target[neuron + rows[at + 3]] = sum_d


@kernel
def clear_before(net: Packed, layer: int, target: Floats) -> None:
    for k in range(unsigned(net.layers[layer, START])):
        target[k] = 0


@kernel
def multiply_back(
    net: Packed, weights: Floats, layer: int, first: int, last: int, source: Floats, target: Floats
) -> tuple[int, int]:
    """target += source @ weights, into earlier layers. Returns the range of neurons that it reaches."""
    start, _, channels, width, offset, base = net.layers[layer]
    windows = net.windows
    runs = net.runs
    patch = np.empty(width, np.float32)
    rows = np.empty(channels + 3, np.uint64)
    factors = np.empty(channels + 3, np.float32)
    lowest = start
    highest = 0
    for window in range(first, last):
        lowest = min(lowest, windows[base + window, LOWEST])
        highest = max(highest, windows[base + window, HIGHEST])
        neuron = start + window * channels
        count = 0
        for channel in range(channels):
            factor = source[unsigned(neuron + channel)]
            rows[count] = offset + channel * width
            factors[count] = factor
            count += factor != 0
        if count == 0:
            continue
        for at in range(count, count + 3):
            rows[at] = offset
            factors[at] = 0
        for k in range(unsigned(width)):
            patch[k] = 0
        for at in range(0, count, 4):  # four rows share each store of the patch
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            p, q, r, s = factors[at], factors[at + 1], factors[at + 2], factors[at + 3]
            for k in range(unsigned(width)):
                patch[k] += p * weights[a + k] + q * weights[b + k] + r * weights[c + k] + s * weights[d + k]
        for run in range(windows[base + window, FIRST_RUN], windows[base + window, END_RUN]):
            origin = unsigned(runs[run, ORIGIN])
            place = unsigned(runs[run, PLACE])
            for k in range(unsigned(runs[run, LENGTH])):
                target[origin + k] += patch[place + k]
    return lowest, highest

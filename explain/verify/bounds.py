"""Linear bound propagation: CROWN, with optimised slopes and multipliers for split neurons (alpha-beta-CROWN).

The state of one proof is a table with a column for each neuron and the rows named below. Any slopes in [0, 1] and any
multipliers give a sound bound, so the optimiser affects only how tight it is.

Every bound holds in exact arithmetic: it gives away the most that rounding can have gained it. That is a share,
`Packed.rounding`, of the sizes of the terms summed, and the MASS row has those sizes.
"""

import numpy as np

from ...controllers.nn.layers import Floats
from ..networks.network import Indices
from ..networks.packing import BACKWARDS, FORWARDS, SINGLE, SMALL, Packed
from ..networks.passes import HALF, ONE, ZERO, extent, kernel, multiply, multiply_back, signed, unsigned

LOW, HIGH = 0, 1  # bounds before the ReLU
MASS = 2  # the most that the sizes of a neuron's weighted inputs and bias add up to
KNOWN = 3  # the rows so far say all that is known about a box
SLOPE, CHORD, SHIFT = 3, 4, 5  # slope * z <= relu(z) <= chord * z + shift
PUSH = 6  # the signed multiplier of a split
LIVE = 7  # zero where the neuron is off throughout the box
BEFORE, AFTER = 8, 9  # the bound's coefficients on the neuron, before and after its ReLU
PRE, POST = 10, 11  # values at the bound's worst input
MEAN = 12  # averaged over the optimiser's steps: for an input its worst value, for a neuron what its chord costs
ROWS = 13

RATE = 0.6
UNBOUNDED = 1e30
FEW = np.float32(16 * SINGLE)  # more than a few operations can be off by
UNDERFLOW = 2.0**-124 / float(SMALL)  # of a neuron's mass: more than underflow can cost its coefficient's products


@kernel
def _size(value: np.float32) -> np.float32:
    return max(abs(value), SMALL) if value != 0 else ZERO


@kernel
def _chord(low: np.float32, high: np.float32) -> tuple[np.float32, np.float32]:
    """The slope and shift of a line that is above the ReLU at both ends, however its slope was rounded."""
    chord = high / (high - low)
    shift = max(-low * chord, high - high * chord)
    return chord, shift + FEW * (shift + _size(high))


@kernel
def relax(net: Packed, state: Floats, start: int, end: int) -> None:
    """Enclose each ReLU between two lines, given its bounds."""
    for n in range(unsigned(start), unsigned(end)):
        low, high = state[LOW, n], state[HIGH, n]
        chord, shift = _chord(low, high)
        if low >= net.floor[n]:
            chord, shift = ONE, ZERO
        elif high <= net.floor[n]:
            chord, shift = ZERO, ZERO
        state[CHORD, n], state[SHIFT, n] = chord, shift
        state[SLOPE, n], state[PUSH, n] = ONE if chord > HALF else ZERO, ZERO
        state[LIVE, n] = chord


@kernel
def intervals(net: Packed, state: Floats, layer: int) -> None:
    """Narrow a layer's bounds, and its masses, from the bounds of the layer before."""
    before, start, windows = net.layers[layer - 1, 0], net.layers[layer, 0], net.layers[layer, 1]
    first, floor = signed(0), net.floor
    rounding = net.rounding[layer, FORWARDS]
    for n in range(unsigned(before), unsigned(start)):
        low, high = max(state[LOW, n], floor[n]), max(state[HIGH, n], floor[n])
        state[BEFORE, n] = _size(max(abs(low), abs(high)))
        state[PRE, n] = (high + low) * HALF
        state[POST, n] = (high - low) * HALF + rounding * state[BEFORE, n]
    multiply(net, net.weights, layer, first, windows, state[PRE], state[PRE], state[LIVE])
    multiply(net, net.magnitudes, layer, first, windows, state[POST], state[POST], state[LIVE])
    multiply(net, net.magnitudes, layer, first, windows, state[BEFORE], state[BEFORE], state[LIVE])
    for n in range(unsigned(start), unsigned(start + windows * net.layers[layer, 2])):
        if state[LIVE, n] != 0:
            centre, radius = state[PRE, n] + net.bias[n], state[POST, n] + rounding * _size(net.bias[n])
            state[LOW, n] = centre - radius if centre - radius > state[LOW, n] else state[LOW, n]
            state[HIGH, n] = centre + radius if centre + radius < state[HIGH, n] else state[HIGH, n]
            state[MASS, n] = state[BEFORE, n] + _size(net.bias[n])


@kernel
def _substitute(net: Packed, state: Floats, top: int, spans: Indices) -> float:
    """A lower bound on the sum of layer `top` weighted by its BEFORE row, by substitution down to the input."""
    total = doubt = 0.0
    bias = net.bias
    for layer in range(top, 0, -1):
        start, end = extent(net, layer, spans[layer, 0], spans[layer, 1])
        rounding = np.float64(net.rounding[layer, BACKWARDS])
        if layer < top:
            for n in range(unsigned(start), unsigned(end)):
                after, slope, chord = state[AFTER, n], state[SLOPE, n], state[CHORD, n]
                state[BEFORE, n] = after * (slope if after > 0 else chord) - state[PUSH, n]
                total += np.float64(ZERO if after > 0 else after) * state[SHIFT, n]
        for n in range(unsigned(start), unsigned(end)):
            coefficient = np.float64(state[BEFORE, n])
            total += coefficient * bias[n]
            doubt += (rounding * abs(coefficient) + UNDERFLOW) * state[MASS, n]
        reach = multiply_back(net, net.weights, layer, spans[layer, 0], spans[layer, 1], state[BEFORE], state[AFTER])
        spans[layer - 1, 0], spans[layer - 1, 1] = reach
    start, end = extent(net, signed(0), spans[0, 0], spans[0, 1])
    for n in range(unsigned(start), unsigned(end)):
        state[POST, n] = state[LOW, n] if state[AFTER, n] > 0 else state[HIGH, n]
        total += np.float64(state[AFTER, n]) * state[POST, n]
    return float(total - doubt)


@kernel
def _follow(net: Packed, state: Floats, top: int, spans: Indices) -> None:
    """Run the relaxed network on the worst input. Its values are the bound's gradient."""
    bias = net.bias
    for layer in range(1, top + 1):
        multiply(net, net.weights, layer, spans[layer, 0], spans[layer, 1], state[POST], state[PRE], state[LIVE])
        start, end = extent(net, layer, spans[layer, 0], spans[layer, 1])
        for n in range(unsigned(start), unsigned(end)):
            pre = state[PRE, n] + bias[n] if state[LIVE, n] != 0 else ZERO
            under, over = state[SLOPE, n] * pre, state[CHORD, n] * pre + state[SHIFT, n]
            state[PRE, n], state[POST, n] = pre, over if state[AFTER, n] < 0 else under


@kernel
def _half(state: Floats, neuron: int, side: int) -> tuple[np.float32, np.float32]:
    return (ZERO, state[HIGH, neuron]) if side > 0 else (state[LOW, neuron], ZERO)


@kernel
def optimise(
    net: Packed,
    state: Floats,
    top: int,
    neuron: int,
    sign: float,
    unstable: Indices,
    sides: Indices,
    duals: Floats,
    steps: int,
    rate: float,
) -> tuple[float, int]:
    """A lower bound on `sign * neuron + mix @ logits`, and the passes spent. Stops as soon as it is positive.

    `sides` splits the `unstable` neurons: 1 on, -1 off, 0 not split. `duals` has the slope of each, or if it is split
    the multiplier that holds it to its side, then the mix if there is one, which sums to 1. It is improved in place.
    """
    count, inputs = len(unstable), net.layers[1, 0]
    mixed = len(duals) - count
    spans = np.zeros((top + 1, 2), np.int64)
    window = (neuron - net.layers[top, 0]) // net.layers[top, 2]
    spans[top, 0], spans[top, 1] = (0, net.layers[top, 1]) if mixed else (window, window + 1)
    start, end = extent(net, top, spans[top, 0], spans[top, 1])
    adam = np.zeros((4, len(duals) if steps else 0), np.float32)
    trial, momentum, energy, unit = adam[0], adam[1], adam[2], adam[3]
    for k in range(len(trial)):
        trial[k] = duals[k]
    best, step = -UNBOUNDED, 0
    for step in range(steps + 1):
        now = trial if step else duals
        offset = 0.0
        for k in range(count):
            n = unstable[k]
            if sides[k]:
                low, high = _half(state, n, sides[k])
                multiplier = np.float64(now[k])
                offset += multiplier * (low if multiplier > 0 else high)
                offset -= abs(multiplier) * FEW * (state[MASS, n] + (high - low))
                state[SLOPE, n] = state[CHORD, n] = sides[k] > 0
                state[SHIFT, n], state[PUSH, n] = 0, now[k]
            else:
                state[CHORD, n], state[SHIFT, n] = _chord(state[LOW, n], state[HIGH, n])
                state[SLOPE, n], state[PUSH, n] = now[k], 0
        for n in range(start, end):
            state[BEFORE, n] = now[count + n - start] if mixed else 0
        state[BEFORE, neuron] += sign
        if mixed:  # its sum is 1 only up to rounding, and the rest is a share of `neuron`
            rest = 1.0
            for k in range(count, len(duals)):
                rest -= now[k]
            offset -= (abs(rest) + SINGLE) * max(abs(state[LOW, neuron]), abs(state[HIGH, neuron]))
        value = _substitute(net, state, top, spans) + offset
        if best < value < UNBOUNDED:
            best = value
            for k in range(len(trial)):
                duals[k] = trial[k]
        if mixed:
            share = np.float32(2 / (step + 2))
            for n in range(unsigned(inputs)):
                state[MEAN, n] += share * (state[POST, n] - state[MEAN, n])
            for n in unstable:
                loss = max(-state[AFTER, n], 0.05 * state[AFTER, n]) * state[SHIFT, n]
                state[MEAN, n] += share * (loss - state[MEAN, n])
        if best > 0 or step == steps:
            break
        _follow(net, state, top, spans)
        blend = ZERO
        for k in range(mixed):
            blend += trial[count + k] * state[PRE, start + k]
        pace = np.float32(rate * (1 - step / steps) * np.sqrt(1 - 0.9 ** (step + 1.0)) / (1 - 0.6 ** (step + 1.0)))
        total = ZERO
        for k in range(len(duals)):
            floor = ZERO
            if k >= count:
                n = start + k - count
                gradient, reach, ceiling = ZERO if n == neuron else state[PRE, n] - blend, np.float32(0.3), ONE
            elif sides[k]:
                n = unstable[k]
                low, high = _half(state, n, sides[k])
                pre, push = state[PRE, n], trial[k]
                gradient = (low if push > 0 else high if push < 0 else min(max(pre, low), high)) - pre
                unit[k] = max(unit[k], abs(state[AFTER, n]), abs(push), abs(value) / (state[HIGH, n] - state[LOW, n]))
                reach, ceiling = unit[k], ZERO if push < 0 else np.float32(UNBOUNDED)
                floor = ZERO if push > 0 else np.float32(-UNBOUNDED)  # the bound has a kink at 0: stop there first
            else:
                n = unstable[k]
                gradient, reach, ceiling = max(state[AFTER, n], ZERO) * state[PRE, n], ONE, ONE
            momentum[k] += np.float32(0.4) * (gradient - momentum[k])
            energy[k] += np.float32(0.1) * (gradient * gradient - energy[k])
            move = pace * reach * momentum[k] / (np.sqrt(energy[k]) + np.float32(1e-20))
            trial[k] = min(max(trial[k] + move, floor), ceiling)
            total += trial[k] if k >= count else ZERO
        for k in range(count, len(duals)):
            trial[k] = trial[k] / total if total > 0 else duals[k]
    return float(best), 2 * step + 1


@kernel
def tighten(
    net: Packed, state: Floats, layer: int, chosen: Indices, unstable: Indices, slopes: Floats, steps: int
) -> int:
    """Narrow the bounds of those `chosen` neurons of a layer whose sign is still open. `unstable` and `slopes` are the
    earlier neurons to optimise over. Returns the passes spent."""
    sides, passes = np.zeros(len(unstable), np.int64), 0
    for n in chosen:
        sign = 1.0 if state[LOW, n] + state[HIGH, n] > 0 else -1.0  # first the bound that is nearer to settling it
        for _ in range(2):
            if state[LOW, n] < net.floor[n] < state[HIGH, n]:
                value, spent = optimise(net, state, layer, n, sign, unstable, sides, slopes.copy(), steps, RATE)
                value -= FEW * max(abs(value), SMALL)  # it is about to be rounded
                if sign > 0:
                    state[LOW, n] = max(state[LOW, n], value)
                else:
                    state[HIGH, n] = min(state[HIGH, n], -value)
                passes += spent
            sign = -sign
    return passes

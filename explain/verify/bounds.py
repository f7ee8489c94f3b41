"""Linear bound propagation: CROWN, with optimised slopes and multipliers for split neurons (alpha-beta-CROWN).

The state of one proof is a table with a column for each neuron and the rows named below. Any slopes in [0, 1] and any
multipliers give a sound bound, so the optimiser affects only how tight it is.

Every bound holds in exact arithmetic: it gives away the most that rounding can have gained it. That is a share,
`Packed.rounding`, of the sizes of the terms summed, and the MASS row has those sizes.
"""

import numpy as np

from ...controllers.nn.layers import Floats
from ..networks.curves import LEAST_ERROR, height, lines
from ..networks.network import Indices
from ..networks.packing import BACKWARDS, CHANNELS, FORWARDS, SINGLE, SMALL, START, WINDOWS, Packed
from ..networks.passes import (
    HALF,
    ONE,
    ZERO,
    clear_before,
    extent,
    inlined,
    kernel,
    multiply,
    multiply_back,
    signed,
    unsigned,
)

LOW = 0  # bounds before the ReLU
HIGH = 1
MASS = 2  # the most that the sizes of a neuron's weighted inputs and bias add up to
KNOWN = 3  # the rows so far say all that is known about a box
SLOPE, CHORD, SHIFT = range(3, 6)  # slope * z <= relu(z) <= chord * z + shift
MULTIPLIER = 6  # of a split, with its sign
LIVE = 7  # zero where the neuron is off throughout the box
BEFORE, AFTER = range(8, 10)  # the bound's coefficients on the neuron, before and after its ReLU
PRE, POST = range(10, 12)  # values at the bound's worst input
MEAN = 12  # averaged over the optimiser's steps: for an input its worst value, for a neuron what its chord costs
BASE = 13  # under a curve: slope * z + base <= curve(z) <= chord * z + shift
ROWS = 14

TRIAL, MOMENTUM, ENERGY, UNIT = range(4)  # Adam's table has these rows, and a column for each dual
FIRST, LAST = range(2)  # `spans` has, for each layer, the range of windows that a bound depends on

MOMENTUM_DECAY = 0.6
ENERGY_DECAY = 0.9
MIX_UNIT = np.float32(0.3)  # the size of a step in the mix, against 1 for a slope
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
    """Enclose each activation between two lines, given its bounds."""
    for n in range(unsigned(start), unsigned(end)):
        low, high = state[LOW, n], state[HIGH, n]
        chord, shift = _chord(low, high)
        if low >= net.floor[n]:
            chord = ONE
            shift = ZERO
        elif high <= net.floor[n]:
            chord = shift = ZERO
        state[CHORD, n] = chord
        state[SHIFT, n] = shift
        state[SLOPE, n] = ONE if chord > HALF else ZERO
        state[MULTIPLIER, n] = ZERO
        state[LIVE, n] = chord
    for layer in range(len(net.curves)):
        first, last = extent(net, layer, signed(0), net.layers[layer, WINDOWS])
        for n in range(max(first, start), min(last, end) if net.curves[layer] else 0):
            enclosure = lines(
                net.curves[layer], net.alphas[layer], np.float64(state[LOW, n]), np.float64(state[HIGH, n])
            )
            state[SLOPE, n], state[BASE, n], state[CHORD, n], state[SHIFT, n] = enclosure


@inlined
def _activated(net: Packed, state: Floats, layer: int) -> None:
    """Put the bounds after a layer's activation in PRE and POST."""
    start, end = extent(net, layer, signed(0), net.layers[layer, WINDOWS])
    floor = net.floor
    for n in range(unsigned(start), unsigned(end)):
        state[PRE, n] = max(state[LOW, n], floor[n])
        state[POST, n] = max(state[HIGH, n], floor[n])
    for n in range(start, end if net.curves[layer] else start):
        low = height(net.curves[layer], net.alphas[layer], np.float64(state[LOW, n]))
        high = height(net.curves[layer], net.alphas[layer], np.float64(state[HIGH, n]))
        state[PRE, n] = low - FEW * abs(low) - LEAST_ERROR
        state[POST, n] = high + FEW * abs(high) + LEAST_ERROR


@kernel
def intervals(net: Packed, state: Floats, layer: int) -> None:
    """Narrow a layer's bounds, and its masses, from the bounds of those that it reads."""
    before = net.layers[net.earliest[layer], START]
    start = net.layers[layer, START]
    windows = net.layers[layer, WINDOWS]
    first = signed(0)
    rounding = net.rounding[layer, FORWARDS]
    for earlier in range(net.earliest[layer], layer):
        _activated(net, state, earlier)
    for n in range(unsigned(before), unsigned(start)):
        low = state[PRE, n]
        high = state[POST, n]
        state[BEFORE, n] = _size(max(abs(low), abs(high)))
        state[PRE, n] = (high + low) * HALF
        state[POST, n] = (high - low) * HALF + rounding * state[BEFORE, n]
    # PRE becomes the centre of this layer's box, POST its radius, and BEFORE the sizes of the terms.
    multiply(net, net.weights, layer, first, windows, state[PRE], state[PRE], state[LIVE])
    multiply(net, net.magnitudes, layer, first, windows, state[POST], state[POST], state[LIVE])
    multiply(net, net.magnitudes, layer, first, windows, state[BEFORE], state[BEFORE], state[LIVE])
    for n in range(unsigned(start), unsigned(start + windows * net.layers[layer, CHANNELS])):
        if state[LIVE, n] != 0:
            centre = state[PRE, n] + net.bias[n]
            radius = state[POST, n] + rounding * _size(net.bias[n])
            state[LOW, n] = centre - radius if centre - radius > state[LOW, n] else state[LOW, n]
            state[HIGH, n] = centre + radius if centre + radius < state[HIGH, n] else state[HIGH, n]
            state[MASS, n] = state[BEFORE, n] + _size(net.bias[n])


@inlined
def _widen(net: Packed, spans: Indices, layer: int, lowest: int, highest: int) -> None:
    """The spans of the layers that one reads, to take in a range of neurons."""
    for earlier in range(net.earliest[layer], layer):
        start = net.layers[earlier, START]
        channels = net.layers[earlier, CHANNELS]
        first = max(lowest - start, 0) // channels
        last = min((highest - start + channels - 1) // channels, net.layers[earlier, WINDOWS])
        if first < last:
            spans[earlier, FIRST] = min(spans[earlier, FIRST], first)
            spans[earlier, LAST] = max(spans[earlier, LAST], last)


@kernel
def _substitute(net: Packed, state: Floats, top: int, spans: Indices) -> float:
    """A lower bound on the sum of layer `top` weighted by its BEFORE row, by substitution down to the input."""
    total = rounding_error = 0.0
    bias = net.bias
    clear_before(net, top, state[AFTER])
    for layer in range(top):
        spans[layer, FIRST], spans[layer, LAST] = net.layers[layer, WINDOWS], 0
    for layer in range(top, 0, -1):
        first = spans[layer, FIRST]
        last = spans[layer, LAST]
        start, end = extent(net, layer, first, last)
        rounding = np.float64(net.rounding[layer, BACKWARDS])
        if layer < top:
            for n in range(unsigned(start), unsigned(end)):
                after = state[AFTER, n]
                slope = state[SLOPE, n]
                chord = state[CHORD, n]
                state[BEFORE, n] = after * (slope if after > 0 else chord) - state[MULTIPLIER, n]
                total += np.float64(ZERO if after > 0 else after) * state[SHIFT, n]
            for n in range(start, end if net.curves[layer] else start):
                total += np.float64(max(state[AFTER, n], ZERO)) * state[BASE, n]
        for n in range(unsigned(start), unsigned(end)):
            coefficient = np.float64(state[BEFORE, n])
            total += coefficient * bias[n]
            rounding_error += (rounding * abs(coefficient) + UNDERFLOW) * state[MASS, n]
        lowest, highest = multiply_back(net, net.weights, layer, first, last, state[BEFORE], state[AFTER])
        _widen(net, spans, layer, lowest, highest)
    start, end = extent(net, signed(0), spans[0, FIRST], spans[0, LAST])
    for n in range(unsigned(start), unsigned(end)):
        state[POST, n] = state[LOW, n] if state[AFTER, n] > 0 else state[HIGH, n]
        total += np.float64(state[AFTER, n]) * state[POST, n]
    return float(total - rounding_error)


@inlined
def _follow(net: Packed, state: Floats, top: int, spans: Indices) -> None:
    """Run the relaxed network on the worst input. Its values are the bound's gradient."""
    bias = net.bias
    for layer in range(1, top + 1):
        first = spans[layer, FIRST]
        last = spans[layer, LAST]
        multiply(net, net.weights, layer, first, last, state[POST], state[PRE], state[LIVE])
        start, end = extent(net, layer, first, last)
        for n in range(unsigned(start), unsigned(end)):
            pre = state[PRE, n] + bias[n] if state[LIVE, n] != 0 else ZERO
            under = state[SLOPE, n] * pre + state[BASE, n]
            over = state[CHORD, n] * pre + state[SHIFT, n]
            state[PRE, n] = pre
            state[POST, n] = over if state[AFTER, n] < 0 else under


@kernel
def _half(state: Floats, neuron: int, side: int) -> tuple[np.float32, np.float32]:
    """The bounds of a neuron on one side of its split."""
    return (ZERO, state[HIGH, neuron]) if side > 0 else (state[LOW, neuron], ZERO)


@inlined
def _relax_unstable(state: Floats, unstable: Indices, sides: Indices, duals: Floats) -> float:
    """Set each unstable ReLU's lines from its dual. Returns the constant that the splits add to the bound."""
    offset = 0.0
    for k in range(len(unstable)):
        n = unstable[k]
        if sides[k]:
            low, high = _half(state, n, sides[k])
            multiplier = np.float64(duals[k])
            offset += multiplier * (low if multiplier > 0 else high)
            offset -= abs(multiplier) * FEW * (state[MASS, n] + (high - low))
            state[SLOPE, n] = state[CHORD, n] = sides[k] > 0
            state[SHIFT, n] = 0
            state[MULTIPLIER, n] = duals[k]
        else:
            state[CHORD, n], state[SHIFT, n] = _chord(state[LOW, n], state[HIGH, n])
            state[SLOPE, n] = duals[k]
            state[MULTIPLIER, n] = 0
    return float(offset)


@inlined
def _evaluate(
    net: Packed,
    state: Floats,
    top: int,
    spans: Indices,
    neuron: int,
    sign: float,
    duals: Floats,
    mix_start: int,
    offset: float,
) -> float:
    """The bound on `sign * neuron + mix @ logits` that the relaxation gives, with its `offset`."""
    mixed = len(duals) > mix_start
    start, end = extent(net, top, spans[top, FIRST], spans[top, LAST])
    for n in range(start, end):
        state[BEFORE, n] = duals[mix_start + n - start] if mixed else 0
    state[BEFORE, neuron] += sign
    if mixed:  # the mix sums to 1 only up to rounding, and the rest is a share of `neuron`
        rest = 1.0
        for k in range(mix_start, len(duals)):
            rest -= duals[k]
        offset -= (abs(rest) + SINGLE) * max(abs(state[LOW, neuron]), abs(state[HIGH, neuron]))
    return _substitute(net, state, top, spans) + offset


@inlined
def _average(state: Floats, inputs: int, unstable: Indices, step: int) -> None:
    """Update the MEAN row, from which branching takes a point to attack and a neuron to split."""
    share = np.float32(2 / (step + 2))
    for n in range(unsigned(inputs)):
        state[MEAN, n] += share * (state[POST, n] - state[MEAN, n])
    for n in unstable:
        loss = max(-state[AFTER, n], 0.05 * state[AFTER, n]) * state[SHIFT, n]
        state[MEAN, n] += share * (loss - state[MEAN, n])


@inlined
def _pace(rate: float, step: int, steps: int) -> np.float32:
    """Adam's rate with its correction for bias, falling to 0 by the last step."""
    falling = rate * (1 - step / steps)
    return np.float32(falling * np.sqrt(1 - ENERGY_DECAY ** (step + 1.0)) / (1 - MOMENTUM_DECAY ** (step + 1.0)))


@inlined
def _adam_step(
    state: Floats,
    adam: Floats,
    first_logit: int,
    neuron: int,
    unstable: Indices,
    sides: Indices,
    best_duals: Floats,
    bound: float,
    pace: np.float32,
) -> None:
    """Move the trial duals up the gradient that `_follow` left, and project each back into its range."""
    mix_start = len(unstable)
    mixed_logit = ZERO
    for k in range(len(best_duals) - mix_start):
        mixed_logit += adam[TRIAL, mix_start + k] * state[PRE, first_logit + k]
    mix_total = ZERO
    for k in range(len(best_duals)):
        dual = adam[TRIAL, k]
        floor = ZERO
        ceiling = ONE
        if k >= mix_start:  # a logit's share in the mix
            n = first_logit + k - mix_start
            gradient = ZERO if n == neuron else state[PRE, n] - mixed_logit
            unit = MIX_UNIT
        elif sides[k]:  # a split's multiplier; the bound has a kink where that is 0, so it stops there first
            n = unstable[k]
            low, high = _half(state, n, sides[k])
            if dual == 0:
                gradient = min(max(state[PRE, n], low), high) - state[PRE, n]
            else:
                gradient = (low if dual > 0 else high) - state[PRE, n]
            needed = abs(bound) / (state[HIGH, n] - state[LOW, n])
            adam[UNIT, k] = max(adam[UNIT, k], abs(state[AFTER, n]), abs(dual), needed)
            unit = adam[UNIT, k]
            floor = ZERO if dual > 0 else np.float32(-UNBOUNDED)
            ceiling = ZERO if dual < 0 else np.float32(UNBOUNDED)
        else:  # the slope of a ReLU's lower line
            n = unstable[k]
            gradient = max(state[AFTER, n], ZERO) * state[PRE, n]
            unit = ONE
        adam[MOMENTUM, k] += np.float32(1 - MOMENTUM_DECAY) * (gradient - adam[MOMENTUM, k])
        adam[ENERGY, k] += np.float32(1 - ENERGY_DECAY) * (gradient * gradient - adam[ENERGY, k])
        move = pace * unit * adam[MOMENTUM, k] / (np.sqrt(adam[ENERGY, k]) + np.float32(1e-20))
        adam[TRIAL, k] = min(max(dual + move, floor), ceiling)
        mix_total += adam[TRIAL, k] if k >= mix_start else ZERO
    for k in range(mix_start, len(best_duals)):
        adam[TRIAL, k] = adam[TRIAL, k] / mix_total if mix_total > 0 else best_duals[k]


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
    mixed = len(duals) > len(unstable)
    window = (neuron - net.layers[top, START]) // net.layers[top, CHANNELS]
    spans = np.zeros((top + 1, 2), np.int64)
    spans[top, FIRST], spans[top, LAST] = (0, net.layers[top, WINDOWS]) if mixed else (window, window + 1)
    adam = np.zeros((4, len(duals) if steps else 0), np.float32)
    trial = adam[TRIAL]
    for k in range(len(trial)):
        trial[k] = duals[k]

    best = -UNBOUNDED
    step = 0
    for step in range(steps + 1):
        current = trial if step else duals
        offset = _relax_unstable(state, unstable, sides, current)
        bound = _evaluate(net, state, top, spans, neuron, sign, current, len(unstable), offset)
        if best < bound < UNBOUNDED:
            best = bound
            for k in range(len(trial)):
                duals[k] = trial[k]
        if mixed:
            _average(state, net.layers[1, START], unstable, step)
        if best > 0 or step == steps:
            break
        _follow(net, state, top, spans)
        _adam_step(state, adam, net.layers[top, START], neuron, unstable, sides, duals, bound, _pace(rate, step, steps))
    return float(best), 2 * step + 1


@kernel
def tighten(
    net: Packed, state: Floats, layer: int, chosen: Indices, unstable: Indices, slopes: Floats, steps: int
) -> int:
    """Narrow the bounds of those `chosen` neurons of a layer whose sign is still open, or that a curve follows.

    `unstable` and `slopes` are the earlier neurons to optimise over. Returns the passes spent.
    """
    sides = np.zeros(len(unstable), np.int64)
    passes = 0
    for n in chosen:
        sign = 1.0 if state[LOW, n] + state[HIGH, n] > 0 else -1.0  # first the bound that is nearer to settling it
        for _ in range(2):
            if net.curves[layer] or state[LOW, n] < net.floor[n] < state[HIGH, n]:
                value, spent = optimise(net, state, layer, n, sign, unstable, sides, slopes.copy(), steps, RATE)
                value -= FEW * max(abs(value), SMALL)  # it is about to be rounded
                if sign > 0:
                    state[LOW, n] = max(state[LOW, n], value)
                else:
                    state[HIGH, n] = min(state[HIGH, n], -value)
                passes += spent
            sign = -sign
    return passes

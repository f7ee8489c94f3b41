"""The linear relaxation of a network over one box, tightened where that helps the proof most."""

import time
from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np

from ...controllers.nn.layers import Floats
from ...errors import SteerwatchError
from ..networks.network import Doubles, Indices, Mask
from ..networks.packing import START, WINDOWS, pack
from ..networks.passes import multiply_back
from ..problem import Problem
from .bounds import (
    AFTER,
    BASE,
    BEFORE,
    CHORD,
    HIGH,
    KNOWN,
    LOW,
    ROWS,
    SHIFT,
    SLOPE,
    UNBOUNDED,
    intervals,
    optimise,
    relax,
    tighten,
)

CACHE_BYTES = 200e6
NEGLIGIBLE = 0.002  # the share of a bound's slack that is not worth tightening
BETWEEN_CLOCKS = 32  # neurons tightened before the next look at the deadline
NONE = np.zeros(0, np.int64)


@dataclass
class SharedBounds:
    """Bounds on the first `layers` layers for each set tried. Posterior samples with one trunk share them."""

    layers: int
    share: float = 1.0  # of the memory for bounds
    known: OrderedDict[bytes, tuple[float, Floats]] = field(default_factory=OrderedDict)

    def keep(self, key: bytes, quality: float, bounds: Floats) -> None:
        self.known[key] = quality, bounds.copy()
        self.known.move_to_end(key)
        if len(self.known) * (bounds.nbytes + 1000) > self.share * CACHE_BYTES:
            self.known.popitem(last=False)


class Relaxation:
    def __init__(self, problem: Problem, shared: SharedBounds | None = None) -> None:
        self.problem = problem
        self.passes = 0.0
        self._net = net = pack(problem.network)
        self._top = len(net.layers) - 1
        self._starts = [*net.layers[:, START].tolist(), len(net.bias)]
        self._shared = shared or SharedBounds(self._top)
        self.size = int(net.layers[1:, 1:4].prod(1).sum())
        """Multiplications in one pass."""
        self.state = np.zeros((ROWS, len(net.bias)), np.float32)
        self._widest = np.outer([-UNBOUNDED, UNBOUNDED, 0], np.ones(len(net.bias))).astype(np.float32)
        self._curved = np.flatnonzero(np.repeat(net.curves, np.diff(self._starts)))
        self._key = b""
        self._quality = 0.0
        self.enclose(problem.mask([]))
        self._widest = self.state[:KNOWN].copy()
        if not (abs(self._widest) < UNBOUNDED / 1e6).all():
            raise SteerwatchError("The network's values overflow in this box. Use a smaller radius.")

    def enclose(self, fixed: Mask) -> None:
        """Start on a new box, from intervals and whatever is known about it."""
        state = self.state
        self._key = fixed.tobytes()
        state[:KNOWN] = self._widest
        state[: HIGH + 1, : self._starts[1]] = self.problem.enclosure(fixed)
        self._quality, bounds = self._shared.known.get(self._key, (0.0, state[:KNOWN, :0]))
        state[:KNOWN, : bounds.shape[1]] = bounds
        self._sweep(self._shared.layers + 1 if self._quality else 1, NONE, 0, np.inf)

    def refine(self, mixes: dict[int, Floats], neurons: int, steps: int, deadline: float) -> None:
        """Tighten, with `steps` of optimisation each, the neurons that cost the bounds on these classes most."""
        quality = neurons * (2 * steps + 1)
        first = self._shared.layers + 1 if self._quality >= quality else 2  # intervals are exact in layer 1
        unstable = self.unstable()
        loose = np.union1d(unstable, self._curved) if len(self._curved) else unstable
        chosen = loose[loose >= self._starts[first]]
        if len(loose) > neurons:
            chosen = self._costliest(chosen, neurons, unstable, mixes)
        self._sweep(first, chosen, steps, deadline)
        if quality > self._quality and time.monotonic() < deadline:
            self._quality = quality
            self._shared.keep(self._key, quality, self.state[:KNOWN, : self._starts[self._shared.layers + 1]])

    def unstable(self, layer: int | None = None) -> Indices:
        """The ReLUs before a layer, or all, that can be both on and off."""
        end = self._starts[self._top if layer is None else layer]
        floor = self._net.floor[:end]
        return np.flatnonzero((self.state[LOW, :end] < floor) & (self.state[HIGH, :end] > floor))

    def off(self, unstable: Indices, sides: Indices) -> Mask:
        """The ReLUs that are off throughout a region."""
        floor = self._net.floor
        off = (self.state[HIGH] <= floor) & (self.state[LOW] < floor)
        off[unstable] = sides < 0
        return off

    def bound(
        self, target_class: int, unstable: Indices, sides: Indices, duals: Floats, steps: int, rate: float = 0.5
    ) -> float:
        """A lower bound on how far a mix of the other logits stays above the target class's."""
        neuron = self._starts[self._top] + target_class
        bound, passes = optimise(self._net, self.state, self._top, neuron, -1.0, unstable, sides, duals, steps, rate)
        self.passes += passes
        return bound

    def blame(self) -> Doubles:
        """What each feature, if free, costs the last bound: directly, and by widening the ReLUs' relaxations."""
        net = self._net
        state = self.state
        problem = self.problem
        inputs = self._starts[1]
        slope = state[AFTER, :inputs]
        low = state[LOW, :inputs]
        high = state[HIGH, :inputs]
        direct = slope * (problem.point - np.where(slope > 0, problem.low, problem.high))
        # Half the chords' slack is shared out among the inputs, by how much each widens the neurons that cause it.
        costs = abs(state[AFTER]) * self._gaps()
        own = costs / np.maximum(state[HIGH] - state[LOW], np.float32(1e-30))
        slack = float(costs.sum()) / 2
        widening = np.zeros_like(own)
        for layer in range(self._top - 1, 0, -1):
            part = slice(*self._starts[layer : layer + 2])
            state[BEFORE, part] = own[part] + widening[part] * state[CHORD, part]
            multiply_back(net, net.magnitudes, layer, 0, net.layers[layer, WINDOWS], state[BEFORE], widening)
        scale = slack / (float(widening[:inputs] @ (high - low)) + 1e-30)
        return problem.by_feature(direct + scale * widening[:inputs].astype(float) * (problem.high - problem.low))

    def _gaps(self) -> Floats:
        """How far apart each neuron's two lines are: at a ReLU's kink, or in the middle of a curve's bounds."""
        gaps = self.state[SHIFT].copy()
        state = self.state[:, self._curved]
        gaps[self._curved] += (state[CHORD] - state[SLOPE]) * (state[LOW] + state[HIGH]) / 2 - state[BASE]
        return gaps

    def _costliest(self, among: Indices, most: int, unstable: Indices, mixes: dict[int, Floats]) -> Indices:
        """The neurons whose chords cost the bounds most."""
        state = self.state
        slack = np.zeros(len(among))
        for target_class, mix in mixes.items():
            duals = np.concatenate([state[CHORD, unstable], mix])
            self.bound(target_class, unstable, np.zeros_like(unstable), duals, 0)
            slack += abs(state[AFTER, among]) * self._gaps()[among]
        order = np.argsort(-slack)
        worthwhile = np.searchsorted(np.cumsum(slack[order]), (1 - NEGLIGIBLE) * slack.sum()) + 1
        return np.sort(among[order[: min(most, worthwhile)]])

    def _sweep(self, first: int, chosen: Indices, steps: int, deadline: float) -> None:
        """From layer `first` on, narrow every neuron by intervals and the `chosen` ones by linear bounds."""
        net = self._net
        state = self.state
        relax(net, state, 0, len(net.bias))
        edges = np.searchsorted(chosen, self._starts)
        for layer in range(first, self._top + 1):
            unstable = self.unstable(layer) if steps else NONE
            slopes = state[SLOPE, unstable]
            intervals(net, state, layer)
            for start in range(edges[layer], edges[layer + 1], BETWEEN_CLOCKS):
                if time.monotonic() < deadline:
                    some = chosen[start : min(start + BETWEEN_CLOCKS, edges[layer + 1])]
                    self.passes += tighten(net, state, layer, some, unstable, slopes, steps)
            relax(net, state, self._starts[1 if steps else layer], self._starts[layer + 1])
        self.passes += 4

"""Counterexamples: inputs that change the decision, moving as few features as can be found."""

import time
from collections.abc import Iterator

import numpy as np

from ...controllers.nn.layers import Floats
from ..networks.curves import height, slope_at
from ..networks.network import Doubles, Indices, Mask
from ..networks.packing import START, WINDOWS, Packed, pack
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
from ..problem import Problem
from . import bounds

# An attack's table has a column for each neuron. Its rows are the values before and after the ReLU, the margin's
# gradient by each of those, whether the neuron can be on, an input's momentum, and the width of the neuron's bounds.
PRE, POST, BEFORE, AFTER, LIVE, MOMENTUM, WIDTH = range(7)
LEADER = -1  # as a target class: whichever of those that are not allowed has the largest logit
MOMENTUM_DECAY = np.float32(0.4)
LAST_STRIDE = 0.03  # as a share of the first
REMEMBERED = 8  # counterexamples
MOST_NEEDED = 2  # features that cannot be put back, after which a counterexample is sparse enough
TINY = np.float32(1e-12)
CLEARLY = np.float32(2.0**-19)  # of the logits' size: a smaller lead is most likely rounding


@inlined
def _forwards(net: Packed, table: Floats) -> None:
    first = signed(0)
    bias = net.bias
    floor = net.floor
    for layer in range(1, len(net.layers)):
        multiply(net, net.weights, layer, first, net.layers[layer, WINDOWS], table[POST], table[PRE], table[LIVE])
        start, end = extent(net, layer, first, net.layers[layer, WINDOWS])
        for n in range(unsigned(start), unsigned(end)):
            table[PRE, n] += bias[n]
            table[POST, n] = max(table[PRE, n], floor[n]) if table[LIVE, n] != 0 else ZERO
        for n in range(start, end if net.curves[layer] else start):
            table[POST, n] = height(net.curves[layer], net.alphas[layer], np.float64(table[PRE, n]))


@inlined
def _margin(net: Packed, table: Floats, allowed: Mask, target_class: int) -> np.float32:
    """How far the best allowed class leads the best other. Sets the gradient by the logits."""
    logits = net.layers[len(net.layers) - 1, 0]
    size = ZERO
    best_allowed = best_other = -1
    for k in range(len(allowed)):
        value = table[POST, logits + k]
        table[BEFORE, logits + k] = 0
        size = max(size, abs(value) + abs(net.bias[logits + k]))
        if allowed[k] and (best_allowed < 0 or value > table[POST, logits + best_allowed]):
            best_allowed = k
        if not allowed[k] and (best_other < 0 or value > table[POST, logits + best_other]):
            best_other = k
    margin = table[POST, logits + best_allowed] - table[POST, logits + best_other] + CLEARLY * size
    aim = best_other if target_class == LEADER or margin < 0 else target_class
    table[BEFORE, logits + best_allowed] = 1
    table[BEFORE, logits + aim] = -1
    return margin


@inlined
def _backwards(net: Packed, table: Floats, blur: np.float32) -> None:
    floor = net.floor
    clear_before(net, len(net.layers) - 1, table[AFTER])
    for layer in range(len(net.layers) - 1, 0, -1):
        multiply_back(net, net.weights, layer, signed(0), net.layers[layer, WINDOWS], table[BEFORE], table[AFTER])
        start = net.layers[layer - 1, START]
        end = net.layers[layer, START]
        for n in range(unsigned(start), unsigned(end)):
            gate = HALF + (table[PRE, n] - floor[n]) / (blur * table[WIDTH, n] + TINY)
            table[BEFORE, n] = table[AFTER, n] * min(max(gate, ZERO), ONE) if table[LIVE, n] != 0 else ZERO
        for n in range(start, end if net.curves[layer - 1] else start):
            table[BEFORE, n] *= slope_at(net.curves[layer - 1], net.alphas[layer - 1], np.float64(table[PRE, n]))


@inlined
def _move(table: Floats, low: Floats, high: Floats, stride: np.float32) -> None:
    """Move each input against the sign of its momentum, by a share of the box's width, and back into the box."""
    for n in range(len(low)):
        momentum = MOMENTUM_DECAY * table[MOMENTUM, n] + table[AFTER, n]
        table[MOMENTUM, n] = momentum
        move = stride * (high[n] - low[n]) * (np.float32(momentum < 0) - np.float32(momentum > 0))
        table[POST, n] = min(max(table[POST, n] + move, low[n]), high[n])


@kernel
def _descend(
    net: Packed,
    table: Floats,
    allowed: Mask,
    target_class: int,
    low: Floats,
    high: Floats,
    point: Floats,
    gradient: Floats,
    steps: int,
    stride: float,
    blur: float,
) -> tuple[float, int]:
    """Projected gradient descent on the margin over `target_class`.

    A ReLU that is off hides what turning it on would do. So at first its kink is spread, for the gradient only, over
    `blur` times the width of its bounds.

    Leaves the best point and its gradient in place. Returns its margin and the passes. A negative margin makes the
    point a suspect: it is a counterexample only if `Problem.holds_at` agrees.
    """
    for n in range(len(point)):
        table[POST, n] = min(max(point[n], low[n]), high[n])
        table[MOMENTUM, n] = 0
    best = np.inf
    step = 0
    for step in range(steps + 1):
        _forwards(net, table)
        margin = _margin(net, table, allowed, target_class)
        fading = max(1 - 1.2 * step / max(steps, 1), 0) ** 2  # the last sixth of the steps see the true gradient
        _backwards(net, table, np.float32(blur * fading))
        if margin < best:
            best = margin
            for n in range(len(point)):
                point[n] = table[POST, n]
                gradient[n] = table[AFTER, n]
        if best < 0:
            break
        _move(table, low, high, np.float32(stride * LAST_STRIDE ** (step / max(steps, 6))))
    return float(best), 2 * step + 2


@kernel
def _put_back(
    net: Packed,
    table: Floats,
    allowed: Mask,
    owner: Indices,
    centre: Floats,
    low: Floats,
    high: Floats,
    worth: Doubles,
    point: Floats,
    moved: Mask,
) -> int:
    """Bring a suspect `point`'s features back to the `centre`, and mark those still `moved`. Returns the passes."""
    gradient, trial, least, most = np.empty((4, len(point)), np.float32)
    for n in range(len(point)):
        moved[owner[n]] |= point[n] != centre[n]
    use = np.zeros(len(moved))  # infinite for a feature that is back, or could not be put back even alone
    order = np.empty(0, np.int64)
    most_at_once = len(moved)
    margin = 0.0
    count = needed = passes = 0
    fewer = np.empty(len(moved), np.bool_)
    while needed < MOST_NEEDED:
        for feature in range(len(moved)):
            fewer[feature] = moved[feature]
        for place in range(count):
            fewer[order[place]] = False
        for n in range(len(point)):
            trial[n] = point[n]
            least[n] = low[n] if fewer[owner[n]] else centre[n]
            most[n] = high[n] if fewer[owner[n]] else centre[n]
        reached, spent = _descend(
            net, table, allowed, signed(LEADER), least, most, trial, gradient, signed(3), 0.4, 0.2
        )
        passes += spent
        if reached < 0:
            margin = reached
            for feature in range(len(moved)):
                moved[feature] = fewer[feature]
                use[feature] = 0 if moved[feature] and use[feature] < np.inf else np.inf
            for n in range(len(point)):
                point[n] = trial[n]
                use[owner[n]] += gradient[n] * (centre[n] - point[n])
            order = np.argsort(use / worth)
        elif count > 1:
            most_at_once = count // 2
        elif count:
            use[order[0]] = np.inf
            order = order[1:]
            needed += 1
        if not len(order) or use[order[0]] == np.inf:
            break
        count = 1
        given_up = use[order[0]]
        while count < min(most_at_once, len(order)) and given_up + use[order[count]] < -margin:
            given_up += use[order[count]]
            count += 1
    return passes


class Attacker:
    """Attacks one problem many times, starting from what worked before."""

    def __init__(self, problem: Problem, state: Floats, seed: int = 0) -> None:
        """`state` has the bounds over the whole box."""
        self.problem = problem
        self.passes = 0
        self._net = pack(problem.network)
        self._allowed = problem.allowed
        self._random = np.random.default_rng(seed)
        self._table = np.zeros((7, len(self._net.bias)), np.float32)
        self._table[LIVE] = state[bounds.LIVE]
        self._table[WIDTH] = state[bounds.HIGH] - state[bounds.LOW]
        self.gradient = np.zeros_like(problem.point)
        self.memory: list[Floats] = []
        logits = problem.network.logits(problem.point)
        by_logit = [int(k) for k in np.argsort(-logits) if not self._allowed[k]]
        # Classes with a tolerance lie on a scale, and those just beyond it are the easiest to reach.
        beside = [k for k in by_logit if problem.tolerance > 0 and abs(k - problem.decision) == problem.tolerance + 1]
        self.target_classes = list(dict.fromkeys(beside + by_logit))

    def descend(
        self,
        start: Floats,
        box: tuple[Floats, Floats],
        steps: int,
        stride: float = 0.5,
        target_class: int = LEADER,
        blur: float = 0.0,
    ) -> tuple[float, Floats]:
        point = start.copy()
        margin, passes = _descend(
            self._net, self._table, self._allowed, target_class, *box, point, self.gradient, steps, stride, blur
        )
        self.passes += passes
        return margin, point

    def refutes(self, margin: float, point: Floats) -> bool:
        """Whether what `descend` found is a counterexample."""
        return margin < 0 and self.problem.holds_at(point) is False

    def attack(self, fixed: Mask, restarts: int = 0, deadline: float = np.inf) -> Floats | None:
        """A counterexample that leaves the `fixed` features alone, if one is found."""
        suspects = self.suspects(fixed, restarts, deadline)
        return next((point for point in suspects if self.problem.holds_at(point) is False), None)

    def suspects(self, fixed: Mask, restarts: int, deadline: float) -> Iterator[Floats]:
        """Points that change the decision in single precision."""
        box = self.problem.limits(fixed)
        remembered = list(self.memory)
        planned = len(remembered) + len(self.target_classes[:2])
        for attempt in range(planned + restarts):
            if attempt < len(remembered):
                margin, point = self.descend(remembered[attempt], box, steps=3, blur=0.2)
            elif attempt < planned:
                target_class = self.target_classes[attempt - len(remembered)]
                margin, point = self.descend(self.problem.point, box, 10, 1.0, target_class, blur=1.0)
            elif time.monotonic() > deadline:
                break
            else:
                corner = np.where(self._random.random(len(box[0])) < 0.5, *box)
                target_class = self.target_classes[min(self._random.geometric(0.4), len(self.target_classes)) - 1]
                margin, point = self.descend(corner, box, 24, 1.0, target_class, blur=3 ** self._random.uniform(-2, 1))
            if margin < 0:
                if attempt < len(self.memory):
                    self.memory.insert(0, self.memory.pop(attempt))
                else:
                    self.remember(point, fixed)
                yield point

    def remember(self, point: Floats, fixed: Mask) -> None:
        """Keep a counterexample, with the fixed features moved the way that would have helped it."""
        downhill = np.where(self.gradient > 0, self.problem.low, self.problem.high)
        self.memory[:] = [np.where(fixed[self.problem.owner], downhill, point), *self.memory[: REMEMBERED - 1]]

    def sparsify(self, suspect: Floats, worth: Doubles | None = None) -> Mask | None:
        """Put features back, the least useful for their `worth` first, while the decision stays changed. Returns those
        still moved: every robust set holds one of them. None if the suspect is no counterexample."""
        problem = self.problem
        point = suspect.copy()
        moved = np.zeros(problem.features, bool)
        box = problem.low, problem.high
        worth = np.ones(problem.features) if worth is None else worth
        self.passes += _put_back(
            self._net, self._table, self._allowed, problem.owner, problem.point, *box, worth, point, moved
        )
        if problem.holds_at(point) is False:
            return moved
        return problem.by_feature(suspect != problem.point) > 0 if problem.holds_at(suspect) is False else None

"""Counterexamples: inputs that change the decision, moving as few features as can be found."""

import time
from collections.abc import Iterator

import numpy as np

from ...controllers.nn.layers import Floats
from ..networks.network import Mask
from ..networks.packing import Packed, pack
from ..networks.passes import HALF, ONE, ZERO, extent, kernel, multiply, multiply_back, signed, unsigned
from ..problem import Problem
from . import bounds

PRE, POST, BEFORE, AFTER, LIVE, DRIFT, WIDTH = range(7)
REMEMBERED = 8
TINY = np.float32(1e-12)
CLEARLY = np.float32(2.0**-19)  # of the logits' size: a smaller lead is most likely rounding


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
    """Projected gradient descent on the margin over `target_class`, or over the best rival if that is negative.

    A ReLU that is off hides what turning it on would do. So at first its kink is spread, for the gradient only, over
    `blur` times the width of its bounds.

    Leaves the best point and its gradient in place. Returns its margin and the passes. A negative margin makes the
    point a suspect: it is a counterexample only if `Problem.holds_at` agrees.
    """
    top, inputs, first = len(net.layers) - 1, len(point), signed(0)
    logits, bias, floor = net.layers[top, 0], net.bias, net.floor
    for n in range(inputs):
        table[POST, n], table[DRIFT, n] = min(max(point[n], low[n]), high[n]), 0
    best, step = np.inf, 0
    for step in range(steps + 1):
        size = ZERO
        for layer in range(1, top + 1):
            multiply(net, net.weights, layer, first, net.layers[layer, 1], table[POST], table[PRE], table[LIVE])
            start, end = extent(net, layer, first, net.layers[layer, 1])
            for n in range(unsigned(start), unsigned(end)):
                table[PRE, n] += bias[n]
                table[POST, n] = max(table[PRE, n], floor[n]) if table[LIVE, n] != 0 else ZERO
        holder = leader = -1
        for k in range(len(allowed)):
            value, table[BEFORE, logits + k] = table[POST, logits + k], 0
            size = max(size, abs(value) + abs(bias[logits + k]))
            if allowed[k] and (holder < 0 or value > table[POST, logits + holder]):
                holder = k
            if not allowed[k] and (leader < 0 or value > table[POST, logits + leader]):
                leader = k
        margin = table[POST, logits + holder] - table[POST, logits + leader] + CLEARLY * size
        (
            table[BEFORE, logits + holder],
            table[BEFORE, logits + (leader if target_class < 0 or margin < 0 else target_class)],
        ) = 1, -1
        spread = np.float32(blur * max(1 - 1.2 * step / max(steps, 1), 0) ** 2)
        for layer in range(top, 0, -1):
            multiply_back(net, net.weights, layer, first, net.layers[layer, 1], table[BEFORE], table[AFTER])
            for n in range(unsigned(net.layers[layer - 1, 0]), unsigned(net.layers[layer, 0])):
                gate = HALF + (table[PRE, n] - floor[n]) / (spread * table[WIDTH, n] + TINY)
                table[BEFORE, n] = table[AFTER, n] * min(max(gate, ZERO), ONE) if table[LIVE, n] != 0 else ZERO
        if margin < best:
            best = margin
            for n in range(inputs):
                point[n], gradient[n] = table[POST, n], table[AFTER, n]
        if best < 0:
            break
        length = np.float32(stride * 0.03 ** (step / max(steps, 6)))
        for n in range(inputs):
            drift = table[DRIFT, n] = np.float32(0.4) * table[DRIFT, n] + table[AFTER, n]
            move = length * (high[n] - low[n]) * (np.float32(drift < 0) - np.float32(drift > 0))
            table[POST, n] = min(max(table[POST, n] + move, low[n]), high[n])
    return float(best), 2 * step + 2


class Attacker:
    """Attacks one problem many times, starting from what worked before."""

    def __init__(self, problem: Problem, state: Floats, seed: int = 0) -> None:
        """`state` has the bounds over the whole box."""
        self.problem, self.passes = problem, 0
        self._net, self._allowed = pack(problem.network), problem.allowed
        self._random = np.random.default_rng(seed)
        self._table = np.zeros((7, len(self._net.bias)), np.float32)
        self._table[LIVE], self._table[WIDTH] = state[bounds.LIVE], state[bounds.HIGH] - state[bounds.LOW]
        self.gradient = np.zeros_like(problem.point)
        self.memory: list[Floats] = []
        logits = problem.network.logits(problem.point)
        self.target_classes = [int(k) for k in np.argsort(-logits) if not self._allowed[k]]
        beside = [k for k in self.target_classes if abs(k - problem.decision) == problem.tolerance + 1 > 1]
        self.target_classes = list(dict.fromkeys(beside + self.target_classes))

    def descend(
        self,
        start: Floats,
        box: tuple[Floats, Floats],
        steps: int,
        stride: float = 0.5,
        target_class: int = -1,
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
        tries = [(start, 3, 0.5, -1, 0.2) for start in self.memory]
        tries += [(self.problem.point, 10, 1.0, target_class, 1.0) for target_class in self.target_classes[:2]]
        for attempt in range(len(tries) + restarts):
            if attempt < len(tries):
                start, settings = tries[attempt][0], tries[attempt][1:]
            elif time.monotonic() > deadline:
                break
            else:
                start = np.where(self._random.random(len(box[0])) < 0.5, *box)
                target_class = self.target_classes[min(self._random.geometric(0.4), len(self.target_classes)) - 1]
                settings = 24, 1.0, target_class, 3 ** self._random.uniform(-2, 1)
            margin, point = self.descend(start, box, *settings)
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

    def sparsify(self, suspect: Floats) -> Mask | None:
        """Put features back, the least useful first, while the decision stays changed. Returns those still moved:
        every robust set holds one of them. None if the suspect is no counterexample."""
        problem = self.problem
        point = suspect
        moved = at_first = problem.by_feature(point != problem.point) > 0
        margin, _ = self.descend(point, (point, point), 0)
        gradient, most, failures = self.gradient.copy(), problem.features, 0
        needed = np.zeros_like(moved)
        while margin < 0 and failures < 2 and (spare := np.flatnonzero(moved & ~needed)).size:
            use = problem.by_feature(gradient * (problem.point - point))[spare]
            order = np.argsort(use)
            count = min(max(int((np.cumsum(use[order]) < -margin).sum()), 1), most)
            trial = moved.copy()
            trial[spare[order[:count]]] = False
            reached, found = self.descend(point, problem.limits(~trial), 3, 0.4, blur=0.2)
            if reached < 0:
                margin, point, moved, gradient = reached, found, trial, self.gradient.copy()
            elif count > 1:
                most = count // 2
            else:
                needed[spare[order[0]]] = True
                failures += 1
        if problem.holds_at(point) is False:
            return moved
        return at_first if problem.holds_at(suspect) is False else None

"""Is a set of features robust? Attacks first, then ever dearer bounds, then branching, then an exact solver."""

import heapq
import itertools
import math
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from ..controllers.layers import Floats
from ..errors import SteerwatchError
from .attacks import Attacker
from .bounds import AFTER, HIGH, LIVE, LOW, MEAN, ROWS, SLOPE, UNBOUNDED, optimise, relax, tighten
from .network import Doubles, Indices, Mask, Network
from .problem import Problem

INTERVALS, LINEAR, OPTIMISED = -1, 0, 6  # optimiser steps for each hidden neuron's bounds
STEPS, RATE = 8, 0.3
BASE_EFFORT = 1e9  # multiplications that effort 0 may spend; each further level has four times as many
PASS_OVERHEAD = 20_000
EXACT_LIMIT = 200_000  # multiplications in the largest network that goes to the exact solver
CACHE_BYTES = 200e6
FRONTIER_BYTES = 200e6


@dataclass(frozen=True)
class Verdict:
    """Robust by proof, refuted by a counterexample, or neither."""

    robust: bool = False
    counterexample: Floats | None = None
    bound: float = -math.inf  # how near the proof came: a lower bound on the margin
    blame: Doubles | None = None  # what each feature, if free, costs that bound

    @property
    def undecided(self) -> bool:
        return not self.robust and self.counterexample is None

    @property
    def holds(self) -> bool | None:
        return None if self.undecided else self.robust


@dataclass
class SharedBounds:
    """Bounds on the first `layers` layers for each set tried. Posterior samples with one trunk share them."""

    layers: int
    known: OrderedDict[bytes, tuple[int, Floats]] = field(default_factory=OrderedDict)


class Verifier:
    def __init__(self, problem: Problem, seed: int = 0, shared: SharedBounds | None = None) -> None:
        self.problem, self._passes = problem, 0
        self._net = net = problem.network.packed
        self._top, self._logits = len(net.layers) - 1, int(net.layers[-1, 0])
        self._shared = shared or SharedBounds(self._top)
        self._size = int(net.layers[1:, 1:4].prod(1).sum())
        logits = problem.network.logits(problem.point)
        self._holder = (np.arange(len(logits)) == logits.argmax()).astype(np.float32)
        self._rivals = [int(k) for k in np.argsort(-logits) if not problem.allowed[k]]
        self._state = state = np.zeros((ROWS, len(net.bias)), np.float32)
        self._widest = np.outer([-UNBOUNDED, UNBOUNDED], np.ones(len(net.bias))).astype(np.float32)
        self._bound_layers(problem.mask([]), INTERVALS, math.inf)
        if not (abs(state[: HIGH + 1]) < UNBOUNDED / 1e6).all():
            raise SteerwatchError("The network's values overflow in this box. Use a smaller radius.")
        self._widest = state[: HIGH + 1].copy()
        self.attacker = Attacker(problem, seed, state[LIVE])

    @property
    def work(self) -> float:
        """Multiplications so far, roughly: a clock that does not depend on the machine."""
        return (self._passes + self.attacker.passes) * (self._size + PASS_OVERHEAD)

    def check(self, fixed: Mask, effort: int = 0, deadline: float = math.inf, attack: bool = True) -> Verdict:
        """Stops undecided at `deadline`, by `time.monotonic`, or when the effort is spent."""
        if fixed.all():
            return Verdict(robust=True)  # a Problem's decision holds on its own input
        if attack and (point := self.attacker.attack(fixed, 2 * effort)) is not None:
            return Verdict(counterexample=point)
        allowance = BASE_EFFORT * 4.0**effort
        roots = dict.fromkeys(self._rivals, self._holder)
        verdict, start = Verdict(), self.work
        for steps in (INTERVALS, LINEAR, OPTIMISED):
            if time.monotonic() > deadline or (steps == OPTIMISED and (self.work - start) * 6 > allowance):
                return verdict
            self._bound_layers(fixed, steps, deadline)
            verdict, open_roots = self._bound_rivals(roots, 0 if steps == INTERVALS else 20)
            if verdict.robust:
                return verdict
        limit = self.work + allowance
        for rival, duals in open_roots:
            outcome = self._branch(fixed, rival, duals, limit, deadline)
            if outcome.undecided and effort > 0 and self._size <= EXACT_LIMIT and self.work < limit:
                outcome = self._solve(fixed, rival, deadline)
            if not outcome.robust:
                return verdict if outcome.undecided else outcome
        return Verdict(robust=True)

    def decide(self, fixed: Mask, deadline: float) -> Verdict:
        """Check with ever more effort until there is an answer or no time."""
        for effort in range(12):
            if not (verdict := self.check(fixed, effort, deadline)).undecided or time.monotonic() > deadline:
                return verdict
        return Verdict()

    def _unstable(self, end: int) -> Indices:
        floor = self._net.floor[:end]
        return np.flatnonzero((self._state[LOW, :end] < floor) & (self._state[HIGH, :end] > floor))

    def _bound_layers(self, fixed: Mask, steps: int, deadline: float) -> None:
        """Fill the state with bounds at least as tight as `steps` asks. Tighter stages build on the one before."""
        net, state, shared = self._net, self._state, self._shared
        if steps == INTERVALS:
            state[: HIGH + 1] = self._widest
            state[: HIGH + 1, : len(self.problem.point)] = self.problem.limits(fixed)
        key, first = fixed.tobytes(), 1
        if key in shared.known:
            quality, bounds = shared.known[key]
            shared.known.move_to_end(key)
            state[: HIGH + 1, : bounds.shape[1]] = bounds
            first = shared.layers + 1 if quality >= steps else 1
        relax(net, state, 0, len(net.bias))
        for layer in range(first, self._top + 1):
            late = time.monotonic() > deadline
            unstable = self._unstable(net.layers[layer, 0] if steps > LINEAR else 0)
            slopes = state[SLOPE, unstable]
            passes = tighten(net, state, layer, unstable, slopes, INTERVALS if late else steps)
            self._passes += passes * net.layers[1 : layer + 1, 1:4].prod(1).sum() / self._size if layer > 2 else 2
            relax(net, state, 0, net.layers[layer, 0] if steps > LINEAR else 0)
            if layer == shared.layers and not late:
                end = net.layers[layer, 0] + net.layers[layer, 1] * net.layers[layer, 2]
                shared.known[key] = steps, state[: HIGH + 1, :end].copy()
                if len(shared.known) * (8 * end + 1000) > CACHE_BYTES:
                    shared.known.popitem(last=False)

    def _bound_rivals(self, mixes: dict[int, Floats], steps: int) -> tuple[Verdict, list[tuple[int, Floats]]]:
        """Drop from `mixes` the rivals that provably never lead. Returns the others' duals, the worst first."""
        problem, state = self.problem, self._state
        unstable = self._unstable(self._logits)
        slopes, sides = state[SLOPE, unstable], np.zeros_like(unstable)
        blame, left = np.zeros(problem.features), []
        for rival in list(mixes):
            duals = np.concatenate([slopes, mixes[rival]])
            bound = self._optimise(rival, unstable, sides, duals, steps, 0.5)
            if bound > 0:
                del mixes[rival]
                continue
            mixes[rival] = duals[len(unstable) :]
            left.append((bound, rival, duals))
            slope = state[AFTER, : len(problem.point)]
            loss = problem.by_feature(slope * (problem.point - np.where(slope > 0, problem.low, problem.high)))
            blame += loss * (bound / (loss.sum() + 1e-30)) ** 2 / (loss.sum() + 1e-30)
        left.sort(key=lambda entry: entry[0])
        verdict = Verdict(bound=left[0][0], blame=blame) if left else Verdict(robust=True)
        return verdict, [entry[1:] for entry in left]

    def _optimise(self, rival: int, unstable: Indices, sides: Indices, duals: Floats, steps: int, rate: float) -> float:
        neuron = self._logits + rival
        bound, passes = optimise(self._net, self._state, self._top, neuron, -1.0, unstable, sides, duals, steps, rate)
        self._passes += passes
        return bound

    def _branch(self, fixed: Mask, rival: int, duals: Floats, limit: float, deadline: float) -> Verdict:
        """Split ReLUs, in the worst region first, until `rival` loses in every region or wins at some point."""
        state, box, unstable = self._state, self.problem.limits(fixed), self._unstable(self._logits)
        order = itertools.count()
        frontier = [(0.0, next(order), np.zeros_like(unstable), duals)]
        while frontier:
            if self.work > limit or time.monotonic() > deadline or len(frontier) * 3 * duals.nbytes > FRONTIER_BYTES:
                return Verdict()
            _, _, sides, duals = heapq.heappop(frontier)
            bound = self._optimise(rival, unstable, sides, duals, STEPS, RATE)
            if bound > 0:
                continue
            margin, point = self.attacker.descend(state[MEAN, : len(box[0])], box, 3, 0.2)
            if margin < 0:
                self.attacker.remember(point, fixed)
                return Verdict(counterexample=point)
            loss = np.where(sides == 0, state[MEAN, unstable], -1)
            if not loss.size or loss.max() <= 0:
                return Verdict()
            split = loss.argmax()
            for side in (1, -1):
                child, start = sides.copy(), duals.copy()
                child[split], start[split] = side, 0
                heapq.heappush(frontier, (bound, next(order), child, start))
        return Verdict(robust=True)

    def _solve(self, fixed: Mask, rival: int, deadline: float) -> Verdict:
        from .milp import solve_exactly  # scipy is slow to import and seldom needed

        problem, seconds = self.problem, max(deadline - time.monotonic(), 0.0)
        proved, point = solve_exactly(problem.network, self._state, self._unstable(self._logits), rival, seconds)
        if point is not None:
            point = np.clip(point, *problem.limits(fixed))
            if problem.margin(problem.network.logits(point)) <= 0:
                return Verdict(counterexample=point)
        return Verdict(robust=proved)


@cache
def _compile() -> None:
    network = Network.taking(1).dense([[1.0]]).relu().dense([[0.0], [1.0]], [2.0, 0.0])
    Verifier(Problem.ball(network, [0.0], 1.0)).check(np.zeros(1, bool))


def start_clock() -> float:
    """`time.monotonic`, once the compiled code is ready. Compiling after an install is not charged to a timeout."""
    _compile()
    return time.monotonic()

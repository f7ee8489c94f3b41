"""Is a set of features robust? Attacks first, then ever dearer bounds, then branching, down to linear regions."""

import heapq
import itertools
import math
import time
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...controllers.nn.layers import Floats
from ..networks.network import Doubles, Indices, Mask, Network
from ..problem import Problem
from .attacks import Attacker
from .bounds import AFTER, CHORD, MEAN
from .relaxation import Relaxation, SharedBounds

BASE_EFFORT = 1e9  # multiplications that each stage may spend at effort 0; each further level has four times as many
MAX_EFFORT = 10
PASS_OVERHEAD = 20_000
QUICK_NEURONS = 120
LAYER_STEPS, ROOT_STEPS, BRANCH_STEPS = 4, 16, 6  # of the optimiser
WORTH_BRANCHING = 2000  # passes
REGION_WORK = 2e7  # a call of the linear solver, in multiplications
MAX_REGION_ENTRIES = 2e7  # numbers held to write out the network's linear form
FRONTIER_BYTES = 200e6


@dataclass(frozen=True)
class VerificationResult:
    """Robust by proof, refuted by a counterexample, or neither."""

    robust: bool = False
    counterexample: Floats | None = None
    bound: float = -math.inf  # if undecided, how near the proof came: it needs a positive bound
    blame: Doubles | None = None  # and what each feature, if free, costs that bound

    @property
    def undecided(self) -> bool:
        return not self.robust and self.counterexample is None

    @property
    def holds(self) -> bool | None:
        return None if self.undecided else self.robust


class Verifier:
    """Proves that no class but the allowed ones can ever lead: some mix of the other logits always stays above it."""

    def __init__(self, problem: Problem, seed: int = 0, shared: SharedBounds | None = None) -> None:
        self.problem, self._relaxation = problem, Relaxation(problem, shared)
        self.attacker = Attacker(problem, self._relaxation.state, seed)
        self._pass = self._relaxation.size + PASS_OVERHEAD
        holder = problem.network.logits(problem.point).argmax()
        start: Floats = (np.arange(len(problem.allowed)) == holder).astype(np.float32)
        self.mixes: dict[int, Floats] = dict.fromkeys(self.attacker.target_classes, start)
        """For each rival the mix that did best last time; the rival that failed last comes first."""

    @property
    def work(self) -> float:
        """Multiplications so far, roughly: a clock that does not depend on the machine."""
        return (self._relaxation.passes + self.attacker.passes) * self._pass

    def check(self, fixed: Mask, effort: int = 0, deadline: float = math.inf) -> VerificationResult:
        """Stops undecided at `deadline`, by `time.monotonic`, or when the effort is spent."""
        if fixed.all():
            return VerificationResult(robust=True)  # a Problem's decision holds on its own input
        if (point := self.attacker.attack(fixed, 2 * effort, deadline)) is not None:
            return VerificationResult(counterexample=point)
        relaxation, target_classes, verdict = self._relaxation, list(self.mixes), VerificationResult()
        passes = BASE_EFFORT * 4.0**effort / self._pass
        stages = [(QUICK_NEURONS, 0)]
        stages += [(int(passes / 2), 0)] if passes > 4 * QUICK_NEURONS else []
        stages += [(int(passes / (4 * LAYER_STEPS + 2)), LAYER_STEPS)] if passes > WORTH_BRANCHING else []
        relaxation.enclose(fixed)
        for neurons, steps in stages:
            if time.monotonic() > deadline:
                return verdict
            relaxation.refine(
                {target_class: self.mixes[target_class] for target_class in target_classes[:2]},
                neurons,
                steps,
                deadline,
            )
            while (bound := self._root(target_classes[0])[0]) > 0:
                if not (target_classes := target_classes[1:]):
                    return VerificationResult(robust=True)
            self.mixes = {target_classes[0]: self.mixes[target_classes[0]]} | self.mixes
            verdict = VerificationResult(bound=bound, blame=relaxation.blame())
        if passes < WORTH_BRANCHING:
            return verdict
        limit = self.work + passes * self._pass
        for target_class in target_classes:
            outcome = self._branch(fixed, target_class, limit, deadline, effort > 0)
            if not outcome.robust:
                return verdict if outcome.undecided else outcome
        return VerificationResult(robust=True)

    def decide(self, fixed: Mask, deadline: float) -> VerificationResult:
        """Check with ever more effort until there is an answer or no time."""
        for effort in range(MAX_EFFORT):
            if not (verdict := self.check(fixed, effort, deadline)).undecided or time.monotonic() > deadline:
                return verdict
        return VerificationResult()

    def _root(self, target_class: int) -> tuple[float, Floats]:
        relaxation = self._relaxation
        unstable = relaxation.unstable()
        duals = np.concatenate([relaxation.state[CHORD, unstable].round(), self.mixes[target_class]])
        bound = relaxation.bound(target_class, unstable, np.zeros_like(unstable), duals, ROOT_STEPS)
        self.mixes[target_class] = duals[len(unstable) :].copy()
        return bound, duals

    def _branch(
        self, fixed: Mask, target_class: int, limit: float, deadline: float, solving: bool
    ) -> VerificationResult:
        """Split ReLUs, in the worst region first, until `target_class` loses in every region or wins at some point.

        A region with nothing left to split, where the optimiser cannot close the last gap, needs `solving`.
        """
        relaxation, box, order = self._relaxation, self.problem.limits(fixed), itertools.count()
        state, unstable, (bound, duals) = relaxation.state, relaxation.unstable(), self._root(target_class)
        frontier = [(bound, next(order), np.zeros_like(unstable), duals)]
        doubt = False
        while frontier:
            if self.work > limit or time.monotonic() > deadline or len(frontier) * 3 * duals.nbytes > FRONTIER_BYTES:
                return VerificationResult()
            _, _, sides, duals = heapq.heappop(frontier)
            if (bound := relaxation.bound(target_class, unstable, sides, duals, BRANCH_STEPS, 0.3)) > 0:
                continue
            margin, point = self.attacker.descend(state[MEAN, : len(box[0])], box, 1, 0.2)
            if self.attacker.refutes(margin, point):
                self.attacker.remember(point, fixed)
                return VerificationResult(counterexample=point)
            if sides.all():
                if relaxation.bound(target_class, unstable, sides, duals, 200, 0.1) > 0:
                    continue
                if not solving:
                    return VerificationResult()
                if (verdict := self._settle(fixed, target_class, unstable, sides)).counterexample is not None:
                    return verdict
                doubt |= verdict.undecided  # then there is no proof, but another region may hold a counterexample
                continue
            whole = np.flatnonzero(sides == 0)
            split = whole[state[MEAN, unstable[whole]].argmax()]
            after = state[AFTER, unstable[split]]
            slope = duals[split] if after > 0 else state[CHORD, unstable[split]]
            for side in (1, -1):
                child, start = sides.copy(), duals.copy()
                child[split], start[split] = side, after * ((side > 0) - slope)  # starts as good as its parent
                heapq.heappush(frontier, (bound, next(order), child, start))
        return VerificationResult(robust=not doubt)

    def _settle(self, fixed: Mask, target_class: int, unstable: Indices, sides: Indices) -> VerificationResult:
        """Decide a region in which every ReLU is split."""
        from .regions import settle_region  # scipy is slow to import and seldom needed

        problem, network = self.problem, self.problem.network
        low, high = problem.enclosure(fixed)
        free = np.count_nonzero(low < high) + 1
        entries = free * max([network.neurons, *(step.windows.source.size for step in network.steps)])
        if entries > MAX_REGION_ENTRIES:
            return VerificationResult()
        self._relaxation.passes += (REGION_WORK + free * network.multiplications) / self._pass
        off = self._relaxation.off(unstable, sides)
        proved, suspect = settle_region(network, (low, high), off, unstable, target_class)
        if suspect is not None:
            point = np.clip(suspect.astype(np.float32), *problem.limits(fixed))
            if problem.holds_at(point) is False:
                return VerificationResult(counterexample=point)
        return VerificationResult(robust=proved)


@cache
def _compile() -> None:
    network = Network.taking(1).dense([[1.0]]).relu().dense([[1.0]], -0.5).relu().dense([[0.0], [1.0]], [2.0, 0.0])
    verifier = Verifier(Problem.ball(network, [0.0], 1.0))
    verifier.check(np.zeros(1, bool))
    verifier._relaxation.blame()


def start_clock() -> float:
    """`time.monotonic`, once the compiled code is ready. Compiling after an install is not charged to a timeout."""
    _compile()
    return time.monotonic()

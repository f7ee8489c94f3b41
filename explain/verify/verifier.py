"""Is a set of features robust? Attacks first, then ever dearer bounds, then branching, down to linear regions."""

import heapq
import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...controllers.nn.layers import Floats
from ..networks.network import Doubles, Indices, Mask
from ..problem import Problem
from .attacks import Attacker
from .bounds import AFTER, CHORD, MEAN
from .relaxation import Relaxation, SharedBounds

BASE_EFFORT = 1e9  # multiplications that each stage may spend at effort 0; each further level has four times as many
MAX_EFFORT = 10
PASS_OVERHEAD = 20_000
QUICK_NEURONS = 120
LAYER_STEPS = 4  # of the optimiser, for a neuron's bounds
ROOT_STEPS = 16  # for the whole box
BRANCH_STEPS = 6  # for a region
LEAF_STEPS = 200  # for a region with nothing left to split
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
        self.problem = problem
        self._relaxation = Relaxation(problem, shared)
        self.attacker = Attacker(problem, self._relaxation.state, seed)
        self._pass_work = self._relaxation.size + PASS_OVERHEAD
        leader = problem.network.logits(problem.point).argmax()
        start: Floats = (np.arange(len(problem.allowed)) == leader).astype(np.float32)
        self.mixes: dict[int, Floats] = dict.fromkeys(self.attacker.target_classes, start)
        """For each target class the mix that did best last time; the class that failed last comes first."""

    @property
    def work(self) -> float:
        """Multiplications so far, roughly: a clock that does not depend on the machine."""
        return (self._relaxation.passes + self.attacker.passes) * self._pass_work

    def check(self, fixed: Mask, effort: int = 0, deadline: float = math.inf) -> VerificationResult:
        """Stops undecided at `deadline`, by `time.monotonic`, or when the effort is spent."""
        if fixed.all():
            return VerificationResult(robust=True)  # a Problem's decision holds on its own input
        point = self.attacker.attack(fixed, 2 * effort, deadline)
        if point is not None:
            return VerificationResult(counterexample=point)

        relaxation = self._relaxation
        relaxation.enclose(fixed)
        passes = BASE_EFFORT * 4.0**effort / self._pass_work
        unproved = list(self.mixes)
        undecided = VerificationResult()
        for neurons, steps in _stages(passes):
            if time.monotonic() > deadline:
                return undecided
            hardest = {target_class: self.mixes[target_class] for target_class in unproved[:2]}
            relaxation.refine(hardest, neurons, steps, deadline)
            while (bound := self._root(unproved[0])[0]) > 0:
                del unproved[0]
                if not unproved:
                    return VerificationResult(robust=True)
            self.mixes = {unproved[0]: self.mixes[unproved[0]]} | self.mixes
            undecided = VerificationResult(bound=bound, blame=relaxation.blame())
        if passes < WORTH_BRANCHING:
            return undecided

        work_limit = self.work + passes * self._pass_work
        for target_class in unproved:
            verdict = self._branch(fixed, target_class, work_limit, deadline, solving=effort > 0)
            if not verdict.robust:
                return undecided if verdict.undecided else verdict
        return VerificationResult(robust=True)

    def decide(self, fixed: Mask, deadline: float) -> VerificationResult:
        """Check with ever more effort until there is an answer or no time."""
        for effort in range(MAX_EFFORT):
            verdict = self.check(fixed, effort, deadline)
            if not verdict.undecided or time.monotonic() > deadline:
                return verdict
        return VerificationResult()

    def _root(self, target_class: int) -> tuple[float, Floats]:
        """The bound over the whole box, and its duals."""
        relaxation = self._relaxation
        unstable = relaxation.unstable()
        duals = np.concatenate([relaxation.state[CHORD, unstable].round(), self.mixes[target_class]])
        bound = relaxation.bound(target_class, unstable, np.zeros_like(unstable), duals, ROOT_STEPS)
        self.mixes[target_class] = duals[len(unstable) :].copy()
        return bound, duals

    def _branch(
        self, fixed: Mask, target_class: int, work_limit: float, deadline: float, solving: bool
    ) -> VerificationResult:
        """Split ReLUs, in the worst region first, until `target_class` loses in every region or wins at some point.

        A region with nothing left to split, where the optimiser cannot close the last gap, needs `solving`.
        """
        relaxation = self._relaxation
        box = self.problem.limits(fixed)
        unstable = relaxation.unstable()
        bound, duals = self._root(target_class)
        order = itertools.count()  # breaks ties between regions
        frontier = [(bound, next(order), np.zeros_like(unstable), duals)]
        all_proved = True
        while frontier:
            too_large = len(frontier) * 3 * duals.nbytes > FRONTIER_BYTES
            if self.work > work_limit or time.monotonic() > deadline or too_large:
                return VerificationResult()
            _, _, sides, duals = heapq.heappop(frontier)
            bound = relaxation.bound(target_class, unstable, sides, duals, BRANCH_STEPS, rate=0.3)
            if bound > 0:
                continue
            worst_input = relaxation.state[MEAN, : self.problem.point.size]
            margin, point = self.attacker.descend(worst_input, box, steps=1, stride=0.2)
            if self.attacker.refutes(margin, point):
                self.attacker.remember(point, fixed)
                return VerificationResult(counterexample=point)
            if not sides.all():
                for half in _halves(relaxation.state, unstable, sides, duals):
                    heapq.heappush(frontier, (bound, next(order), *half))
                continue
            if relaxation.bound(target_class, unstable, sides, duals, LEAF_STEPS, rate=0.1) > 0:
                continue
            if not solving:
                return VerificationResult()
            verdict = self._settle(fixed, target_class, unstable, sides)
            if verdict.counterexample is not None:
                return verdict
            all_proved &= verdict.robust  # if not, another region may still hold a counterexample
        return VerificationResult(robust=all_proved)

    def _settle(self, fixed: Mask, target_class: int, unstable: Indices, sides: Indices) -> VerificationResult:
        """Decide a region in which every ReLU is split."""
        from .regions import settle_region  # scipy is slow to import and seldom needed

        problem = self.problem
        network = self.problem.network
        low, high = problem.enclosure(fixed)
        free = np.count_nonzero(low < high) + 1
        entries = free * max([network.neurons, *(layer.windows.source.size for layer in network.layers)])
        if entries > MAX_REGION_ENTRIES or network.is_curved:
            return VerificationResult()
        self._relaxation.passes += (REGION_WORK + free * network.multiplications) / self._pass_work
        off = self._relaxation.off(unstable, sides)
        proved, suspect = settle_region(network, (low, high), off, unstable, target_class)
        if suspect is not None:
            point = np.clip(suspect.astype(np.float32), *problem.limits(fixed))
            if problem.holds_at(point) is False:
                return VerificationResult(counterexample=point)
        return VerificationResult(robust=proved)


def _stages(passes: float) -> Iterator[tuple[int, int]]:
    """How many neurons to tighten, and with how many steps each: the cheapest stage first, as far as `passes` go."""
    yield QUICK_NEURONS, 0
    if passes > 4 * QUICK_NEURONS:
        yield int(passes / 2), 0
    if passes > WORTH_BRANCHING:
        yield int(passes / (4 * LAYER_STEPS + 2)), LAYER_STEPS


def _halves(state: Floats, unstable: Indices, sides: Indices, duals: Floats) -> Iterator[tuple[Indices, Floats]]:
    """Split the ReLU whose chord costs a region's bound most. Each half's duals start as good as the region's."""
    whole = np.flatnonzero(sides == 0)
    split = whole[state[MEAN, unstable[whole]].argmax()]
    coefficient = state[AFTER, unstable[split]]
    slope = duals[split] if coefficient > 0 else state[CHORD, unstable[split]]
    for side in (1, -1):
        half_sides = sides.copy()
        half_sides[split] = side
        half_duals = duals.copy()
        half_duals[split] = coefficient * ((side > 0) - slope)
        yield half_sides, half_duals

"""A camera frame as a problem: patches of pixels, a radius, and the steering decision within the monitor's tolerance.

Proofs are about the frame that the network receives: for our own, 64x48 grey levels after exposure correction.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...camera import Pixels
from ...controllers.preprocessing import FRAME
from ...monitor.signals.measures import TOLERANCE
from ..bayesian import BayesianNetwork
from ..problem import Problem
from .inputs import WHITE, Inputs
from .radius import levels_for
from .store import Radius, Region
from .witness import Witness, predicted, witness


@dataclass(frozen=True)
class FrameProblem:
    problem: Problem
    eps: float  # of full brightness
    witness: Witness  # the network that `problem` is about
    inputs: Inputs

    def region(self, region: Region) -> Problem:
        """The same with two features: the rest of the frame, and the region."""
        owner = np.zeros(FRAME, np.int64)
        owner[region[0] : region[2], region[1] : region[3]] = 1
        return replace(self.problem, owner=self.inputs.spread(owner), features=2)


def frame_problem(
    network: BayesianNetwork,
    frame: Pixels,
    decision: int | None = None,
    patch: int = 8,
    eps: Radius = None,
    seed: int = 0,
) -> FrameProblem:
    """Without `decision`, the one that the car would make. Raises `NoWitness` if no one network agrees with it."""
    inputs = Inputs.of(network)
    point = inputs.point(frame)
    decision = predicted(network, point, seed) if decision is None else decision
    chosen = witness(network, point, decision, TOLERANCE, seed)
    groups = inputs.groups(patch)
    whole = Problem.box(chosen.sample.network(), point, *inputs.ends, groups, tolerance=TOLERANCE, decision=decision)
    levels = levels_for(eps, lambda levels: whole.within(levels * inputs.level))
    return FrameProblem(whole.within(levels * inputs.level), levels / WHITE, chosen, inputs)

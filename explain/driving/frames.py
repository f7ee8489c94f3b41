"""A camera frame as a problem: patches of pixels, a radius, and the steering decision within the monitor's tolerance.

Proofs are about the frame that the network receives: for our own, 64x48 grey levels after exposure correction.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...camera import Pixels
from ...controllers.nn.layers import Floats
from ...controllers.preprocessing import FRAME
from ...monitor.signals.measures import TOLERANCE
from ..bayesian import BayesianNetwork
from ..networks.network import Doubles
from ..problem import Problem
from ..verify.verifier import Verifier
from .inputs import WHITE, Inputs
from .store import Region
from .witness import Witness, predicted, witness

LEAST_RADIUS = 5  # grey levels
ATTACK_STEPS = 16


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
    eps: float | None = None,
    seed: int = 0,
) -> FrameProblem:
    """Without `eps`, the least radius at which an attack changes the decision, so that something must be fixed.

    Without `decision`, the one that the car would make. Raises `NoWitness` if no one network agrees with it.
    """
    inputs = Inputs.of(network)
    point = inputs.point(frame)
    decision = predicted(network, point, seed) if decision is None else decision
    chosen = witness(network, point, decision, TOLERANCE, seed)
    groups = inputs.groups(patch)
    whole = Problem.box(chosen.sample.network(), point, *inputs.ends, groups, tolerance=TOLERANCE, decision=decision)
    eps = _least_radius(whole, inputs.level) / WHITE if eps is None else eps
    return FrameProblem(whole.within(eps * WHITE * inputs.level), eps, chosen, inputs)


def _least_radius(whole: Problem, level: Doubles) -> int:
    """In whole grey levels, by bisection. Each attack starts from the best so far, stretched to the new radius."""
    centre = whole.point
    low = LEAST_RADIUS - 1
    high = WHITE + 1
    directions: dict[int, Floats] = {}
    while high - low > 1:
        none_broken = high > WHITE
        radius = min(2 * low - 3, WHITE) if none_broken else (low + high) // 2
        problem = whole.within(radius * level)
        attacker = Verifier(problem).attacker
        box = (problem.low, problem.high)
        directions = directions or dict.fromkeys(attacker.target_classes[:3], np.zeros_like(centre))
        for target_class in list(directions):
            start = centre + radius * directions[target_class]
            margin, point = attacker.descend(start, box, ATTACK_STEPS, 1.0, target_class, blur=1.0)
            directions[target_class] = ((point - centre) / radius).astype(np.float32)
            if attacker.refutes(margin, point):
                high = radius
                directions = {target_class: directions[target_class]} | directions
                break
        else:
            low = radius
    return min(high, WHITE)

"""A camera frame as a problem: patches of pixels, a radius, and the steering decision within the monitor's tolerance.

Proofs are about the frame that the network receives: 64x48 grey levels, after exposure correction.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...camera import Pixels
from ...controllers.nn.layers import Floats
from ...controllers.preprocessing import CONTRAST, FRAME, normalised
from ...errors import SteerwatchError
from ...monitor.signals.measures import TOLERANCE
from ..bayesian import BayesianNetwork
from ..problem import Problem
from ..verify.verifier import Verifier
from .store import Region, patch_numbers
from .witness import Witness, predicted, witness

WHITE = 255
LEAST_RADIUS = 5  # grey levels
ATTACK_STEPS = 16


@dataclass(frozen=True)
class FrameProblem:
    problem: Problem
    eps: float  # of full brightness
    witness: Witness  # the network that `problem` is about

    def region(self, region: Region) -> Problem:
        """The same with two features: the rest of the frame, and the region."""
        owner = np.zeros(FRAME, np.int64)
        owner[region[0] : region[2], region[1] : region[3]] = 1
        return replace(self.problem, owner=owner.ravel(), features=2)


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
    point = normalised(checked_frame(frame))
    numbers = patch_numbers(patch).ravel()
    decision = predicted(network, point, seed) if decision is None else decision
    chosen = witness(network, point, decision, TOLERANCE, seed)
    darkest, brightest = normalised(np.array([0, WHITE], np.uint8)).tolist()
    groups = [part.tolist() for part in np.split(np.argsort(numbers), np.cumsum(np.bincount(numbers))[:-1])]
    whole = Problem.box(
        chosen.sample.network(),
        point,
        np.full(FRAME, darkest),
        np.full(FRAME, brightest),
        groups,
        tolerance=TOLERANCE,
        decision=decision,
    )
    eps = _least_radius(whole) / WHITE if eps is None else eps
    return FrameProblem(whole.within(eps * WHITE / CONTRAST), eps, chosen)


def checked_frame(frame: Pixels) -> Pixels:
    if frame.shape != FRAME or frame.dtype != np.uint8:
        raise SteerwatchError(f"Expected a uint8 frame of shape {FRAME}, as `model.card.preprocessing.frame` gives.")
    return frame


def _least_radius(whole: Problem) -> int:
    """In whole grey levels, by bisection. Each attack starts from the best so far, stretched to the new radius."""
    centre = whole.point
    low = LEAST_RADIUS - 1
    high = WHITE + 1
    directions: dict[int, Floats] = {}
    while high - low > 1:
        none_broken = high > WHITE
        radius = min(2 * low - 3, WHITE) if none_broken else (low + high) // 2
        problem = whole.within(radius / CONTRAST)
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

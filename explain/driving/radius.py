"""How far the pixels of a frame may change, in grey levels."""

from collections.abc import Callable

import numpy as np

from ...controllers.nn.layers import Floats
from ..problem import Problem
from ..verify.verifier import Verifier
from .inputs import WHITE
from .store import Radius

USUAL = 8  # grey levels: well above a camera's noise, and about the least that a person notices
LEAST = 5
ATTACK_STEPS = 16


def levels_for(eps: Radius, within: Callable[[float], Problem]) -> float:
    """`within` poses the problem for so many grey levels."""
    if eps == "least":
        return _least_radius(within)
    return USUAL if eps is None else eps * WHITE


def _least_radius(within: Callable[[float], Problem]) -> int:
    """At which an attack changes the decision, by bisection. Each starts from the best so far, stretched."""
    low = LEAST - 1
    high = WHITE + 1
    directions: dict[int, Floats] = {}
    while high - low > 1:
        none_broken = high > WHITE
        radius = min(2 * low - 3, WHITE) if none_broken else (low + high) // 2
        problem = within(radius)
        centre = problem.point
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

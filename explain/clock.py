"""When a timeout begins."""

import time
from functools import cache

import numpy as np

from .networks.network import Network
from .problem import Problem
from .search.hitting_sets import HittingSets
from .verify.relaxation import Relaxation
from .verify.verifier import Verifier


@cache
def _compile() -> None:
    network = Network.taking(1).dense([[1.0]]).relu().dense([[1.0]], -0.5).relu().dense([[0.0], [1.0]], [2.0, 0.0])
    problem = Problem.ball(network, [0.0], 1.0)
    verifier = Verifier(problem)
    verifier.check(np.zeros(1, bool))
    verifier.attacker.sparsify(problem.point)
    Relaxation(problem).blame()
    list(HittingSets(np.ones(1), [0]).search(1))


def start_clock() -> float:
    """`time.monotonic`, once the compiled code is ready. Compiling after an install is not charged to a timeout."""
    _compile()
    return time.monotonic()

"""Muon (Jordan et al.): momentum, made orthogonal by a Newton-Schulz iteration, at the scale of AdamW's steps.

torch's own always iterates in bfloat16. Most CPUs emulate that, and it then takes as long as the rest of a step.
"""

from collections.abc import Iterable
from math import sqrt

import torch
from torch import Tensor

MOMENTUM = 0.95
ITERATIONS = 5
POLYNOMIAL = (3.4445, -4.775, 2.0315)  # odd powers of a singular value, which take it towards 1
ADAM_SIZE = 0.2  # the root mean square of AdamW's steps, for a rate of 1


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], rate: float, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": weight_decay})
        self._dtype = dtype
        self._momenta = [torch.zeros_like(matrix) for matrix in self.param_groups[0]["params"]]

    def step(self, closure: None = None) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        [group] = self.param_groups
        for matrix, momentum in zip(group["params"], self._momenta, strict=True):
            if matrix.grad is None:
                continue
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            direction = _orthogonal(matrix.grad.lerp(momentum, MOMENTUM).to(self._dtype))
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(direction, alpha=-group["lr"] * ADAM_SIZE * sqrt(max(matrix.shape)))


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    first, third, fifth = POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix

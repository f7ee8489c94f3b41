"""Interval bounds, in torch, so that training can tighten them.

A box is a centre and a radius of the same shape.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Linear = Callable[[Tensor, Tensor, Tensor | None], Tensor]


def through_linear(
    apply: Linear, weight: Tensor, bias: Tensor, centre: Tensor, radius: Tensor
) -> tuple[Tensor, Tensor]:
    """The box after `apply(input, weight, bias)`, a dense layer or a convolution."""
    return apply(centre, weight, bias), apply(radius, weight.abs(), None)


def through_relu(centre: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    low, high = torch.relu(centre - radius), torch.relu(centre + radius)
    return (high + low) / 2, (high - low) / 2

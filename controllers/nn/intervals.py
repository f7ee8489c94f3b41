"""Interval bounds, on numpy arrays or on tensors, which training can then tighten.

A box is a centre and a radius of the same shape.
"""

from collections.abc import Callable
from typing import Any

Array = Any  # of numpy or torch; naming torch's would import it
Linear = Callable[[Array, Array, Array | None], Array]


def through_linear(apply: Linear, weight: Array, bias: Array, centre: Array, radius: Array) -> tuple[Array, Array]:
    """The box after `apply(input, weight, bias)`, a dense layer or a convolution."""
    return apply(centre, weight, bias), apply(radius, abs(weight), None)


def through_relu(centre: Array, radius: Array) -> tuple[Array, Array]:
    low = (centre - radius).clip(min=0)
    high = (centre + radius).clip(min=0)
    return (high + low) / 2, (high - low) / 2

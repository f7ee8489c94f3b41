"""Networks as plain arrays, which the fast path, training and the verifier all read.

A network is a sequence of layers with a ReLU between each two. A dense layer flattens its input in
channel, row, column order.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Conv:
    weight: Floats  # (out, in, rows, columns)
    bias: Floats  # (out,)
    stride: int = 1
    padding: int = 0
    dilation: int = 1


@dataclass(frozen=True)
class Dense:
    weight: Floats  # (out, in), or (samples, out, in) for a stack of posterior samples
    bias: Floats  # (out,), or (samples, out)


Layer = Conv | Dense


def run_dense(layers: Sequence[Dense], features: Floats) -> Floats:
    """The logits for one feature vector: (classes,), or (samples, classes) for stacked layers."""
    values = features
    for depth, layer in enumerate(layers):
        values = np.maximum(values, 0) if depth else values
        values = (layer.weight @ values[..., None])[..., 0] + layer.bias
    return values

"""Networks as plain arrays, which the fast path, training and the verifier all read.

A network is a sequence of layers with a ReLU between each two. A dense layer flattens its input in
channel, row, column order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .intervals import through_linear

Floats = NDArray[np.float32]
DEAD = -1e-4  # a channel that stays below this is off, whatever the rounding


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
    """The logits: (classes,) for one feature vector, and a row for each of a batch or for each sample of a stack."""
    values = features
    for depth, layer in enumerate(layers):
        values = np.maximum(values, 0) if depth else values
        if layer.weight.ndim == values.ndim == 2:  # one product for the whole batch
            values = values @ layer.weight.T + layer.bias
        else:
            values = (layer.weight @ values[..., None])[..., 0] + layer.bias
    return values


def stacked(networks: Sequence[Sequence[Dense]]) -> tuple[Dense, ...]:
    """Networks of one shape, as a stack."""
    return tuple(
        Dense(np.stack([layer.weight for layer in layers]), np.stack([layer.bias for layer in layers]))
        for layers in zip(*networks, strict=True)
    )


def unstacked(stack: Sequence[Dense]) -> Iterator[tuple[Dense, ...]]:
    """The layers of each posterior sample in a stack."""
    for sample in range(len(stack[0].bias)):
        yield tuple(Dense(layer.weight[sample], layer.bias[sample]) for layer in stack)


def without_dead_channels(layers: Sequence[Layer], largest: float) -> list[Layer]:
    """The same function on inputs no larger than `largest`, less the channels that none of those can switch on."""

    def by_channel(values: Floats, weight: Floats, bias: Floats | None) -> Floats:
        return weight.sum(2) @ values + (0 if bias is None else bias)

    kept = []
    alive = np.ones(layers[0].weight.shape[1], bool)
    box = np.zeros(len(alive)), np.full(len(alive), largest)
    for layer in layers:
        weight = layer.weight.reshape(len(layer.bias), len(alive), -1)[:, alive]
        highest = np.add(*through_linear(by_channel, weight, layer.bias, *box))
        alive = (highest > DEAD) | (layer is layers[-1]) | (highest == highest.max())
        shaped = weight[alive].reshape(alive.sum(), -1, *layer.weight.shape[2:])
        kept.append(replace(layer, weight=shaped, bias=layer.bias[alive]))
        box = (np.maximum(highest[alive], 0) / 2,) * 2  # from 0, since padding adds zeros
    return kept

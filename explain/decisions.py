"""Proofs are about classes. A network that gives numbers gets them here: a band about those, or yes and no."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import SteerwatchError
from .networks.curves import SIGMOID, Curve
from .networks.network import Doubles, Network
from .problem import flat_input


def steering_of(network: Network, point: ArrayLike) -> float:
    return float(network.logits(flat_input(network, point, "input").astype(np.float32))[0])


def within_band(network: Network, ends: Doubles) -> Network:
    """Class 0 is that every output stays between its two `ends`, which are (2, outputs)."""
    each = np.eye(network.output.size)
    return network.dense(np.vstack([0 * each[:1], -each, each]), [0.0, *ends[0], *-ends[1]])


def as_classifier(network: Network, point: ArrayLike, within: float | None = None) -> Network:
    """With `within`, class 1 is that the first output stays so near to what it is at `point`."""
    first = network.arranged(network.output.ravel()[:1])
    if within:
        steering = steering_of(network, point)
        return first.dense([[-1.0], [0.0], [1.0]], [steering - within, 0.0, -steering - within])
    if network.output.size > 1:
        return network
    last = network.layers[-1] if network.layers else None
    if not (last and last.curve == Curve(SIGMOID) and network.output.item() == network.neurons - 1):
        raise SteerwatchError(
            'The network has one output, and so no classes. Say in the case how far it may move: "steering_within".'
        )
    return replace(first, layers=(*network.layers[:-1], replace(last, curve=None))).dense([[0.0], [1.0]])

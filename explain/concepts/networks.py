"""What a model's two networks make of stored frames."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...camera import Pixels
from ...controllers.model import Model
from ...controllers.nn.layers import Floats, run_dense, unstacked
from ...controllers.obstacle_detector import COLUMNS, ROWS, detector_input
from ...controllers.preprocessing import normalised
from .activations import Activations, read_activations
from .clauses import Reals
from .results import DETECTOR, PILOT


class Readout(NamedTuple):
    layers: dict[str, dict[str, Activations]]  # by network, then by layer
    features: Floats  # the input of PilotNet's head

    @classmethod
    def joined(cls, batches: list["Readout"]) -> "Readout":
        """Empties the batches, so that memory holds each layer only once."""
        layers = {
            network: {name: np.vstack([batch.layers[network].pop(name) for batch in batches]) for name in list(names)}
            for network, names in batches[0].layers.items()
        }
        return cls(layers, np.vstack([batch.features for batch in batches]))


def read_out(model: Model, views: list[Pixels], networks: Collection[str]) -> Readout:
    """Only fixed layers are read, so a concept means the same for every posterior sample."""
    frames = np.stack([model.card.preprocessing.frame(view) for view in views])
    pilot, features = read_activations(model.trunk, normalised(frames)[:, None])
    layers = {PILOT: pilot}
    if model.detector and DETECTOR in networks:
        patches = np.stack([detector_input(view[ROWS, COLUMNS]) for view in views])
        layers[DETECTOR], _ = read_activations(
            model.detector.layers[:-1], patches
        )  # the last gives the signals themselves
    return Readout(layers, features)


def sampled_steering(model: Model, features: Floats, samples: int, rng: np.random.Generator) -> tuple[Reals, Reals]:
    """In degrees: what each posterior sample would steer, as (samples, frames), and what they decide together."""
    angles = model.card.classes.angles
    each = []
    together = np.zeros((len(features), len(angles)))
    for head in unstacked(model.posterior.sample_weights(samples, rng)):
        logits = run_dense(head, features)
        each.append(angles[logits.argmax(axis=1)])
        together += softmax(logits, axis=1)
    return np.array(each), angles[together.argmax(axis=1)]

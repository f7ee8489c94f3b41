"""What a model's networks make of stored frames."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...camera import Pixels
from ...controllers.lane import UNITS
from ...controllers.model import Model
from ...controllers.nn.layers import Floats, run_dense, unstacked
from ...controllers.nn.torch_layers import TorchNetwork
from ...controllers.preprocessing import normalised
from ...monitor.camera_faults import ASSUMED_SPEED
from .activations import Activations, read_activations
from .clauses import Reals
from .imported import ImportedReader
from .results import DETECTOR, LANE, PILOT

LEAST_DOUBT = 1e-3


class Readout(NamedTuple):
    layers: dict[str, dict[str, Activations]]  # by network, then by layer
    features: Floats  # what each member's head receives, end to end

    @classmethod
    def joined(cls, batches: list["Readout"]) -> "Readout":
        """Empties the batches, so that memory holds each layer only once."""
        layers = {
            network: {name: np.vstack([batch.layers[network].pop(name) for batch in batches]) for name in list(names)}
            for network, names in batches[0].layers.items()
        }
        return cls(layers, np.vstack([batch.features for batch in batches]))


def read_out(
    model: Model, batches: Iterable[list[Pixels]], speeds: Iterator[float], networks: Collection[str]
) -> Iterator[Readout]:
    """One for each batch of views. No head that steers is read, so all posterior samples share the concepts."""
    read_driver = ImportedReader(model, model.imported) if model.imported else _trunk_reader(model)
    # The detector's last layer gives the signals themselves.
    detector = TorchNetwork(model.detector.layers[:-1]) if model.detector and DETECTOR in networks else None
    for views in batches:
        layers = {}
        layers[PILOT], features = read_driver(views)
        if LANE in networks:
            own = (
                [model.features(model.card.preprocessing.frame(view)) for view in views] if model.imported else features
            )
            layers[LANE] = _lane_layers(model, own, list(islice(speeds, len(views))))
        if detector is not None and model.detector:
            seen = map(model.detector.camera.resample, views)
            patches = np.stack([np.concatenate(list(model.detector.inputs(image)), axis=2) for image in seen])
            layers[DETECTOR], _ = read_activations([detector], patches)
            layers[DETECTOR] |= layers.get(LANE, {})  # which places its sightings in the path or beside it
        yield Readout(layers, features)


def _lane_layers(model: Model, features: Iterable[Floats], speeds: list[float]) -> dict[str, Activations]:
    """How much the members differ and how unsure they are; then their joint reading, its size, and the speedometer.

    They are kept apart, or a place in the lane would be read from doubt, and be named as the cause of any.
    """
    readings, deviations = np.moveaxis(np.array(list(map(model.lanes, features))), 2, 0)
    joint = readings.mean(1) / UNITS
    doubts = np.log([readings.std(1) + LEAST_DOUBT, deviations.mean(1)])
    # A low speed follows from a warning, and must not pass for its cause.
    reading = np.column_stack([joint, abs(joint), np.fmax(speeds, ASSUMED_SPEED)])
    return {"doubt": np.hstack(list(doubts)).astype(np.float16), "lane": reading.astype(np.float16)}


def _trunk_reader(model: Model) -> Callable[[list[Pixels]], tuple[dict[str, Activations], Floats]]:
    trunks = [TorchNetwork(member.trunk) for member in model.members]
    return lambda views: read_activations(trunks, normalised(np.stack(list(map(model.frame, views))))[:, None])


def sampled_steering(model: Model, features: Floats, samples: int, rng: np.random.Generator) -> tuple[Reals, Reals]:
    """In degrees: what each posterior sample would steer, as (samples, frames), and what they decide together."""
    angles = model.classes.angles
    each = []
    together = np.zeros((len(features), len(angles)))
    for head in unstacked((model.imported or model).posterior.sample_weights(samples, rng)):
        logits = run_dense(head, features)
        each.append(angles[logits.argmax(axis=1)])
        together += softmax(logits, axis=1)
    return np.array(each), angles[together.argmax(axis=1)]

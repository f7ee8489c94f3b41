"""The outputs of a model that get a theory."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...controllers.controller import DECIDERS
from ...controllers.model import Model
from ...controllers.nn.layers import Floats
from ...monitor.signals.measures import TOLERANCE
from ...monitor.signals.signal import SignalInfo
from .clauses import Bools, Reals
from .frames import past
from .networks import sampled_steering
from .results import DETECTOR, LANE, PILOT
from .splits import LEAST_FRAMES, TEST, Parts

STEERING = {"SteersLeft": -1, "SteersStraight": 0, "SteersRight": 1}
OF_THE_LANE = "departure", "overrun"
WARNING_NAMES = {"obscured": "ObscuredView", "confidence": "LowConfidence", "mutual_information": "Disagreement"}
"""For the signals whose own name would not say what they warn of."""


@dataclass(frozen=True)
class Target:
    name: str
    network: str
    output: Reals  # for each frame 1, 0, or NaN where unknown
    truth: Reals  # the right output, in the same way
    sampled: Bools | None = None  # (samples, frames): each posterior sample's output
    cause: str | None = None  # of the warning, if the target is one

    def varies(self, parts: Parts) -> bool:
        """Whether both answers are common enough to induce a theory, and to test it."""
        counts = [(self.output[rows] == value).sum() for rows in (parts < TEST, parts == TEST) for value in (0, 1)]
        return bool(min(counts) >= LEAST_FRAMES)


def steering_targets(
    model: Model, features: Floats, facts: pd.DataFrame, samples: int, rng: np.random.Generator
) -> list[Target]:
    """Straight is within the tolerance of straight on. The log's decision counts wherever the model steered."""
    logged, right = facts[["steering", "right_steering"]].to_numpy(float).T
    each, decided = sampled_steering(model, features, max(samples, DECIDERS), rng)
    edge = (TOLERANCE + 0.5) * model.classes.spacing

    def steers(side: int, degrees: Reals) -> Reals:
        return np.where(np.isnan(degrees), np.nan, np.sign(degrees) * (np.abs(degrees) > edge) == side)

    steering = np.where(np.isnan(logged), decided, logged)
    return [
        Target(name, PILOT, steers(side, steering), steers(side, right), steers(side, each[:samples]) == 1)
        for name, side in STEERING.items()
    ]


def warning_targets(model: Model, signals: Iterable[SignalInfo], facts: pd.DataFrame) -> list[Target]:
    """One for each signal that warned, the detector's first. The monitor's own warnings stand in for the right ones.

    It holds where the signal is past its threshold. A warning outlasts that, for reasons that no frame shows.
    """
    targets = []
    for signal in signals:
        if past(signal.name) in facts and signal.name in set(facts["cause"]):
            output = facts[past(signal.name)].to_numpy(float)
            name = WARNING_NAMES.get(signal.name, signal.name.title().replace("_", ""))
            network = _network_of(model, signal)
            targets.append(Target(f"WarnsOf{name}", network, output, output, cause=signal.name))
    return sorted(targets, key=lambda target: target.network != DETECTOR)


def _network_of(model: Model, signal: SignalInfo) -> str:
    """Members that steer are unsure of it where they are of the lane."""
    if model.detector and signal.about != "image":
        return DETECTOR
    return LANE if model.reads_lane and (signal.name in OF_THE_LANE or not model.imported) else PILOT

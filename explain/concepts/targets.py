"""The outputs of a model that get a theory."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...controllers.controller import DECIDERS
from ...controllers.model import Model
from ...controllers.nn.layers import Floats
from ...monitor.signals.measures import TOLERANCE
from .clauses import Bools, Reals
from .networks import DETECTOR, PILOT, sampled_steering
from .splits import LEAST_FRAMES, TEST, Parts

STEERING = {"SteersLeft": -1, "SteersStraight": 0, "SteersRight": 1}
WARNINGS = {
    "obstacle": ("WarnsOfObstacle", DETECTOR),
    "hazard": ("WarnsOfHazard", DETECTOR),
    "obscured": ("WarnsOfObscuredView", DETECTOR),
    "novelty": ("WarnsOfNovelty", DETECTOR),
    "confidence": ("WarnsOfLowConfidence", PILOT),
    "mutual_information": ("WarnsOfDisagreement", PILOT),
}
"""The target for each cause, and the network that gives its signal. A camera fault needs no theory."""


@dataclass(frozen=True)
class Target:
    name: str
    network: str
    output: Reals  # for each frame 1, 0, or NaN where unknown
    truth: Reals  # the right output, in the same way
    sampled: Bools | None = None  # (samples, frames): each posterior sample's output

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
    edge = (TOLERANCE + 0.5) * model.card.classes.spacing

    def is_(side: int, degrees: Reals) -> Reals:
        return np.where(np.isnan(degrees), np.nan, np.sign(degrees) * (np.abs(degrees) > edge) == side)

    steering = np.where(np.isnan(logged), decided, logged)
    return [
        Target(name, PILOT, is_(side, steering), is_(side, right), is_(side, each[:samples]) == 1)
        for name, side in STEERING.items()
    ]


def warning_targets(facts: pd.DataFrame) -> list[Target]:
    """One for each cause that occurs. No warning is the right one in truth, so the monitor's own stands in."""
    causes, targets = facts["cause"], []
    for cause, (name, network) in WARNINGS.items():
        output = np.where(causes.isna(), np.nan, causes == cause)
        if (output == 1).any():
            targets.append(Target(name, network, output, output))
    return targets

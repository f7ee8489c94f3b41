"""Ask a controller, ours or a user's, what it makes of some camera images."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..controllers.card import Signal
from ..controllers.layers import Floats, Pixels
from ..controllers.lookout import Sighting
from ..controllers.model import Model
from ..errors import SteerwatchError
from .measures import DECIDERS, UNMEASURED, Measures, measure

BLOCK = 800  # samples drawn at a time, few enough to stay in the processor's cache

Controller = Callable[[Pixels], ArrayLike]
"""From images (frames, rows, columns, 3) to sampled steering distributions (frames, samples, classes)."""


class Request(NamedTuple):
    image: Pixels
    view: Pixels
    rng: np.random.Generator


class Assessment(NamedTuple):
    measures: Measures = UNMEASURED
    sighting: Sighting | None = None
    frame: Pixels | None = None  # what PilotNet saw

    @property
    def signals(self) -> dict[Signal, float]:
        measures, seen = self.measures, self.sighting
        signals: dict[Signal, float] = {
            "confidence": measures.confidence,
            "mutual_information": measures.mutual_information,
        }
        if seen:
            signals.update(
                {"obstacle": seen.obstacle, "hazard": seen.hazard, "obscured": seen.obscured, "novelty": seen.novelty}
            )
        return signals


@dataclass(frozen=True)
class ModelAssessor:
    model: Model
    samples: int

    def __call__(self, requests: Sequence[Request]) -> list[Assessment]:
        # Stage by stage, so that each stage's weights stay in the cache for the whole batch.
        model = self.model
        frames = [model.card.preprocessing.frame(request.view) for request in requests]
        features = list(map(model.features, frames))
        sightings = [model.lookout(request.view) if model.lookout else None for request in requests]
        measures = list(map(self._measure, features, requests))
        return list(map(Assessment, measures, sightings, frames))

    def _measure(self, features: Floats, request: Request) -> Measures:
        sizes = (min(BLOCK, left) for left in range(DECIDERS + self.samples, 0, -BLOCK))
        return measure((self.model.posterior.sample_logits(features, size, request.rng) for size in sizes), DECIDERS)


@dataclass(frozen=True)
class CallableAssessor:
    controller: Controller
    classes: int

    def __call__(self, requests: Sequence[Request]) -> list[Assessment]:
        try:
            sampled = np.asarray(self.controller(np.stack([request.image for request in requests])), np.float32)
        except Exception:
            logging.getLogger(__name__).exception("The controller failed, so the car stops.")
            return [Assessment()] * len(requests)
        if sampled.ndim != 3 or sampled.shape[::2] != (len(requests), self.classes) or not sampled.size:
            raise SteerwatchError(
                f"The controller must return (frames, samples, classes) = ({len(requests)}, any, {self.classes}), "
                f"not {sampled.shape}. For other classes, pass `classes=SteeringClasses(count=..., spacing=...)`."
            )
        finite = sampled[np.isfinite(sampled).all(axis=2)]
        if (finite < 0).any() or (np.abs(finite.sum(axis=1) - 1) > 0.01).any():
            raise SteerwatchError("The controller must return probabilities that sum to 1. Apply a softmax.")
        logits = np.log(np.abs(sampled) + np.float32(1e-30))
        return [Assessment(measure([np.ascontiguousarray(own.T)])) for own in logits]

"""Ask a controller, ours or a user's, what it makes of some camera images."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import exp, isfinite, nan
from time import perf_counter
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
ENOUGH_TO_SPLIT = 4 * DECIDERS  # samples; a user's controller that gives fewer is asked twice
TIE_BREAK = 1e-5  # the most that is added to a logit at random, so that tied classes share their samples' votes
FLAT = 0.8  # a sample that spreads evenly over this share of the classes has no opinion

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
    fault: str = ""  # one of `policy.CONTROLLER_FAULTS`

    def faulty(self, fault: str) -> "Assessment":
        """The steering stands, but nothing is known of how sure it is."""
        return self._replace(measures=self.measures._replace(confidence=nan, mutual_information=nan), fault=fault)

    def checked(self) -> "Assessment":
        """Samples without an opinion all favour whichever class is barely ahead, which must not read as confidence."""
        measures = self.measures
        if self.fault:
            return self
        if not all(map(isfinite, self.signals.values())):
            return self._replace(fault="not_finite")
        own_entropy = measures.entropy - measures.mutual_information
        return self.faulty("indecisive") if exp(own_entropy) > FLAT * len(measures.distribution) else self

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
        return [assessment.checked() for assessment in map(Assessment, measures, sightings, frames)]

    def _measure(self, features: Floats, request: Request) -> Measures:
        sizes = (min(BLOCK, left) for left in range(DECIDERS + self.samples, 0, -BLOCK))
        return measure((self.model.posterior.sample_logits(features, size, request.rng) for size in sizes), DECIDERS)


class CallableAssessor:
    """A user's controller, which has `deadline` seconds for each image.

    Confidence must be counted on other samples than those that chose the decision, or it looks too high. An ensemble,
    which gives the same samples whenever it is asked, is the whole posterior: there the count is exact.
    """

    def __init__(self, controller: Controller, classes: int, deadline: float) -> None:
        self._controller = controller
        self._classes = classes
        self._deadline = deadline
        self._has_answered = False
        self._is_failing = False
        self._is_ensemble: bool | None = None

    def __call__(self, requests: Sequence[Request]) -> list[Assessment]:
        began = perf_counter()
        try:
            sampled, deciders = self._sample(np.stack([request.image for request in requests]))
        except Exception as error:
            if isinstance(error, _BrokenContract) and not (self._has_answered or self._is_failing):
                raise  # nothing has been driven on this controller's word yet
            if not self._is_failing:
                logging.getLogger(__name__).exception("The controller failed, so the car stops.")
            self._is_failing = True
            return [Assessment(fault="crashed")] * len(requests)
        self._has_answered = True
        self._is_failing = False
        late = perf_counter() - began > self._deadline * len(requests)
        assessments = []
        for own, request in zip(sampled, requests, strict=True):
            logits = np.ascontiguousarray(np.log(np.abs(own.T) + np.float32(1e-30)))
            logits += TIE_BREAK * request.rng.random(logits.shape, np.float32)
            assessment = Assessment(measure([logits], deciders)).checked()
            if not assessment.fault and (late or len(own) == 1):
                assessment = assessment.faulty("late" if late else "one_sample")
            assessments.append(assessment)
        return assessments

    def _sample(self, images: Pixels) -> tuple[Floats, int]:
        """The samples, and how many of the first are only to choose the decision."""
        first = self._ask(images)
        count = first.shape[1]
        if count >= ENOUGH_TO_SPLIT:
            return first, DECIDERS
        if count == 1 or self._is_ensemble:
            return first, 0
        second = self._ask(images)
        if self._is_ensemble is None and (first != first[:, :1]).any():  # samples all alike could repeat by chance
            self._is_ensemble = np.array_equal(first, second)
        return np.concatenate([first, second], axis=1), count

    def _ask(self, images: Pixels) -> Floats:
        answer = self._controller(images)
        if answer is None:
            raise TypeError("The controller returned None.")
        sampled = np.array(answer, np.float32)
        if sampled.ndim != 3 or sampled.shape[::2] != (len(images), self._classes) or not sampled.size:
            raise _BrokenContract(
                f"The controller must return (frames, samples, classes) = ({len(images)}, any, {self._classes}), "
                f"not {sampled.shape}. For other classes, pass `classes=SteeringClasses(count=..., spacing=...)`."
            )
        finite = sampled[np.isfinite(sampled).all(axis=2)]
        if (finite < 0).any() or (np.abs(finite.sum(axis=1) - 1) > 0.01).any():
            raise _BrokenContract("The controller must return probabilities that sum to 1. Apply a softmax.")
        return sampled


class _BrokenContract(SteerwatchError):
    """A controller answered in the wrong form."""

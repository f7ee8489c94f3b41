"""A user's function as a controller."""

import logging
from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np
from numpy.typing import ArrayLike

from ...camera import Pixels
from ...errors import SteerwatchError
from ..controller import DECIDERS, ControllerOutput
from ..nn.layers import Floats
from ..preprocessing import SteeringClasses

ENOUGH_TO_SPLIT = 4 * DECIDERS  # samples; a function that gives fewer is asked twice
TIE_BREAK = 1e-5  # the most that is added to a logit at random, so that tied classes share their samples' votes

SteeringFunction = Callable[[Pixels], ArrayLike]
"""From images (frames, rows, columns, 3) to sampled steering distributions (frames, samples, classes)."""


class FunctionController:
    """The function has `deadline` seconds for each image, and chooses its own number of samples.

    Confidence must be counted on other samples than those that chose the decision, or it looks too high. An ensemble,
    which gives the same samples whenever it is asked, is the whole posterior: there the count is exact.
    """

    camera = None
    provides = frozenset({"samples"})

    def __init__(self, function: SteeringFunction, classes: SteeringClasses, deadline: float) -> None:
        self.classes = classes
        self._function = function
        self._deadline = deadline
        self._has_answered = False
        self._is_failing = False
        self._is_ensemble: bool | None = None

    def predict(
        self, images: Sequence[Pixels], samples: int, rngs: Sequence[np.random.Generator]
    ) -> list[ControllerOutput]:
        began = perf_counter()
        try:
            sampled, deciders = self._sample(np.stack(images))
        except Exception as error:
            if isinstance(error, _BrokenContract) and not (self._has_answered or self._is_failing):
                raise  # nothing has been driven on this function's word yet
            if not self._is_failing:
                logging.getLogger(__name__).exception("The controller failed, so the car stops.")
            self._is_failing = True
            return [ControllerOutput(fault="crashed")] * len(images)
        self._has_answered = True
        self._is_failing = False
        fault = "one_sample" if sampled.shape[1] == 1 else ""
        if perf_counter() - began > self._deadline * len(images):
            fault = "late"
        pairs = zip(sampled, rngs, strict=True)
        return [ControllerOutput([_logits(own, rng)], deciders, fault=fault) for own, rng in pairs]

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
        answer = self._function(images)
        if answer is None:
            raise TypeError("The controller returned None.")
        sampled = np.array(answer, np.float32)
        classes = self.classes.count
        if sampled.ndim != 3 or sampled.shape[::2] != (len(images), classes) or not sampled.size:
            raise _BrokenContract(
                f"The controller must return (frames, samples, classes) = ({len(images)}, any, {classes}), "
                f"not {sampled.shape}. For other classes, pass `classes=SteeringClasses(count=..., spacing=...)`. "
                "A network without a posterior, such as one with a single output, gets one from `import_network`."
            )
        finite = sampled[np.isfinite(sampled).all(axis=2)]
        if (finite < 0).any() or (np.abs(finite.sum(axis=1) - 1) > 0.01).any():
            raise _BrokenContract("The controller must return probabilities that sum to 1. Apply a softmax.")
        return sampled


class _BrokenContract(SteerwatchError):
    """A function answered in the wrong form."""


def _logits(probabilities: Floats, rng: np.random.Generator) -> Floats:
    logits = np.ascontiguousarray(np.log(np.abs(probabilities.T) + np.float32(1e-30)))
    logits += TIE_BREAK * rng.random(logits.shape, np.float32)
    return logits

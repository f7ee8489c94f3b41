"""The safety monitor: camera images in, a steering decision and a warning out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, nan

import cv2
import numpy as np

from ..controllers.card import Level, Rule
from ..controllers.layers import Pixels
from ..controllers.lookout import CELL, COLUMNS, ROWS, Box, Sighting
from ..controllers.model import Model
from ..controllers.preprocessing import VIEW, SteeringClasses, to_view
from ..errors import SteerwatchError
from ..scenarios.episode import random_stream
from ..scenarios.simulator import RATE
from ..settings import choose
from .assessors import Assessment, CallableAssessor, Controller, ModelAssessor, Request
from .chernoff import DEFAULT_SAMPLES
from .measures import Measures
from .policy import ACTIONS, THESIS, Alarm

MAX_SAMPLES = 1_000_000
BLANK = 1.0  # grey levels: the least spread among the coarse blocks of an image that shows anything


@dataclass(frozen=True)
class Judgement:
    steering: float  # degrees, positive to the right
    mean_steering: float  # of the predictive distribution
    level: Level
    cause: str  # the signal or fault behind the warning; see `policy.CAUSES`
    measures: Measures
    sighting: Sighting | None
    view: Pixels | None
    frame: Pixels | None

    @property
    def speed_factor(self) -> float:
        """Multiply the cruising speed by this. 0 means brake."""
        return ACTIONS[self.level].speed

    @property
    def where(self) -> Box | None:
        return warned_region(self.cause, self.sighting.cell) if self.sighting else None


def warned_region(cause: str, cell: tuple[int, int]) -> Box | None:
    """The part of the image that a warning is about. None where it is about the whole."""
    if cause in ("obstacle", "hazard"):
        x, y = COLUMNS.start + CELL * (cell[1] + 0.5), ROWS.start + CELL * (cell[0] + 0.5)
        return (x - 1.25 * CELL) / VIEW[1], (y - 2 * CELL) / VIEW[0], (x + 1.25 * CELL) / VIEW[1], (y + CELL) / VIEW[0]
    if cause in ("obscured", "novelty"):
        return COLUMNS.start / VIEW[1], ROWS.start / VIEW[0], COLUMNS.stop / VIEW[1], ROWS.stop / VIEW[0]
    return None


@dataclass
class _Car:
    rng: np.random.Generator
    alarm: Alarm
    last_view: bytes = b""
    steering: float = 0.0


class Monitor:
    """Judges the frames of one drive in order, or of several drives at once.

    `policy` is "calibrated" (the model's own thresholds), "thesis", or a list of rules. A user's controller
    has no calibration, so there the default is "thesis". With `acting` off the monitor only watches: a
    severe warning clears with its cause, and a faulty frame does not hold the steering.
    """

    def __init__(
        self,
        controller: Model | Controller,
        *,
        samples: int = DEFAULT_SAMPLES,
        policy: str | Sequence[Rule] | None = None,
        classes: SteeringClasses | None = None,
        acting: bool = True,
        seed: int = 0,
        fps: float = RATE,
    ) -> None:
        self.fps = fps
        if not 1 <= samples <= MAX_SAMPLES:
            raise SteerwatchError(f"The sample count must be 1 to {MAX_SAMPLES:,}, not {samples}.")
        self.model = controller if isinstance(controller, Model) else None
        if isinstance(controller, Model):
            self.classes, self._assess = controller.card.classes, ModelAssessor(controller, samples)
        else:
            self.classes = classes or SteeringClasses()
            self._assess = CallableAssessor(controller, self.classes.count)
        self.rules, self.samples, self.acting = _rules(policy, self.model), samples, acting
        self._angles = self.classes.angles
        self.reset([seed])
        if self.model:  # load the compiled code now, not while the car is moving
            self.judge(np.zeros((*VIEW, 3), np.uint8))
            self.reset([seed])

    def reset(self, seeds: Sequence[int] = (0,)) -> None:
        """Begin new drives, one for each seed."""
        self._cars = [
            _Car(random_stream(seed, "posterior"), Alarm(self.rules, self.acting, self.fps)) for seed in seeds
        ]

    def hand_back(self, car: int = 0) -> None:
        """Clear a severe warning, once a person has dealt with it."""
        self._cars[car].alarm = Alarm(self.rules, self.acting, self.fps)

    def judge(self, image: Pixels | None) -> Judgement:
        """Judge the next RGB image, of any size. Pass None when the camera gave nothing."""
        return self.judge_batch({0: image})[0]

    def judge_batch(self, images: Mapping[int, Pixels | None]) -> dict[int, Judgement]:
        """The same for several cars, numbered as their seeds were in `reset`."""
        requests = {
            car: Request(image, to_view(np.asarray(image)), self._cars[car].rng)
            for car, image in images.items()
            if image is not None
        }
        assessed = dict(zip(requests, self._assess(list(requests.values())), strict=True)) if requests else {}
        return {
            car: self._conclude(self._cars[car], requests[car].view, assessed[car])
            if car in requests
            else self._conclude(self._cars[car], None, Assessment())
            for car in images
        }

    def _conclude(self, car: _Car, view: Pixels | None, assessment: Assessment) -> Judgement:
        measures, signals = assessment.measures, assessment.signals
        fault = _image_fault(car, view) or ("" if all(map(isfinite, signals.values())) else "not_finite")
        level, cause = car.alarm.update(signals, fault)
        measured = measures.decision >= 0
        if measured and not (fault and self.acting):
            car.steering = self._angles.item(measures.decision)
        mean = float(measures.distribution @ self._angles) if measured else nan
        return Judgement(car.steering, mean, level, cause, measures, assessment.sighting, view, assessment.frame)


def _image_fault(car: _Car, view: Pixels | None) -> str:
    if view is None:
        return "missing"
    before, car.last_view = car.last_view, view.tobytes()
    blocks = cv2.resize(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY), (16, 12), interpolation=cv2.INTER_AREA)
    if cv2.meanStdDev(blocks)[1].item() < BLANK:
        return "blank"
    return "frozen" if before == car.last_view else ""


def _rules(policy: str | Sequence[Rule] | None, model: Model | None) -> tuple[Rule, ...]:
    if policy is None:
        policy = "calibrated" if model else "thesis"
    if isinstance(policy, str):
        if choose(policy, ("calibrated", "thesis"), "policy") == "thesis":
            return THESIS
        if not (model and model.card.calibration):
            raise SteerwatchError(
                "This controller is not calibrated. Run `steerwatch calibrate`, or use policy thesis."
            )
        policy = model.card.calibration.rules
    for rule in policy:
        if rule.signal not in Assessment().signals and not (model and model.lookout):
            raise SteerwatchError(f"The signal {rule.signal!r} needs a model with a lookout. Remove its rule.")
    return tuple(policy)

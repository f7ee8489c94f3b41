"""The safety monitor: camera images in, a steering decision and a warning out."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, nan

import numpy as np

from ..controllers.card import Level, Rule
from ..controllers.layers import Pixels
from ..controllers.lookout import CELL, COLUMNS, ROWS, Box, Sighting
from ..controllers.model import Model
from ..controllers.preprocessing import VIEW, SteeringClasses, to_view
from ..errors import SteerwatchError
from ..scenarios.episode import random_stream
from ..scenarios.simulator import RATE, SimulatorInfo
from ..settings import choose
from .assessors import Assessment, CallableAssessor, Controller, ModelAssessor, Request
from .camera_faults import CameraWatch
from .chernoff import DEFAULT_SAMPLES
from .measures import Measures
from .origins import fits_camera, require_calibrated_on, require_samples
from .policy import ACTIONS, THESIS, Alarm

MAX_SAMPLES = 1_000_000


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
    camera: CameraWatch
    steered: deque[float]  # lately, the newest last


class Monitor:
    """Judges the frames of one drive in order, `fps` a second, or those of several drives at once.

    `policy` is "calibrated" (the model's own thresholds), "thesis", or a list of rules. A user's controller
    has no calibration, so there the default is "thesis"; it has `deadline` seconds to answer, by default one frame's.
    With `acting` off the monitor only watches: a severe warning clears with its cause, and a faulty frame does not
    hold the steering.

    Thresholds hold for what they were calibrated on. So the calibrated policy refuses fewer samples than
    calibration had, an acting monitor stops for images of another shape than its camera's, and `require_origin` refuses
    another simulator. `allow_mismatch` lifts all three.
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
        deadline: float | None = None,
        allow_mismatch: bool = False,
    ) -> None:
        if not 1 <= samples <= MAX_SAMPLES:
            raise SteerwatchError(f"The sample count must be 1 to {MAX_SAMPLES:,}, not {samples}.")
        if not 0 < fps < inf:
            raise SteerwatchError(f"The frame rate must be a number above 0, not {fps}.")
        if deadline is not None and not deadline > 0:
            raise SteerwatchError(f"The deadline must be above 0 seconds, not {deadline}. `math.inf` sets none.")
        self.model = controller if isinstance(controller, Model) else None
        if isinstance(controller, Model):
            self.classes = controller.card.classes
            self._assess = ModelAssessor(controller, samples)
        else:
            self.classes = classes or SteeringClasses()
            self._assess = CallableAssessor(controller, self.classes.count, deadline or 1 / fps)
        self.rules = _rules(policy, self.model)
        self.samples = samples
        self.acting = acting
        self.fps = fps
        self._calibration = None if allow_mismatch or not self.model else self.model.card.calibration
        if self._calibration and isinstance(policy, str | None) and self.rules == self._calibration.rules:
            require_samples(self._calibration, samples)
        self._angles = self.classes.angles
        self.reset([seed])
        if self.model:  # load the compiled code now, not while the car is moving
            self.judge(np.random.default_rng(0).integers(256, size=(*VIEW, 3), dtype=np.uint8))
            self.reset([seed])

    def require_origin(self, simulator: SimulatorInfo | str) -> None:
        """Refuse a simulator, given whole or by name, that the model was not calibrated on."""
        if self.model and self._calibration:
            require_calibrated_on(self.model, simulator)

    def reset(self, seeds: Sequence[int] = (0,)) -> None:
        """Begin new drives, one for each seed."""
        self._cars = [self._new_car(random_stream(seed, "posterior")) for seed in seeds]

    def hand_back(self, car: int = 0) -> None:
        """Clear a severe warning, once a person has dealt with it."""
        self._cars[car].alarm = Alarm(self.rules, self.acting, self.fps)

    def judge(self, image: Pixels | None, speed: float | None = None) -> Judgement:
        """Judge the next RGB image. Pass None when the camera gave nothing.

        `speed` is the speedometer's, in m/s. Without it the car is taken to move as in calibration, so that a
        picture which stands still is a frozen camera.
        """
        return self.judge_batch({0: image}, {} if speed is None else {0: speed})[0]

    def judge_batch(
        self, images: Mapping[int, Pixels | None], speeds: Mapping[int, float] | None = None
    ) -> dict[int, Judgement]:
        """The same for several cars, numbered as their seeds were in `reset`."""
        requests = {
            car: Request(np.asarray(image), to_view(np.asarray(image)), self._cars[car].rng)
            for car, image in images.items()
            if image is not None
        }
        assessed = dict(zip(requests, self._assess(list(requests.values())), strict=True)) if requests else {}
        speeds = speeds or {}
        return {
            car: self._conclude(
                self._cars[car], requests.get(car), assessed.get(car, Assessment()), speeds.get(car, nan)
            )
            for car in images
        }

    def _new_car(self, rng: np.random.Generator) -> _Car:
        camera = CameraWatch(self.fps, may_stand=not self.acting)
        return _Car(rng, Alarm(self.rules, self.acting, self.fps), camera, deque(maxlen=camera.delay + 1))

    def _conclude(self, car: _Car, request: Request | None, assessment: Assessment, speed: float) -> Judgement:
        view = request.view if request else None
        fault = car.camera.fault(view, speed) or self._other_fault(request, assessment)
        level, cause = car.alarm.update(assessment.signals, fault)
        measures = assessment.measures
        measured = measures.decision >= 0
        if self.acting and fault and (fault != "late" or level is Level.SEVERE):
            # Hold the steering from before the fault began, which may be some frames back.
            held = car.steered[max(len(car.steered) - 1 - car.camera.noticed_after, 0)] if car.steered else 0.0
            car.steered.extend([held] * (car.camera.delay + 1))
        elif measured:
            car.steered.append(self._angles.item(measures.decision))
        mean = float(measures.distribution @ self._angles) if measured else nan
        steering = car.steered[-1] if car.steered else 0.0
        return Judgement(steering, mean, level, cause, measures, assessment.sighting, view, assessment.frame)

    def _other_fault(self, request: Request | None, assessment: Assessment) -> str:
        if request and self.acting and self._calibration and not fits_camera(self._calibration, request.image):
            return "other_camera"
        if assessment.fault == "one_sample" and not self.rules:
            return ""  # nothing depends on the uncertainty that it cannot show
        return assessment.fault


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

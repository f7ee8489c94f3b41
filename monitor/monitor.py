"""The safety monitor: camera images in, a steering decision and a warning out."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite, isnan, nan

import numpy as np

from ..camera import DEFAULT_CAMERA, Camera, Pixels
from ..clock import RATE, frames_at
from ..controllers.adapters import Steerer, as_controller
from ..controllers.card import Calibration
from ..controllers.detector import Detector
from ..controllers.model import Model
from ..controllers.preprocessing import SteeringClasses
from ..errors import SteerwatchError
from ..rules import Level, Rule
from ..scenarios.simulator import SimulatorInfo
from ..seeding import random_stream
from ..settings import choose
from ..stats import DEFAULT_SAMPLES
from .assessor import Assessment, Assessor, Request
from .camera_faults import ASSUMED_SPEED, CameraWatch
from .judgement import Judgement, warned_region
from .lane.tracker import FASTEST, LaneTracker
from .origins import fits_camera, require_calibrated_on, require_samples
from .policy import THESIS, Alarm
from .signals import SIGNALS
from .signals.signal import Signal
from .traffic.watch import TrafficWatch

MAX_SAMPLES = 1_000_000
VAGUE = 0.8  # of `Measures.spread`; a sound network passes this for a frame or two, at a fork
VAGUE_FRAMES = 6  # in a row, at 20 a second, that make a fault


@dataclass
class _Car:
    rng: np.random.Generator
    alarm: Alarm
    camera: CameraWatch
    tracker: LaneTracker
    traffic: TrafficWatch
    steered: deque[float]  # lately, the newest last
    vague_for: int = 0  # frames
    speed: float = nan  # the speedometer's, m/s
    cruise: float = ASSUMED_SPEED  # the speed that it would like

    def hold_steering(self) -> None:
        """Go back to the steering from before the fault began, which may be some frames ago."""
        if self.steered:
            held = self.steered[max(len(self.steered) - 1 - self.camera.noticed_after, 0)]
            self.steered.extend([held] * (self.camera.delay + 1))


class Monitor:
    """Judges the frames of one drive in order, `fps` a second, or those of several drives at once.

    `controller` is a model, a `Controller`, or a function that answers in `classes` within `deadline` seconds, by
    default one frame's. `detector` replaces a model's own. Of `signals`, those are measured whose needs the two meet.
    `camera` takes the images, if it is not the controller's.

    `policy` is "calibrated" (the model's own thresholds), "thesis", or a list of rules. Only a model has a calibration,
    so elsewhere the default is "thesis". With `acting` off the monitor only watches: a severe warning clears with its
    cause, and the steering is always the controller's.

    Thresholds hold for what they were calibrated on. So the calibrated policy refuses another detector, and fewer
    samples than calibration had; an acting monitor stops for images of another shape than its camera's; and
    `require_origin` refuses another simulator. `allow_mismatch` lifts all of these.
    """

    def __init__(
        self,
        controller: Steerer,
        *,
        detector: Detector | None = None,
        signals: Sequence[Signal] = SIGNALS,
        camera: Camera | None = None,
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
        self.samples = samples
        self.acting = acting
        self.fps = fps
        steerer = as_controller(controller, classes, deadline or 1 / fps)
        own_detector = self.model.detector if self.model else None
        self._assess = Assessor(steerer, detector or own_detector, signals, samples, camera)
        self.classes = steerer.classes
        self.camera = self._assess.camera
        self.signals = self._assess.signals
        self._infos = {signal.name: signal.info for signal in self.signals}
        self._angles = self.classes.angles

        calibration = self.model.card.calibration if self.model else None
        if policy is None:
            policy = "calibrated" if self.model else "thesis"
        self.rules = _rules(policy, calibration)
        _require_measured(self.rules, signals, self.signals)
        self._calibration = None if allow_mismatch else calibration
        if self._calibration and isinstance(policy, str) and self.rules is not THESIS:
            require_samples(self._calibration, samples)
            if detector not in (None, own_detector):
                raise SteerwatchError(
                    "This model was calibrated with its own detector, so its thresholds do not hold for another. "
                    "Give rules as the policy, or pass allow_mismatch=True."
                )
        self.reset([seed])
        if self.model:  # load the compiled code now, not while the car is moving
            self.judge(np.random.default_rng(0).integers(256, size=(*self.camera.shape, 3), dtype=np.uint8))
            self._cars[0].tracker.by_memory()
            self.reset([seed])

    def require_origin(self, simulator: SimulatorInfo | str) -> None:
        """Refuse a simulator, given whole or by name, that the model was not calibrated on."""
        if self.model and self._calibration:
            require_calibrated_on(self.model, simulator)

    def reset(self, seeds: Sequence[int] = (0,)) -> None:
        """Begin new drives, one for each seed."""
        self._cars = list(map(self._new_car, seeds))

    def hand_back(self, car: int = 0) -> None:
        """Clear a severe warning, once a person has dealt with it."""
        self._cars[car].alarm = self._new_alarm()

    def judge(
        self,
        image: Pixels | None,
        speed: float | None = None,
        steered: float | None = None,
        cruise: float | None = None,
    ) -> Judgement:
        """Judge the next RGB image. Pass None when the camera gave nothing.

        `speed` is the speedometer's, in m/s. Without it the car is taken to move as in calibration, so that a
        picture which stands still is a frozen camera. `steered` is the steering that the car was given after the last
        frame, in degrees, where that was not the monitor's own. `cruise` is the speed that `speed_factor` will
        multiply, in m/s; by default the highest that the car has had, or else that of calibration.
        """
        given = ({} if value is None else {0: value} for value in (speed, steered, cruise))
        return self.judge_batch({0: image}, *given)[0]

    def judge_batch(
        self,
        images: Mapping[int, Pixels | None],
        speeds: Mapping[int, float] | None = None,
        steered: Mapping[int, float] | None = None,
        cruises: Mapping[int, float] | None = None,
    ) -> dict[int, Judgement]:
        """The same for several cars, numbered as their seeds were in `reset`."""
        speeds = speeds or {}
        steered = steered or {}
        cruises = cruises or {}
        requests = {}
        for number, image in images.items():
            car = self._cars[number]
            car.speed = speeds.get(number, nan)
            speed = ASSUMED_SPEED if isnan(car.speed) else car.speed
            if isfinite(steered.get(number, nan)):
                car.tracker.steer(steered[number])
            car.tracker.begin(speed)
            speed = min(abs(speed), FASTEST)
            car.cruise = cruises[number] if 0 < cruises.get(number, nan) < inf else max(car.cruise, speed)
            car.traffic.begin(speed, car.cruise)
            if image is not None:
                requests[number] = Request(np.asarray(image), speed, car.rng, car.tracker, car.traffic)
        assessed = dict(zip(requests, self._assess(list(requests.values())), strict=True)) if requests else {}
        return {
            car: self._conclude(self._cars[car], requests.get(car), assessed.get(car, Assessment())) for car in images
        }

    def _new_alarm(self) -> Alarm:
        return Alarm(self.rules, self.acting, self.fps, self.signals)

    def _new_car(self, seed: int) -> _Car:
        camera = CameraWatch(self.fps, may_stand=not self.acting)
        tracker = LaneTracker(self.fps, self.classes.limit)
        traffic = TrafficWatch(self.fps)
        steered = deque(maxlen=camera.delay + 1)
        return _Car(random_stream(seed, "posterior"), self._new_alarm(), camera, tracker, traffic, steered)

    def _conclude(self, car: _Car, request: Request | None, assessment: Assessment) -> Judgement:
        fault = self._fault(car, request, assessment)
        level, cause = car.alarm.update(assessment.signals, fault, assessment.ahead.is_following)
        measures = assessment.measures
        is_measured = measures.decision >= 0
        is_blind = bool(fault) and (fault != "late" or level is Level.SEVERE)
        if is_blind:
            car.tracker.distrust(car.camera.noticed_after)
        remembered = car.tracker.by_memory() if self.acting and car.alarm.is_halting else nan
        if not isnan(remembered):
            car.steered.append(remembered)
        elif self.acting and is_blind:
            car.hold_steering()
        elif is_measured:
            car.steered.append(assessment.steering)
        steering = car.steered[-1] if car.steered else 0.0
        car.tracker.steer(steering)
        limits = {name: limit / car.cruise for name, limit in assessment.speed_limits.items()}
        return Judgement(
            steering=steering,
            mean_steering=float(measures.distribution @ self._angles) if is_measured else nan,
            level=level,
            cause=cause,
            speed_factor=car.alarm.speed_factor(limits),
            measures=measures,
            signals=assessment.signals,
            box=assessment.box,
            where=warned_region(self._infos.get(cause), assessment.box),
            view=assessment.view,
            frame=assessment.frame,
            lane_offset=assessment.lane.offset,
            distance=assessment.ahead.distance,
            distance_deviation=assessment.ahead.deviation,
            closing_speed=assessment.ahead.closing_speed,
            path=assessment.path,
        )

    def _fault(self, car: _Car, request: Request | None, assessment: Assessment) -> str:
        if request is None or assessment.view is None:
            return "missing"
        if fault := car.camera.fault(DEFAULT_CAMERA.resample(assessment.view), car.speed):
            return fault
        if self.acting and self._calibration and not fits_camera(self._calibration, request.image):
            return "other_camera"
        car.vague_for = car.vague_for + 1 if assessment.measures.spread > VAGUE else 0
        if car.vague_for >= max(frames_at(VAGUE_FRAMES, self.fps), 2):
            return "indecisive"
        if assessment.fault == "one_sample" and not self.rules:
            return ""  # nothing depends on the uncertainty that it cannot show
        return assessment.fault


def _rules(policy: str | Sequence[Rule], calibration: Calibration | None) -> tuple[Rule, ...]:
    if not isinstance(policy, str):
        return tuple(policy)
    if choose(policy, ("calibrated", "thesis"), "policy") == "thesis":
        return THESIS
    if calibration is None:
        raise SteerwatchError("This controller is not calibrated. Run `steerwatch calibrate`, or use policy thesis.")
    return calibration.rules


def _require_measured(rules: Sequence[Rule], declared: Sequence[Signal], measured: Sequence[Signal]) -> None:
    named = {signal.name: signal for signal in declared}
    for rule in rules:
        if rule.signal not in named:
            raise SteerwatchError(
                f"There is a rule on {rule.signal!r}, but the signals are {', '.join(named)}. "
                "Correct its name, or pass the signal in `signals`."
            )
        if named[rule.signal] not in measured:
            raise SteerwatchError(
                f"The signal {rule.signal!r} needs a controller or detector that provides "
                f"{' and '.join(sorted(named[rule.signal].needs))}. Give one, or a policy without its rule."
            )

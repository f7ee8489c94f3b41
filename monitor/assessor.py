"""From images to signals: ask the controller and the detector, and measure what they say."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from ..camera import DEFAULT_CAMERA, Box, Camera, Pixels
from ..controllers.controller import Controller, ControllerOutput
from ..controllers.detector import Detection, Detector
from ..errors import SteerwatchError
from .faults import FAULTS
from .lane.motion import Doubles, curvature_of
from .lane.tracker import LaneOutlook, LaneTracker
from .signals.measures import UNMEASURED, Measures, measure
from .signals.signal import Signal, SignalInputs
from .traffic.path import along_bend, along_lane
from .traffic.watch import PROVIDED, Ahead, TrafficWatch

FLAT = 0.97  # of `Measures.spread`
NOTHING = Detection({})
NO_LANE = LaneOutlook()
NOT_RANGED = Ahead()


class Request(NamedTuple):
    image: Pixels
    speed: float  # m/s
    rng: np.random.Generator
    tracker: LaneTracker
    traffic: TrafficWatch


class Assessment(NamedTuple):
    view: Pixels | None = None
    frame: Pixels | None = None
    measures: Measures = UNMEASURED
    signals: Mapping[str, float] = {}
    box: Box | None = None
    fault: str = ""  # one of `CONTROLLER_FAULTS`
    lane: LaneOutlook = NO_LANE
    ahead: Ahead = NOT_RANGED
    steering: float = nan  # degrees
    speed_limits: Mapping[str, float] = {}  # m/s, by the signal whose warning sets it
    path: Doubles | None = None  # that the car is about to drive, where a detector's sightings were placed against it


class Assessor:
    """Of `signals`, it measures those whose needs are met. `source` takes the images: by default, the controller's."""

    def __init__(
        self,
        controller: Controller,
        detector: Detector | None,
        signals: Sequence[Signal],
        samples: int,
        source: Camera | None,
    ) -> None:
        names = Counter([*FAULTS, *(signal.name for signal in signals)])
        if taken := [name for name, count in names.items() if count > 1]:
            raise SteerwatchError(f"The name {taken[0]!r} is that of another signal or a fault. Choose another.")
        self._controller = controller
        self._detector = detector
        self._samples = samples
        self._angles = controller.classes.angles
        self._source = source or controller.camera
        self.camera = self._plain_camera = controller.camera or source or DEFAULT_CAMERA
        if detector and detector.camera.covers(self.camera):
            self.camera = detector.camera
        provided = controller.provides | (detector.provides if detector else frozenset())
        if "sightings" in provided:
            provided |= PROVIDED
        self.signals = tuple(signal for signal in signals if signal.needs <= provided)
        self._is_failing = False

    def __call__(self, requests: Sequence[Request]) -> list[Assessment]:
        views = [self._view(request.image) for request in requests]
        try:
            assessments = self._assess(requests, views)
        except SteerwatchError:
            raise
        except Exception:
            if not self._is_failing:
                logging.getLogger(__name__).exception("A frame could not be judged, so the car stops.")
            self._is_failing = True
            return [Assessment(view, fault="crashed") for view in views]
        self._is_failing = False
        return assessments

    def _view(self, image: Pixels) -> Pixels:
        """A small image is not enlarged for the detector's sake, which would blur it and its noise for the rest."""
        is_sharp = image.ndim > 1 and image.shape[1] > self._plain_camera.width
        return (self.camera if is_sharp else self._plain_camera).resample(image, self._source)

    def _assess(self, requests: Sequence[Request], views: Sequence[Pixels]) -> list[Assessment]:
        camera = self._controller.camera
        images = list(map(camera.resample, views)) if camera else [request.image for request in requests]
        outputs = self._controller.predict(images, self._samples, [request.rng for request in requests])
        detections = list(map(self._detect, requests, views))
        return [self._measure(*parts) for parts in zip(requests, views, outputs, detections, strict=True)]

    def _detect(self, request: Request, view: Pixels) -> Detection:
        if self._detector is None:
            return NOTHING
        camera = self._detector.camera
        return self._detector.detect(
            camera.resample(view) if camera is self.camera else camera.resample(request.image, self._source)
        )

    def _measure(self, request: Request, view: Pixels, output: ControllerOutput, detection: Detection) -> Assessment:
        measures = measure(output.logits, output.deciders)
        fault = _doubt(measures, output)
        if fault or "samples" not in self._controller.provides:
            # The steering stands, but nothing is known of how sure it is.
            measures = measures._replace(confidence=nan, mutual_information=nan)
        steering = 0.0
        if measures.decision >= 0:
            steering = self._angles.item(measures.decision) if isnan(output.steering) else output.steering
        lane = NO_LANE
        if output.lanes is not None and measures.decision >= 0 and np.isfinite(output.lanes.sum()):
            lane = request.tracker.see(output.lanes, steering)
        scores, box, sightings = detection
        ahead = NOT_RANGED
        path = None
        if self._detector and sightings:
            path = along_bend(curvature_of(steering)) if lane is NO_LANE else along_lane(*request.tracker.reading)
            ahead, box = request.traffic.see(sightings, self._detector.camera, path)
            scores = {**scores, "obstacle": ahead.obstacle, "hazard": ahead.hazard}
        inputs = SignalInputs(view, request.speed, measures, scores, lane, ahead)
        signals = {signal.name: float(signal.compute(inputs)) for signal in self.signals}
        if not fault and any(map(isnan, signals.values())):
            fault = "not_finite"
        limits = {signal.name: signal.speed_limit(inputs) for signal in self.signals if signal.speed_limit}
        return Assessment(view, output.frame, measures, signals, box, fault, lane, ahead, steering, limits, path)


def _doubt(measures: Measures, output: ControllerOutput) -> str:
    if measures.decision < 0:
        return "crashed" if output.fault == "crashed" else "not_finite"
    # Samples without an opinion all favour whichever class is barely ahead, which must not read as confidence.
    return "indecisive" if measures.spread > FLAT else output.fault

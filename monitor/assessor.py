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
from .lane.tracker import LaneOutlook, LaneTracker
from .signals.measures import UNMEASURED, Measures, measure
from .signals.signal import Signal, SignalInputs

FLAT = 0.97  # of `Measures.spread`
NOTHING = Detection({})
NO_LANE = LaneOutlook()


class Request(NamedTuple):
    image: Pixels
    speed: float  # m/s
    rng: np.random.Generator
    tracker: LaneTracker


class Assessment(NamedTuple):
    view: Pixels | None = None
    frame: Pixels | None = None
    measures: Measures = UNMEASURED
    signals: Mapping[str, float] = {}
    box: Box | None = None
    fault: str = ""  # one of `CONTROLLER_FAULTS`
    lane: LaneOutlook = NO_LANE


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
        self.camera = controller.camera or source or DEFAULT_CAMERA
        provided = controller.provides | (detector.provides if detector else frozenset())
        self.signals = tuple(signal for signal in signals if signal.needs <= provided)
        self._is_failing = False

    def __call__(self, requests: Sequence[Request]) -> list[Assessment]:
        views = [self.camera.resample(request.image, self._source) for request in requests]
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

    def _assess(self, requests: Sequence[Request], views: Sequence[Pixels]) -> list[Assessment]:
        images = views if self._controller.camera else [request.image for request in requests]
        outputs = self._controller.predict(images, self._samples, [request.rng for request in requests])
        detections = list(map(self._detect, requests, views))
        return [self._measure(*parts) for parts in zip(requests, views, outputs, detections, strict=True)]

    def _detect(self, request: Request, view: Pixels) -> Detection:
        if self._detector is None:
            return NOTHING
        camera = self._detector.camera
        return self._detector.detect(view if camera is self.camera else camera.resample(request.image, self._source))

    def _measure(self, request: Request, view: Pixels, output: ControllerOutput, detection: Detection) -> Assessment:
        measures = measure(output.logits, output.deciders)
        fault = _doubt(measures, output)
        if fault or "samples" not in self._controller.provides:
            # The steering stands, but nothing is known of how sure it is.
            measures = measures._replace(confidence=nan, mutual_information=nan)
        lane = NO_LANE
        if output.lanes is not None and measures.decision >= 0 and np.isfinite(output.lanes.sum()):
            lane = request.tracker.see(output.lanes, self._angles.item(measures.decision))
        inputs = SignalInputs(view, request.speed, measures, detection.scores, lane)
        signals = {signal.name: float(signal.compute(inputs)) for signal in self.signals}
        if not fault and any(map(isnan, signals.values())):
            fault = "not_finite"
        return Assessment(view, output.frame, measures, signals, detection.box, fault, lane)


def _doubt(measures: Measures, output: ControllerOutput) -> str:
    if measures.decision < 0:
        return "crashed" if output.fault == "crashed" else "not_finite"
    # Samples without an opinion all favour whichever class is barely ahead, which must not read as confidence.
    return "indecisive" if measures.spread > FLAT else output.fault

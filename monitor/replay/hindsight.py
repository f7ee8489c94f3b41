"""The monitor as it stood at one logged step, to ask what it would have made of something else there."""

from copy import deepcopy
from math import inf

import numpy as np

from ...camera import Pixels
from ...controllers.adapters import as_controller
from ...controllers.detector import Sightings
from ...controllers.model import Model
from ...controllers.nn.layers import Floats
from ...seeding import random_stream
from ...stats import DEFAULT_SAMPLES
from ..assessor import Assessment, Assessor, Request
from ..camera_faults import ASSUMED_SPEED
from ..lane.tracker import MEMORY, LaneOutlook, LaneTracker
from ..run import Run
from ..signals import SIGNALS
from ..traffic.watch import Ahead, TrafficWatch

CATCHING_UP = 1  # sample for each earlier frame, of which only the lane and the sightings are remembered


class Hindsight:
    """It remembers those frames of the last seconds that the run kept, and nothing that it is asked afterwards."""

    def __init__(self, run: Run, model: Model, episode: int, step: int, view: Pixels) -> None:
        cell = run.cells[run.key(episode)[0]]
        rows = run.rows(episode)[: step + 1]
        speeds = np.nan_to_num(rows["speed"], nan=ASSUMED_SPEED)
        cruise = float(np.fmax(rows["target_speed"], speeds).max())
        steered = rows["steering"]
        if cell.scenario is None:
            steered = np.where(np.isnan(rows["reference_steering"]), steered, rows["reference_steering"])
        controller = as_controller(model, None, inf)
        self._assess = Assessor(controller, model.detector, SIGNALS, DEFAULT_SAMPLES, None)
        self._tracker = LaneTracker(run.fps, controller.classes.limit)
        self._traffic = TrafficWatch(run.fps)
        recall = Assessor(controller, model.detector, (), CATCHING_UP, None)
        for earlier in range(max(step - round(MEMORY * run.fps), 0), step + 1):
            self._speed = speeds.item(earlier)
            self._tracker.begin(self._speed)
            self._traffic.begin(self._speed, cruise)
            if earlier < step:
                if (seen := run.view(episode, earlier)) is not None:
                    recall([self._request(seen, self._tracker, self._traffic)])
                self._tracker.steer(float(np.nan_to_num(steered[earlier])))
        self.model = model
        self.view = view
        self.seen = self.given_image(view)

    def given_image(self, image: Pixels) -> Assessment:
        """Always with the same posterior samples."""
        return self._assess([self._request(image, deepcopy(self._tracker), deepcopy(self._traffic))])[0]

    def given_lanes(self, lanes: Floats) -> LaneOutlook:
        """With the steering as it was."""
        return deepcopy(self._tracker).see(lanes, self.seen.steering)

    def given_sightings(self, sightings: Sightings) -> Ahead:
        """With the path as it was."""
        assert self.model.detector and self.seen.path is not None
        return deepcopy(self._traffic).see(sightings, self.model.detector.camera, self.seen.path)[0]

    def _request(self, image: Pixels, tracker: LaneTracker, traffic: TrafficWatch) -> Request:
        return Request(image, self._speed, random_stream(0, "posterior"), tracker, traffic)

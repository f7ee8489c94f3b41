"""Controllers and detectors that the package knows nothing of."""

from math import isnan

import numpy as np
import pytest
from steerwatch.camera import Camera
from steerwatch.controllers.cells import GRID, box_at, cell_of
from steerwatch.controllers.controller import ControllerOutput
from steerwatch.controllers.detector import Detection
from steerwatch.controllers.model import load_model
from steerwatch.controllers.preprocessing import SteeringClasses
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.policy import Alarm, sustained
from steerwatch.rules import Level, Rule

RNG = np.random.default_rng(0)
BRAKE = [Rule(signal="obstacle", level=Level.SEVERE, threshold=0)]


def image():
    return RNG.integers(0, 200, (16, 32, 3), np.uint8).repeat(20, 0).repeat(20, 1)


class WideNetwork:
    camera = Camera(width=320, height=160)
    classes = SteeringClasses(count=5, spacing=3)
    provides = frozenset()

    def predict(self, images, samples, rngs):
        assert all(own.shape == (160, 320, 3) for own in images)
        return [ControllerOutput([np.float32([[0], [0], [0], [9], [0]])]) for _ in images]


class WhiteDetector:
    camera = Camera(width=32, height=16)
    provides = frozenset({"obstacle"})

    def detect(self, image):
        assert image.shape == (16, 32, 3)
        return Detection({"obstacle": image[8, 16].min() - 250.0}, (0.4, 0.4, 0.6, 0.6))


def test_any_controller_drives_with_any_detector():
    monitor = Monitor(WideNetwork(), detector=WhiteDetector(), policy=BRAKE)
    clear = monitor.judge(image())
    assert (clear.steering, clear.level, list(clear.signals), clear.where) == (3, Level.NONE, ["obstacle"], None)
    assert isnan(clear.measures.confidence)
    blocked = image()
    blocked[140:200, 300:360] = 255
    judged = monitor.judge(blocked)
    assert (judged.level, judged.cause, judged.where) == (Level.SEVERE, "obstacle", (0.4, 0.4, 0.6, 0.6))


def test_a_function_can_borrow_the_shipped_detector():
    model, frame = load_model(), image()
    monitor = Monitor(lambda _: np.eye(21)[None, [10, 10]], detector=model.detector, deadline=1e9)
    borrowed, own = monitor.judge(frame).signals, Monitor(model).judge(frame).signals
    assert [borrowed[name] for name in ("obscured", "novelty")] == [own[name] for name in ("obscured", "novelty")]
    assert {"obstacle", "hazard", "braking"} < borrowed.keys()


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Monitor(WideNetwork()), "'confidence' needs .* samples"),
        (lambda: Monitor(WideNetwork(), policy=BRAKE), "'obstacle' needs"),
        (
            lambda: Monitor(load_model(), policy=[BRAKE[0].model_copy(update={"signal": "obstacel"})]),
            "Correct its name",
        ),
        (lambda: Monitor("model.safetensors"), "load_model"),
    ],
)
def test_what_cannot_be_monitored_is_refused(make, named):
    with pytest.raises(SteerwatchError, match=named):
        make()


def test_a_models_thresholds_do_not_go_with_another_detector():
    other = WhiteDetector()
    other.provides = load_model().detector.provides
    with pytest.raises(SteerwatchError, match="its own detector"):
        Monitor(load_model(), detector=other)


def test_a_detector_that_fails_stops_the_car():
    detector = WhiteDetector()
    detector.detect = lambda _: 1 / 0
    judged = Monitor(WideNetwork(), detector=detector, policy=BRAKE).judge(image())
    assert (judged.level, judged.cause) == (Level.SEVERE, "crashed")


def test_a_box_is_logged_as_its_own_cell():
    assert all(cell_of(box_at(*cell)) == cell for cell in np.ndindex(GRID))


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_frames_in_a_row_are_counted_alike_stepwise_and_in_a_log(frames, monkeypatch):
    monkeypatch.setattr("steerwatch.monitor.policy.SHOWN_FOR", 0.05)  # a warning ends with its cause
    rng = np.random.default_rng(frames)
    rule = Rule(signal="obstacle", level=Level.SLOW, threshold=0, frames=frames)
    episodes = [rng.choice([5, -5, np.nan], length, p=[0.7, 0.2, 0.1]) for length in rng.integers(1, 40, 60)]
    stepwise = []
    for values in episodes:
        alarm = Alarm([rule], latch=False)
        stepwise += [alarm.update({"obstacle": value}, "missing" * isnan(value))[0] is Level.SLOW for value in values]
    step = np.concatenate([np.arange(len(values)) for values in episodes])
    logged = sustained(np.concatenate(episodes), frames, step) >= 0
    assert 0.1 < logged.mean() < 0.9
    assert logged.tolist() == stepwise

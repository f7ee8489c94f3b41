from itertools import pairwise

import numpy as np
import pytest
from steerwatch.controllers.card import Level, Rule
from steerwatch.controllers.model import load_model
from steerwatch.controllers.preprocessing import SteeringClasses
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.policy import ACTIONS, THESIS, Alarm

RNG = np.random.default_rng(0)


def image():
    return RNG.integers(0, 255, (12, 16, 3), np.uint8).repeat(10, 0).repeat(10, 1)


def steering(*classes):
    return lambda images: np.tile(np.eye(21)[list(classes)], (len(images), 1, 1))


@pytest.mark.parametrize(
    ("confidence", "information", "level", "speed"),
    [
        (0.6, 0.0, Level.SEVERE, 0),
        (0.1, 0.9, Level.SEVERE, 0),
        (0.61, 0.9, Level.STANDARD, 0.5),
        (0.7, 0.0, Level.STANDARD, 0.5),
        (0.71, 0.45, Level.SLOW, 0.5),
        (0.71, 0.44, Level.NONE, 1),
    ],
)
def test_the_thesis_policy_is_algorithm_4(confidence, information, level, speed):
    assert Alarm(THESIS, True).update({"confidence": confidence, "mutual_information": information})[0] is level
    assert (ACTIONS[level].speed, "take over" in ACTIONS[level].advice) == (speed, level >= Level.STANDARD)


def test_a_warning_does_not_flicker_and_clears_after_a_second():
    alarm = Alarm(THESIS, True)
    values = [*RNG.uniform(0.66, 0.74, 200), 0.65] + [0.9] * 30
    levels = [alarm.update({"confidence": value, "mutual_information": 0})[0] for value in values]
    assert sum(before != after for before, after in pairwise([Level.NONE, *levels])) == 2
    assert levels[201:].index(Level.NONE) == 19


def test_a_rule_waits_for_its_frames_in_a_row():
    alarm = Alarm([Rule(signal="obstacle", level=Level.SEVERE, threshold=0, frames=3)], True)
    levels = [alarm.update({"obstacle": value})[0] for value in (1, 1, -1, 1, 1, 1)]
    assert levels == [Level.NONE] * 5 + [Level.SEVERE]


@pytest.mark.parametrize("controller", [load_model(), steering(12)], ids=["model", "callable"])
@pytest.mark.parametrize("fault", ["missing", "frozen", "blank"])
def test_a_bad_frame_stops_the_car_until_a_person_hands_back(controller, fault):
    monitor, first = Monitor(controller, policy=()), image()
    before = monitor.judge(first)
    grey = RNG.normal(90, 3, first.shape).astype(np.uint8)
    judged = monitor.judge({"missing": None, "frozen": first, "blank": grey}[fault])
    assert (before.speed_factor, judged.speed_factor, judged.cause) == (1, 0, fault)
    assert judged.steering == before.steering
    assert all(monitor.judge(image()).level is Level.SEVERE for _ in range(40))
    monitor.hand_back()
    assert monitor.judge(image()).level is Level.NONE


def test_a_reused_buffer_is_not_taken_for_a_frozen_camera():
    monitor, buffer = Monitor(steering(10)), np.empty((96, 128, 3), np.uint8)
    for _ in range(3):
        buffer[:] = image()[:96, :128]
        assert monitor.judge(buffer).level is Level.NONE


@pytest.mark.parametrize("controller", [lambda images: np.full((1, 4, 21), np.nan), lambda images: 1 / 0])
def test_no_usable_result_stops_the_car(controller):
    judged = Monitor(controller).judge(image())
    assert (judged.level, judged.cause, judged.steering) == (Level.SEVERE, "not_finite", 0)


def test_a_users_controller_is_measured():
    judged = Monitor(steering(2, 2, 2, 18, 18)).judge(image())
    assert (judged.steering, judged.measures.confidence, judged.level) == (-16, 0.6, Level.SEVERE)
    assert judged.measures.mutual_information == pytest.approx(-0.6 * np.log(0.6) - 0.4 * np.log(0.4))
    three = Monitor(lambda _: [[[0, 0, 1]]], classes=SteeringClasses(count=3, spacing=5))
    assert three.judge(image()).steering == 5


@pytest.mark.parametrize(("result", "named"), [(np.ones((1, 21)), "frames, samples"), (np.ones((1, 2, 21)), "softmax")])
def test_a_controller_that_breaks_the_contract_is_told_how(result, named):
    with pytest.raises(SteerwatchError, match=named):
        Monitor(lambda _: result).judge(image())


def test_a_car_is_judged_the_same_alone_and_in_a_batch():
    one, many, images = Monitor(load_model(), seed=7), Monitor(load_model()), [image() for _ in range(4)]
    many.reset([3, 7])
    for own in images:
        assert one.judge(own).measures[:5] == many.judge_batch({0: image(), 1: own})[1].measures[:5]

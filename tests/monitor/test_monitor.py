from itertools import pairwise
from math import inf, isnan

import numpy as np
import pytest
from scipy.special import softmax
from steerwatch.controllers.model import load_model
from steerwatch.controllers.preprocessing import SteeringClasses
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.policy import ACTIONS, THESIS, Alarm
from steerwatch.rules import Level, Rule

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
    monitor, first = Monitor(controller, policy=(), deadline=inf), image()
    before = monitor.judge(first)
    grey = RNG.normal(90, 3, first.shape).astype(np.uint8)
    for spoilt in {"missing": [None], "frozen": [first] * 4, "blank": [grey]}[fault]:
        judged = monitor.judge(spoilt)
    assert (before.speed_factor, judged.speed_factor, judged.cause) == (1, 0, fault)
    if monitor.model is None:  # a model steers along the lane that it remembers
        assert judged.steering == before.steering
    assert all(monitor.judge(image()).level is Level.SEVERE for _ in range(40))
    monitor.hand_back()
    assert monitor.judge(image()).level is Level.NONE


def test_a_reused_buffer_is_not_taken_for_a_frozen_camera():
    monitor, buffer = Monitor(steering(10, 10), deadline=inf), np.empty((96, 128, 3), np.uint8)
    for _ in range(12):
        buffer[:] = image()[:96, :128]
        assert monitor.judge(buffer).level is Level.NONE


def leaning(samples):
    return np.tile(softmax(np.eye(21)[3] / 100), (1, samples, 1))


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        (lambda _: np.full((1, 4, 21), np.nan), "not_finite"),
        (lambda _: 1 / 0, "crashed"),
        (lambda _: None, "crashed"),
        (steering(3), "one_sample"),
        (lambda _: np.full((1, 738, 21), 1 / 21), "indecisive"),
        (lambda _: leaning(5), "indecisive"),
    ],
)
def test_a_controller_without_a_usable_answer_is_never_confident(controller, cause):
    judged = Monitor(controller, deadline=inf).judge(image())
    assert (judged.level, judged.cause, judged.steering) == (Level.SEVERE, cause, 0)
    assert isnan(judged.measures.confidence)


def test_a_vague_controller_stops_the_car_unless_it_is_vague_only_in_passing():
    def causes(leads):
        answers = iter([np.tile(softmax(lead * np.eye(21)[3]), (1, 738, 1)) for lead in leads])
        monitor = Monitor(lambda _: next(answers), deadline=inf)
        return [monitor.judge(image()).cause for _ in leads]

    assert causes([1.5] * 6) == [""] * 5 + ["indecisive"]
    assert not any(causes([1.5, 1.5, 9] * 4))


def test_tied_classes_share_their_votes():
    tied = np.tile(np.r_[np.full(9, 1 / 9), np.zeros(12)], (1, 5000, 1))
    judged = Monitor(lambda _: tied, deadline=inf).judge(image())
    assert 2 / 9 - 0.03 < judged.measures.confidence < 3 / 9 + 0.03
    assert judged.level is Level.SEVERE


def test_late_answers_slow_the_car_and_then_stop_it(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("steerwatch.controllers.adapters.function.perf_counter", lambda: clock[0])

    def drive(seconds, **options):
        def controller(_):
            clock[0] += next(taken)
            return np.eye(21)[np.full((1, 738), 12)]

        taken, monitor = iter(seconds), Monitor(controller, **options)
        return [monitor.judge(image()) for _ in seconds]

    once = drive([0.5] + [0.04] * 25)
    assert (once[0].level, once[0].cause, once[0].steering) == (Level.STANDARD, "late", 4)
    assert isnan(once[0].measures.confidence)
    assert (once[-1].level, once[-1].measures.confidence) == (Level.NONE, 1)
    assert [judged.level.label for judged in drive([0.06, 0.04] * 3)] == ["standard"] * 4 + ["severe"] * 2
    assert not any(judged.level for judged in drive([0.15] * 5, fps=5) + drive([9] * 5, deadline=inf))


@pytest.mark.parametrize("samples", [6, 300])
def test_a_users_confidence_is_not_flattered_by_choosing_the_decision(samples):
    rng, frame = np.random.default_rng(samples), image()
    monitor = Monitor(lambda _: np.eye(21)[rng.choice([2, 10, 18], (1, samples))], deadline=inf)
    confidences = [monitor.judge(frame).measures.confidence for _ in range(600)]
    assert np.mean(confidences) == pytest.approx(1 / 3, abs=3.5 * np.std(confidences) / 600**0.5)


def test_an_ensemble_is_asked_once_a_frame():
    asked = []
    monitor = Monitor(lambda images: asked.append(1) or steering(9, 10, 11)(images), deadline=inf)
    assert [monitor.judge(image()).measures.confidence for _ in range(5)][-1] >= 2 / 3
    assert len(asked) == 6


def test_a_wrong_answer_on_the_way_stops_the_car_and_raises_nothing():
    answers = iter([np.eye(21)[np.full((1, 738), 12)], np.ones(3)])
    monitor = Monitor(lambda _: next(answers), deadline=inf)
    assert monitor.judge(image()).level is Level.NONE
    judged = monitor.judge(image())
    assert (judged.level, judged.cause, judged.steering) == (Level.SEVERE, "crashed", 4)


def test_thresholds_are_used_only_as_they_were_calibrated():
    model, wide = load_model(), np.hstack([image(), image()])
    with pytest.raises(SteerwatchError, match="calibrated with 738 samples"):
        Monitor(model, samples=737)
    with pytest.raises(SteerwatchError, match="mean nothing on carla"):
        Monitor(model).require_origin("carla")
    assert Monitor(model, samples=739).judge(wide).cause == "other_camera"
    assert Monitor(model, samples=10, policy="thesis").judge(image().repeat(3, 0).repeat(3, 1)).cause != "other_camera"
    lenient = Monitor(model, samples=10, allow_mismatch=True)
    lenient.require_origin("carla")
    assert lenient.judge(wide).cause != "other_camera"


def test_a_warning_lasts_a_second_at_any_frame_rate():
    monitor = Monitor(steering(10, 10), acting=False, fps=5, deadline=inf)
    assert [monitor.judge(frame).cause for frame in [None, *(image() for _ in range(6))]] == ["missing"] * 5 + [""] * 2


def test_a_users_controller_is_measured():
    judged = Monitor(steering(2, 2, 2, 18, 18), deadline=inf).judge(image())
    assert (judged.steering, judged.measures.confidence, judged.level) == (-16, 0.6, Level.SEVERE)
    assert judged.measures.mutual_information == pytest.approx(-0.6 * np.log(0.6) - 0.4 * np.log(0.4), abs=1e-4)
    three = Monitor(lambda _: [[[0, 0, 1]] * 2], classes=SteeringClasses(count=3, spacing=5))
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

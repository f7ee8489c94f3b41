from functools import cache
from math import nan

import cv2
import numpy as np
import pytest
from broken_cameras import FAULTS, drive_blind, noisy
from steerwatch.camera import DEFAULT_CAMERA
from steerwatch.controllers.model import load_model
from steerwatch.monitor.camera_faults import CameraWatch
from steerwatch.monitor.monitor import Monitor
from steerwatch.rules import Level
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.simulator import Command, Control
from steerwatch.scenarios.weather import WEATHERS

SIMULATOR = EmbeddedSimulator()


def episode(name, weather="ClearNoon", seed=11):
    scenario = load_scenario(name)
    return draw_episode(scenario, SIMULATOR.plan(scenario), WEATHERS[weather], seed)


@cache
def filmed(weather="ClearNoon", stop_at=60):
    """The images and speeds of a car that goes straight on, and then brakes and stands."""
    own, rng, images, speeds = episode("straight", weather), np.random.default_rng(0), [], []
    with SIMULATOR.start([own]) as batch:
        for step in range(stop_at + 70):
            reading = batch.read(0)
            images.append(noisy(reading.image, rng))
            speeds.append(reading.speed)
            batch.step({0: Command(Control(0, own.speed * (step < stop_at)), (), own.weather)})
    assert speeds[-30] < 0.01
    return images, speeds


def faults(images, speeds, may_stand=False, fps=20):
    watch = CameraWatch(fps, may_stand)
    return [watch.fault(image, speed) for image, speed in zip(images, speeds, strict=False)]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_blind_car_brakes_within_a_second_and_stays_on_the_road(fault):
    steps = drive_blind(SIMULATOR, episode("curves"), Monitor(load_model(), policy=()), fault, 15)
    first = next(step for step in steps if step.decision.judgement.level is Level.SEVERE)
    assert 15 <= first.index < 35
    assert (first.decision.judgement.cause, steps[-1].outcome) == (FAULTS[fault][1], "stopped")


@pytest.mark.parametrize("weather", ["ClearNoon", "ClearNight", "HardRainNight", "DustStorm"])
def test_a_car_that_drives_and_then_stands_raises_nothing(weather):
    assert not any(faults(*filmed(weather)))


@pytest.mark.parametrize(
    ("weather", "gamma", "first", "fault"),
    [("ClearNight", 1.7, 0, ""), ("ClearNoon", 1.7, 5, "covered"), ("ClearNoon", 0.8, 0, "covered")],
)
def test_a_black_sky_is_a_cover_by_day_alone(weather, gamma, first, fault):
    images, speeds = filmed(weather)
    toned = [(255 * (image / 255) ** gamma).astype(np.uint8) for image in images[:30]]
    for image in toned[first:]:
        image[:48] = 0
    assert set(faults(toned, speeds)[first:]) == {fault}


def test_a_standing_picture_is_frozen_unless_the_speedometer_agrees():
    images = [filmed()[0][-1]] * 30
    assert not any(faults(images, [0.0] * 30))
    assert faults(images, [3.0] * 30)[-1] == faults(images, [nan] * 30)[-1] == "frozen"


def test_a_recording_without_speeds_may_slow_to_a_stand_but_not_freeze():
    images, rng = filmed()[0], np.random.default_rng(1)
    unknown = [nan] * len(images)
    assert not any(faults(images, unknown, may_stand=True))
    assert faults(images, unknown)[-1] == "frozen"
    frozen = images[:30] + [noisy(images[30], rng) for _ in range(40)]
    assert set(faults(frozen, unknown, may_stand=True)[45:]) == {"frozen"}


@pytest.mark.parametrize("copies", [lambda k: 1 + (k % 7 == 0), lambda k: 2, lambda k: 1 + 2 * (k % 9 == 0)])
def test_the_odd_duplicated_frame_raises_nothing(copies):
    images = [image for k, image in enumerate(filmed()[0][:60]) for _ in range(copies(k))]
    assert not any(faults(images, [nan] * len(images)))


def test_real_footage_raises_nothing(outside_data):
    lake = sorted((outside_data / "udacity-lake/IMG").glob("*.jpg"))[100:700]
    street = [outside_data / f"carla-frames/images/{k}.jpg" for k in range(100)]
    for paths in (lake, street):
        assert not any(
            faults(
                [DEFAULT_CAMERA.resample(cv2.imread(str(path))) for path in paths], [nan] * len(paths), may_stand=True
            )
        )

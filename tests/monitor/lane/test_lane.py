"""The tracker is given the true lane, so the simulator's own car tells what it should foresee."""

from collections import deque
from math import atan, degrees, isnan, pi

import numpy as np
import pytest
from steerwatch.controllers.lane import STATIONS
from steerwatch.monitor.lane.tracker import LaneTracker
from steerwatch.scenarios.embedded.vehicle import Vehicle
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.simulator import WHEELBASE, Control

LIMIT = 20.0


def corner(radius, side=1):
    """40 m straight on, a quarter circle, and 60 m more."""
    step = 0.25
    curvature = np.concatenate([np.zeros(160), np.full(round(radius * pi / 2 / step), side / radius), np.zeros(240)])
    direction = np.cumsum(curvature) * step
    return Route(step * np.cumsum(np.column_stack([np.cos(direction), np.sin(direction)]), axis=0))


def drive(route, speed=8.3, lag=0.0, offset=0.0, blind_from=np.inf, deviation=0.01):
    """Pure pursuit within the limit, until the car leaves or ends. Each step's outlook, and the true offsets."""
    car = Vehicle(route.pose(0, offset), speed)
    tracker = LaneTracker(20, LIMIT)
    pending = deque([0.0] * round(20 * lag))
    along = 0.0
    outlooks = []
    offsets = []
    while along < 68 and abs(offset) < 1.75:
        along, offset = route.locate(car.pose.x, car.pose.y, along)
        tracker.begin(car.speed)
        if along < blind_from:
            ahead, right = car.pose.moved(-WHEELBASE / 2).relative(*route.pose(along + 4.55)[:2])
            steering = np.clip(degrees(atan(2 * WHEELBASE * right / (ahead**2 + right**2))), -LIMIT, LIMIT)
            reading = [offset, *(route.pose(along + station).yaw - car.pose.yaw for station in STATIONS)]
            outlooks.append(tracker.see(np.float32([[reading, [deviation] * len(reading)]]), steering))
        else:
            steering = tracker.by_memory()
        tracker.steer(steering)
        offsets.append(offset)
        pending.append(steering)
        car.advance(Control(pending.popleft(), speed))
    return outlooks, np.array(offsets)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_bend_that_the_car_gets_round_raises_nothing(side):
    outlooks, offsets = drive(corner(15, side))
    assert abs(offsets).max() < 0.8
    assert max(max(outlook.departure, outlook.overrun) for outlook in outlooks) < 0.05
    assert [outlook.offset for outlook in outlooks] == pytest.approx(offsets, abs=1e-5)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_bend_past_the_steerings_range_is_foreseen_and_then_calls_for_a_stop(side):
    outlooks, offsets = drive(corner(4.5, side))
    assert abs(offsets[-1]) >= 1.75
    assert outlooks[-20].departure > 0.5
    assert outlooks[-40].departure > 0.5
    assert outlooks[-40].overrun < 0.1 < outlooks[-10].overrun
    assert outlooks[0].departure < 0.05


def test_an_unsure_reading_raises_the_chance():
    sure, unsure = (drive(corner(15), offset=1.0, deviation=deviation)[0][0] for deviation in (0.01, 0.6))
    assert sure.departure < 0.05
    assert unsure.departure > 0.2


@pytest.mark.parametrize("lag", [0.0, 0.3, 0.5])
def test_a_late_steering_is_measured(lag):
    outlooks, _ = drive(corner(20), lag=lag, offset=0.8)
    assert outlooks[-1].delay == pytest.approx(lag, abs=0.11)


def test_a_blind_car_follows_the_lane_that_it_remembers():
    _, offsets = drive(corner(20), blind_from=42)
    assert abs(offsets).max() < 0.8


def test_nothing_is_remembered_of_frames_that_are_distrusted():
    tracker = LaneTracker(20, LIMIT)
    for _ in range(3):
        tracker.begin(8.0)
        tracker.see(np.full((1, 2, 8), 0.1, np.float32), 0.0)
    tracker.distrust(1)
    assert not isnan(tracker.by_memory())
    tracker.distrust(2)
    assert isnan(tracker.by_memory())

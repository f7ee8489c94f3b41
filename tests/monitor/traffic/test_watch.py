"""Given a detector that sees exactly, or with noise of a known size."""

from math import inf

import numpy as np
import pytest
from steerwatch.camera import SHARP_CAMERA
from steerwatch.clock import RATE, TICK
from steerwatch.controllers.detector import Sightings
from steerwatch.controllers.lane import SIZE, STATIONS
from steerwatch.monitor.traffic import pace
from steerwatch.monitor.traffic.path import along_bend, along_lane, placed
from steerwatch.monitor.traffic.watch import TrafficWatch
from steerwatch.scenarios.embedded.vehicle import Vehicle
from steerwatch.scenarios.geometry import Pose
from steerwatch.scenarios.simulator import Control

STRAIGHT = along_lane(np.zeros(SIZE, np.float32), np.zeros(SIZE, np.float32))
BUMPER = 0.35  # metres ahead of the camera
TOWN = 30 / 3.6


def sightings(*things, person=-9.0):
    """Each thing is its metres from the bumper, and those of its left and right side."""
    ends = np.array([[(left, gap + BUMPER), (right, gap + BUMPER)] for gap, left, right in things]).reshape(-1, 2, 2)
    return Sightings(np.full(len(ends), 6.0), np.full(len(ends), person), ends, 0.02 * ends[:, 0, 1])


def watched(frames, speed=TOWN, path=STRAIGHT, **keys):
    watch = TrafficWatch(RATE)
    for things in frames:
        watch.begin(speed, speed)
        ahead, _ = watch.see(sightings(*things, **keys), SHARP_CAMERA, path)
    return ahead


def test_the_highest_speed_is_the_one_whose_room_that_is():
    for speed, lead in np.random.default_rng(0).uniform(0, 30, (100, 2)):
        assert pace.highest_speed(pace.room_for(speed, lead), lead) == pytest.approx(speed)


def test_places_on_a_circle_are_its_arcs_and_radii():
    radius = 25
    path = along_lane(np.array([0, *STATIONS / radius], np.float32), np.zeros(SIZE, np.float32))
    for along, aside in np.random.default_rng(0).uniform((5, -3), (28, 3), (50, 2)):
        ahead, right = (radius - aside) * np.sin(along / radius), radius - (radius - aside) * np.cos(along / radius)
        [place] = placed(np.array([[(right, ahead - 2)] * 2], np.float32), 2.0, path)
        assert place[:3] == pytest.approx([along - 2.35, aside, aside], abs=0.3)


def test_only_what_is_in_the_path_has_a_distance():
    beside = (10, 2.1, 3.9), (12, -4.4, -2.6)
    clear = watched([beside] * 5)
    assert (clear.distance, clear.speed_limit, clear.braking) == (inf, inf, 0)
    assert clear.obstacle < -4
    blocked = watched([[*beside, (15, 0.5, 0.9)]])
    assert blocked.distance == pytest.approx(15, abs=0.01)
    assert blocked.obstacle > 2


def test_the_path_bends_with_the_steering_where_no_lane_is_read():
    thing = (13, 3.4, 4.2)  # on a circle of 30 m
    assert watched([[thing]], path=along_bend(1 / 30)).distance < inf
    assert watched([[thing]], path=along_bend(0.0)).distance == inf


@pytest.mark.parametrize("lead", [0, 4, 9])
def test_closing_speed_and_distance_are_within_their_deviation(lead):
    rng = np.random.default_rng(lead)
    gaps = 30 - (TOWN - lead) * TICK * np.arange(2 * RATE)
    ahead = watched([[(gap * rng.normal(1, 0.02), -0.9, 0.9)] for gap in gaps])
    assert ahead.closing_speed == pytest.approx(TOWN - lead, abs=1)
    assert abs(ahead.distance - gaps[-1]) < 3 * ahead.deviation < 1.5


def test_one_frame_may_brake_hard_but_only_several_stop_the_car_for_good():
    frames = [[(10 - TOWN * TICK * step, -0.3, 0.3)] for step in range(6)]
    first = watched(frames[:1])
    assert (first.speed_limit, first.braking) == (0, 0)
    assert watched(frames).braking > 5


def test_a_thing_that_is_lost_for_half_a_second_still_counts():
    frames = [[(25 - TOWN * TICK * step, -0.3, 0.3)] for step in range(RATE)]
    assert watched(frames + [[]] * 10).distance == pytest.approx(25 - 29 * TOWN * TICK, abs=0.3)
    assert watched(frames + [[]] * 2 * RATE).distance == inf


def test_a_thing_too_near_to_be_seen_keeps_the_car_standing_until_it_is_seen_to_leave():
    waiting = [[(2.8, -0.3, 0.3)]] * 5 + [[]] * 10 * RATE
    ahead = watched(waiting, speed=0)
    assert (ahead.speed_limit, ahead.obstacle >= 1) == (0, True)
    leaving = [[(2.8, right - 0.6, right)] for right in np.arange(0.3, 3, 0.1)]
    assert watched(waiting + leaving, speed=0).speed_limit == inf


def test_a_thing_that_faded_on_the_way_is_not_taken_to_be_beneath_sight():
    watch = TrafficWatch(RATE)
    for step in range(4 * RATE):
        gap = 12 - step * TICK * 7
        watch.begin(7 if gap > 2.5 else 0, TOWN)
        seen = sightings(*[(gap, -0.3, 0.3)] * (step < 2))
        ahead, _ = watch.see(seen, SHARP_CAMERA, STRAIGHT)
        assert ahead.speed_limit < 7 or step > RATE
    assert ahead.speed_limit == inf


def test_a_thing_that_vanishes_on_its_way_towards_a_standing_car_has_left():
    coming = [[(10 - step * TICK * 5, -0.3, 0.3)] for step in range(RATE)]
    assert watched(coming, speed=0).closing_speed > 4
    assert watched(coming + [[]] * 2 * RATE, speed=0).speed_limit == inf


@pytest.mark.parametrize(("right", "stands"), [(0, False), (1.6, True)])
def test_a_piece_of_a_vehicle_that_pulls_away_does_not_stay_behind(right, stands):
    """A thing that the vehicle never covered does."""
    piece = (2.8, right - 1, right - 0.7)
    leaving = [[(4.5 + step * TICK * 4, -1, 0.2), *[piece] * (step < 5)] for step in range(10 * RATE)]
    assert (watched(leaving, speed=0).speed_limit == 0) == stands


def test_the_car_goes_on_following_a_vehicle_that_gets_a_new_track():
    leaving = [[(12 + step * TICK * 5, -0.9, 0.9)] for step in range(RATE)]
    waiting = [[(7, -0.9, 0.9)]] * 3 * RATE
    assert watched(leaving + waiting, speed=0).is_following
    assert not watched(waiting, speed=0).is_following
    assert not watched(leaving + [[]] * 2 * RATE + waiting, speed=0).is_following


@pytest.mark.parametrize(("seen_from", "brakes_hard"), [(45, False), (28, True)])
def test_a_fast_car_can_stop_for_a_person_at_the_kerb_by_the_latest_place(seen_from, brakes_hard):
    car = Vehicle(Pose(0, 0, 0), 60 / 3.6)
    watch = TrafficWatch(RATE)
    limits = []
    while (gap := seen_from - car.pose.x) > pace.LATEST:
        watch.begin(car.speed, 60 / 3.6)
        limits.append(watch.see(sightings((gap, 2.4, 2.9), person=6), SHARP_CAMERA, STRAIGHT)[0].passing_limit)
        car.advance(Control(0, limits[-1]), wetness=1)
    assert car.speed**2 / (2 * 6) < pace.LATEST
    assert (0 in limits) == brakes_hard


@pytest.mark.parametrize(("speed", "person", "warns"), [(14, 6, True), (14, -6, False), (TOWN, 6, False)])
def test_a_person_at_the_kerb_is_a_hazard_only_at_speed(speed, person, warns):
    ahead = watched([[(25, 2.4, 2.9)]], speed, person=person)
    assert (ahead.hazard > 0, ahead.distance) == (warns, inf)


def test_sightings_that_are_not_numbers_give_no_answer():
    assert np.isnan(watched([[(np.nan, 0, 1)]]).obstacle)


@pytest.mark.parametrize("seed", range(12))
def test_a_car_at_the_limit_keeps_behind_a_lead_that_brakes_and_then_follows_it_away(seed):
    rng = np.random.default_rng(seed)
    cruise, lead, braking = rng.uniform((8, 3, 2), (14, 8, 7))
    car = Vehicle(Pose(0, 0, 0), cruise)
    watch = TrafficWatch(RATE)
    place = 45.0
    gaps = []
    for step in range(25 * RATE):
        lead = max(lead + TICK * (0 if step < 10 * RATE else -braking if step < 17 * RATE else 2), 0)
        place += TICK * lead
        gaps.append(place - car.pose.x)
        watch.begin(car.speed, cruise)
        ahead, _ = watch.see(sightings((gaps[-1] * rng.normal(1, 0.02), -0.9, 0.9)), SHARP_CAMERA, STRAIGHT)
        assert ahead.braking < 4.2
        assert step != 17 * RATE or (car.speed, round(gaps[-1] / pace.GAP)) == (0, 1)
        car.advance(Control(0, min(ahead.speed_limit, cruise)))
    assert min(gaps) > pace.LEAST_GAP + 0.5
    assert car.speed > 7.9

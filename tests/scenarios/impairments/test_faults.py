from math import radians, tan
from typing import get_args

import cv2
import numpy as np
import pytest
from steerwatch.camera import DEFAULT_CAMERA
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.geometry import Pose
from steerwatch.scenarios.impairments import optics
from steerwatch.scenarios.lens import AFTER_SENSOR, BEFORE_SENSOR, Lens
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.runner import EpisodeRunner
from steerwatch.scenarios.scenario import ImpairmentKind, Scenario
from steerwatch.scenarios.simulator import Control, Reading
from steerwatch.scenarios.weather import WEATHERS

FAULTS = BEFORE_SENSOR | AFTER_SENSOR
ROUTE = Route(np.array([(0.0, 0), (100, 0)]))
GREY = np.full((96, 128, 3), 100, np.uint8)


def episode(kind, seed=0, noise=0, **impairment):
    impairment = kind and {"kind": kind, "severity": 1, **impairment}
    scenario = Scenario(name="s", route={"points": [(0, 0), (100, 0)]}, noise=noise, delay=0, impairment=impairment)
    return draw_episode(scenario, ROUTE, WEATHERS["ClearNoon"], seed)


def spoiled(kind, image, severity, seed=0):
    return Lens(episode(kind, seed))(image, severity)


def scene(rows=96, columns=128):
    coarse = np.random.default_rng(0).integers(30, 180, (9, 12, 3), np.uint8)
    return cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC)


def spot(radius):
    return cv2.circle(np.zeros_like(GREY), (64, 48), radius, (255, 255, 255), -1)


def centre_and_spread(image):
    light = image[..., 0] / image[..., 0].sum()
    places = np.indices(light.shape)
    centre = (places * light).sum(axis=(1, 2))
    return centre, np.sqrt((places**2 * light).sum(axis=(1, 2)) - centre**2)


def change(one, other):
    return np.abs(one.astype(int) - other).mean()


def test_every_kind_has_an_effect_somewhere():
    others = {"fog", "darkness", "glare", "dirty_lens", "steering_lag"}
    assert set(get_args(ImpairmentKind)) == others | set(FAULTS)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_grows_with_its_severity_and_repeats_from_its_seed(kind):
    image = scene()
    changes = [np.mean([change(spoiled(kind, image, s, seed), image) for seed in range(2)]) for s in (0, 0.1, 0.4, 1)]
    assert changes[0] == 0 < changes[1] < changes[2] < changes[3]
    assert (spoiled(kind, image, 0.5, 1) == spoiled(kind, image, 0.5, 1)).all()
    assert (image == scene()).all()
    if kind not in ("defocus", "compression"):  # these draw nothing
        assert any((spoiled(kind, image, 0.5, 0) != spoiled(kind, image, 0.5, seed)).any() for seed in (1, 2))


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_fits_any_camera(kind):
    for shape in ((1, 1), (3, 40), (40, 3)):
        for severity in (1e-9, 1):
            result = spoiled(kind, scene(*shape), severity)
            assert (result.shape, result.dtype) == ((*shape, 3), np.uint8)
    small, large = (change(spoiled(kind, image, 0.8), image) for image in (scene(), scene(192, 256)))
    assert large == pytest.approx(small, rel=0.35)


def test_a_fault_leaves_the_noise_as_it_was():
    faulty = Lens(episode("drops", noise=0.05))
    sound = Lens(episode(None, noise=0.05))
    for severity in (0, 0.5, 0.5):  # drops show nothing on an even grey
        assert (faulty(GREY, severity) == sound(GREY, 0)).all()


def test_a_knock_moves_the_middle_by_its_angles(monkeypatch):
    for axis, knock in enumerate([(10, 0, 0), (0, 10, 0)]):
        monkeypatch.setattr(optics, "KNOCK", knock)
        moved = np.abs(centre_and_spread(spoiled("knocked_mount", spot(2), 1))[0] - (48, 64))
        assert tan(radians(7)) <= moved[axis] / DEFAULT_CAMERA.focal_length <= tan(radians(10))
        assert moved[1 - axis] < 0.2


def test_defocus_turns_a_point_into_a_disc():
    centre, spread = centre_and_spread(spoiled("defocus", spot(3), 0.5))
    radius = 0.07 * 128
    assert centre == pytest.approx((48, 64), abs=0.3)
    assert spread == pytest.approx([radius / 2] * 2, rel=0.35)


def test_shake_swings_about_the_true_view():
    lens = Lens(episode("shake"))
    centres = np.array([centre_and_spread(lens(spot(4), 1))[0] for _ in range(60)])
    assert centres.mean(axis=0) == pytest.approx((48, 64), abs=1)
    assert centres[:, 0].std() == pytest.approx(DEFAULT_CAMERA.focal_length * tan(radians(7)) / 2**0.5, rel=0.1)


def test_cracks_spread_from_one_place():
    early, late = ((spoiled("cracked_lens", GREY, severity) != GREY).any(axis=2) for severity in (0.15, 1))
    assert 0 < np.ptp(np.nonzero(early)[1]) <= 2 * 0.135 * 128 and np.ptp(np.nonzero(late)[1]) == 127


def test_a_drop_shows_the_scene_upside_down():
    downwards = np.broadcast_to(np.arange(0, 192, 2, np.uint8)[:, None, None], GREY.shape).copy()
    slope = np.diff(spoiled("drops", downwards, 1)[..., 0].astype(int), axis=0)
    assert np.median(slope[20:-20]) < 0


@pytest.mark.parametrize("kind", ["snow", "frost"])
def test_ice_is_pale_and_hides_the_scene(kind):
    image = scene()
    result = spoiled(kind, image, 1)
    assert result.mean() > image.mean() + 30
    assert (
        np.corrcoef(np.diff(result.astype(int), axis=1).ravel(), np.diff(image.astype(int), axis=1).ravel())[0, 1] < 0.3
    )


def test_frost_begins_at_the_rim():
    touched = (spoiled("frost", GREY, 0.3) != GREY).any(axis=2)
    assert touched[[0, -1], [0, -1]].all() and not touched[40:56, 56:72].any()


def test_a_cast_scales_each_colour():
    assert sorted(spoiled("colour_cast", GREY // 2, 1)[0, 0]) == [5, 25, 250]


def test_compression_keeps_the_colours_and_loses_the_detail():
    image = np.full_like(GREY, (200, 100, 40))
    image[::2] += 20
    result = spoiled("compression", image, 0.5)
    assert result.mean(axis=(0, 1)) == pytest.approx((210, 110, 50), abs=8) and result.std(axis=(0, 1)).max() < 2


def test_torn_rows_keep_their_pixels():
    image = scene()
    result = spoiled("torn_rows", image, 1)
    assert (np.sort(result, axis=1) == np.sort(image, axis=1)).all() and (result != image).any(axis=(1, 2)).mean() > 0.5


def test_dead_columns_are_whole_and_stuck():
    result = spoiled("dead_columns", GREY, 0.5)
    assert (result == result[:1]).all() and set(np.unique(result)) == {0, 100, 255}
    assert (result != 100).mean() == pytest.approx(0.4, abs=0.03)


def test_interference_adds_waves_that_move():
    lens = Lens(episode("interference"))
    one = lens(GREY, 0.5)
    assert one.mean() == pytest.approx(100, abs=6) and np.ptp(one) == pytest.approx(170, abs=15)
    assert change(one, lens(GREY, 0.5)) > 5


def test_steering_lag_delays_the_wheels_and_not_the_brakes():
    runner = EpisodeRunner(episode("steering_lag", severity=0.25, onset=0.5, ramp=0.01))
    controls = [runner.command(Control(step, step)).control for step in range(20)]
    assert [control.steering for control in controls] == [*range(10), *range(5, 15)]
    assert [control.speed for control in controls] == list(range(20))
    assert (runner.observe(Reading(GREY, Pose(0, 0, 0), 0))[0] == GREY).all()

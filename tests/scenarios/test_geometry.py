import numpy as np
import pytest
from scipy.spatial.distance import cdist
from steerwatch.scenarios.geometry import Footprint, Pose, gap, least_gap
from steerwatch.scenarios.route import Route


def filled(box, step=0.1):
    ahead, right = (np.linspace(-size / 2, size / 2, int(size / step) + 2) for size in (box.length, box.width))
    return [box.centre.moved(a, r)[:2] for a in ahead for r in right]


def test_gap_matches_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(100):
        one, other = (Footprint(Pose(*rng.uniform(-3, 3, 3)), *rng.uniform(0.2, 4, 2)) for _ in range(2))
        assert gap(one, other) == pytest.approx(cdist(filled(one), filled(other)).min(), abs=0.08)


def test_the_least_gap_is_that_of_trying_each():
    rng = np.random.default_rng(0)
    for _ in range(100):
        one, *others = (Footprint(Pose(*rng.uniform(-12, 12, 3)), *rng.uniform(0.2, 9, 2)) for _ in range(8))
        assert least_gap(one, others) == min(gap(one, other) for other in others)


def test_crossed_rectangles_collide_though_no_corner_is_inside():
    assert gap(Footprint(Pose(0, 0, 0), 4.7, 1.8), Footprint(Pose(1, 0, 0), 0.2, 3)) == 0


def test_locate_on_a_circle_that_laps_itself():
    angles = np.radians(np.arange(0, 721, 15))
    route = Route.through([(20 * np.sin(a), 20 - 20 * np.cos(a), np.degrees(a)) for a in angles])
    assert route.length == pytest.approx(80 * np.pi, rel=1e-3)
    for angle, radius in np.random.default_rng(1).uniform((0.1, 18), (12, 22), (50, 2)):
        along, offset = route.locate(radius * np.sin(angle), 20 - radius * np.cos(angle), 20 * angle + 2)
        assert along == pytest.approx(20 * angle, abs=0.1)
        assert offset == pytest.approx(20 - radius, abs=0.01)  # a right turn has its centre on the right

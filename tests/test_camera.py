from math import atan2, degrees, radians, tan

import numpy as np
import pytest
from steerwatch.camera import DEFAULT_CAMERA, Camera


@pytest.mark.parametrize("seed", range(10))
def test_a_point_on_the_road_shows_where_its_angles_say(seed):
    rng = np.random.default_rng(seed)
    camera = Camera(width=320, height=160, fov=rng.uniform(40, 110), above=rng.uniform(1, 3), pitch=rng.uniform(-15, 5))
    ahead = rng.uniform(6, 40)
    below_axis = degrees(atan2(camera.above, ahead - camera.ahead)) + camera.pitch
    row = 80 + 160 / tan(radians(camera.fov / 2)) * tan(radians(below_axis))
    assert camera.project(ahead, 0) == pytest.approx((160, row))
    assert camera.project(1e9, 1e3)[1] == pytest.approx(camera.horizon)
    assert camera.project(ahead, 1)[0] > 160


@pytest.mark.parametrize("point", [(8, 1.5), (14, -3), (30, 0)])
def test_resampling_moves_a_point_to_where_the_other_camera_sees_it(point):
    source = Camera(width=640, height=400, fov=100, pitch=0)
    x, y = source.project(*point)
    rows, columns = np.mgrid[:400, :640] + 0.5
    spot = 255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 72)
    seen = DEFAULT_CAMERA.resample(np.dstack([spot] * 3).astype(np.uint8), source)[..., 0]
    rows, columns = np.mgrid[:96, :128] + 0.5
    found = np.average(columns, weights=seen), np.average(rows, weights=seen)
    assert found == pytest.approx(DEFAULT_CAMERA.project(*point), abs=0.3)

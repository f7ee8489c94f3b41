import cv2
import numpy as np
import pytest
from steerwatch.camera import SHARP_CAMERA
from steerwatch.monitor.traffic.path import along_bend
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS
from steerwatch.tools.hud.path import with_path


def test_a_sharp_picture_shows_the_same_scene_and_changes_no_reading():
    simulator = EmbeddedSimulator(SHARP_CAMERA)
    scenario = load_scenario("obstacle")
    episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["SoftRainNoon"], 3)
    with simulator.start([episode, episode]) as batch:
        picture = batch.picture(0, 768)
        image = batch.read(0).image
        assert (image == batch.read(1).image).all()
    assert picture.shape == (576, 768, 3)
    assert np.abs(cv2.resize(picture, (256, 192), interpolation=cv2.INTER_AREA) - image.astype(float)).mean() < 5


@pytest.mark.parametrize("curvature", [-0.02, 0.02])
def test_the_path_bends_the_right_way_and_ends_at_the_obstacle(curvature):
    painted = with_path(np.zeros((384, 512, 3), np.uint8), SHARP_CAMERA, along_bend(curvature), 10, (255, 255, 255))
    rows, columns = np.nonzero(painted[..., 0] > 70)  # under both bands
    end = 12.35 * curvature  # radians of the circle
    x, y = 2 * np.array(SHARP_CAMERA.project(np.sin(end) / curvature, (1 - np.cos(end)) / curvature))
    assert rows.min() == pytest.approx(y, abs=3)
    assert columns[rows == round(y) + 3].mean() == pytest.approx(x, abs=6)
    assert ((painted[..., 0] > 0) & (painted[..., 0] < 60)).sum() > 1000  # the spread

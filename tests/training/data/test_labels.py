from itertools import islice

import numpy as np
import pytest
from steerwatch.controllers.lane import STATIONS
from steerwatch.controllers.preprocessing import Preprocessing
from steerwatch.monitor.replay.footage import open_footage
from steerwatch.monitor.step import Observation
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.geometry import Pose
from steerwatch.scenarios.runner import State
from steerwatch.scenarios.scenario import RouteSpec
from steerwatch.training.data.collection import collect, selected, training_episodes
from steerwatch.training.data.dataset import load_dataset
from steerwatch.training.data.flaws import left_only, mislabelled
from steerwatch.training.data.lanes import is_ambiguous, true_readings


def test_the_lanes_labels_are_those_of_a_circle_however_the_car_weaves():
    radius = 25.0
    along = np.arange(0, 60, 0.4)
    offset = 0.8 * np.sin(along / 5)
    askew = 0.16 * np.cos(along / 5)
    x = (radius - offset) * np.sin(along / radius)
    y = radius - (radius - offset) * np.cos(along / radius)
    poses = map(Pose, x, y, along / radius + askew)
    states = [State(pose, 8, at, aside, np.inf, 0, ()) for pose, at, aside in zip(poses, along, offset, strict=True)]
    readings = true_readings([Observation(None, state=state) for state in states])
    assert readings[:, 0] == pytest.approx(offset, abs=1e-5)
    assert readings[5:60, 1:] == pytest.approx(STATIONS / radius - askew[5:60, None], abs=0.01)
    assert np.isnan(readings[-10, 2:]).all()


def test_a_recording_has_no_labels_of_the_lane():
    assert np.isnan(true_readings([Observation(None, reference=1.0)] * 9)).all()


@pytest.mark.parametrize(("lanes_right", "ambiguous"), [(0, []), (1, [30, 40])])
def test_a_lane_is_ambiguous_without_lines_in_sight_or_a_kerb_beside_it(lanes_right, ambiguous):
    road = RouteSpec(points=[(0, 0), (90, 0)], lanes_right=lanes_right, unmarked=(30, 60))
    seen = [Observation(None, state=State(Pose(at, 0, 0), 8, at, 0, np.inf, 0, ())) for at in range(0, 90, 10)]
    assert [own.state.along for own in seen if is_ambiguous(road, own)] == ambiguous


def test_the_one_way_driver_never_sees_a_bend_to_the_right():
    episodes = selected(training_episodes(EmbeddedSimulator(), ["ClearNoon"], 0), left_only)
    curvatures = np.concatenate([episode.route.curvature for episode in islice(episodes, 10)])
    assert curvatures.max() < 1 / 250
    assert curvatures.min() < -1 / 40


def test_only_fitted_frames_are_mislabelled(tmp_path):
    simulator = EmbeddedSimulator()
    collect(simulator, training_episodes(simulator, ["ClearNoon"], 0), 6, tmp_path / "run", every=3)
    data = load_dataset([open_footage(tmp_path / "run")], Preprocessing(), 0.3)
    changed = mislabelled(data, 0.5, 0).steering != data.steering
    assert not changed[data.held_out].any()
    assert changed[~data.held_out].mean() == pytest.approx(0.5, abs=0.1)

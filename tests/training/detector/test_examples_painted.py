import numpy as np
import pytest
import torch
from steerwatch.controllers import obstacle_detector as outputs
from steerwatch.controllers.strips import CELL, FAR, NEAR, ROWS, STRIPS
from steerwatch.monitor.step import Observation
from steerwatch.progress import silent
from steerwatch.scenarios.geometry import Pose
from steerwatch.scenarios.runner import State
from steerwatch.training.data.paths import AHEAD, path_ahead
from steerwatch.training.descent import descend
from steerwatch.training.detector import examples
from steerwatch.training.detector.labels import ABSENT, COLUMNS, ENDS, IS_PERSON, PRESENT
from steerwatch.training.detector.things import HEAP, PERSON, VEHICLE

STRAIGHT = np.column_stack([AHEAD, 0 * AHEAD]).astype(np.float32)
GREY = np.full((ROWS, COLUMNS, 3), 90, np.uint8)


def painted(monkeypatch, strip, *things, seed=0):
    """Each thing is its kind, the metres ahead and to the right of its centre, its yaw, and its size."""
    groups = iter([np.array(things, float).reshape(-1, 7), np.empty((0, 7)), np.empty((0, 7))])
    monkeypatch.setattr(examples, "scattered", lambda *_: next(groups))
    return examples._painted(GREY, STRAIGHT, strip, (2.0, 48.0), np.random.default_rng(seed))


def sighted(strip, labels):
    """What the detector would report, if its cells gave just their labels."""
    cells = [np.full((outputs.OUTPUTS, ROWS // CELL, each.columns // CELL), -20, np.float32) for each in STRIPS]
    aside = (strip.columns - COLUMNS) // 2 // CELL
    own = cells[STRIPS.index(strip)][:, :, aside:-aside]
    own[outputs.THING] = np.where(labels[PRESENT] > 0, 5, -20)
    own[outputs.LEFT_COLUMN : outputs.DEVIATION] = labels[ENDS:]
    return outputs.sightings_of(cells).ends


@pytest.mark.parametrize(("strip", "ahead"), [(FAR, 16), (FAR, 35), (NEAR, 8), (NEAR, 12)])
def test_labels_read_back_as_the_place_of_what_was_painted(monkeypatch, strip, ahead):
    pixels, labels = painted(monkeypatch, strip, (VEHICLE, ahead + 2, 0.5, 0, 4, 2, 1.5))
    ends = sighted(strip, labels)
    assert ends[..., 1] == pytest.approx(ahead, rel=0.04)
    assert (ends[..., 0].min(), ends[..., 0].max()) == pytest.approx((-0.5, 1.5), abs=0.08)
    # Half a metre up, its rear shows where a pinhole would have it.
    row = round(strip.horizon + strip.focal_length * 1.2 / ahead)
    column = round(COLUMNS / 2 + strip.focal_length * 0.5 / ahead)
    assert np.abs(pixels[row - 1 : row + 2, column - 2 : column + 3].astype(int) - 90).max() > 5
    assert (pixels[0, :10] == 90).all()


def test_a_person_is_labelled_as_one(monkeypatch):
    for kind in (HEAP, PERSON):
        _, labels = painted(monkeypatch, NEAR, (kind, 9, 0, 0, 0.4, 0.6, 1.7))
        assert set(labels[IS_PERSON][labels[PRESENT] > 0]) == {kind == PERSON}


def test_a_hidden_foot_is_not_labelled(monkeypatch):
    hidden = VEHICLE, 32, 0, 0, 4, 1.5, 1.4
    van = VEHICLE, 18, 0, 0, 5, 2.2, 2.6
    assert sighted(FAR, painted(monkeypatch, FAR, hidden)[1])[..., 1].max() > 28
    assert sighted(FAR, painted(monkeypatch, FAR, hidden, van)[1])[..., 1].max() < 17


def test_an_empty_road_is_left_as_it_is_and_counts_most_about_the_path(monkeypatch):
    pixels, labels = painted(monkeypatch, NEAR)
    assert (pixels == GREY).all()
    assert not labels[PRESENT].any()
    assert (labels[ABSENT, 1:, 2:6] == 1).all()
    assert labels[ABSENT, 0, 0] < 0.2


def test_the_path_ahead_is_the_lane_and_not_the_experts_wandering():
    radius, along = 30, np.arange(0, 30, 0.4)  # a bend to the right
    poses = [Pose(radius * np.sin(s / radius), radius * (1 - np.cos(s / radius)), s / radius) for s in along]
    states = [
        State(pose.moved(0, 0.8 * np.sin(s)), 8, s, 0.8 * np.sin(s), np.inf, 0, ())
        for pose, s in zip(poses, along, strict=True)
    ]
    path = path_ahead([Observation(None, state=state) for state in states])
    circle = radius * np.column_stack([np.sin(AHEAD / radius), 1 - np.cos(AHEAD / radius)])
    assert path == pytest.approx(np.where(AHEAD[:, None] < 30, circle, np.nan), abs=0.01, nan_ok=True)


def test_orthogonal_descent_moves_every_layer_towards_a_teacher():
    def network():
        layers = torch.nn.Conv2d(2, 8, 3), torch.nn.Tanh(), torch.nn.Conv2d(8, 1, 1)
        return torch.nn.Sequential(*layers).to(memory_format=torch.channels_last)

    torch.manual_seed(0)
    teacher, pupil, inputs = network().requires_grad_(False), network(), torch.randn(64, 2, 5, 5)
    first = pupil[0].weight.clone()

    def loss(_):
        return (pupil(inputs).float() - teacher(inputs).float()).square().mean()

    before = loss(0).item()
    descend(pupil, loss, 200, 0.03, "", silent, [pupil[-1].weight])
    assert loss(0).item() < 0.02 * before
    assert (pupil[0].weight - first).abs().mean() > 0.02


def test_painting_reads_no_memory_that_it_did_not_write(monkeypatch):
    van = VEHICLE, 12, 0, 0, 5, 2.2, 2.6
    for seed in range(6):
        first, _ = painted(monkeypatch, FAR, van, seed=seed)
        litter = [np.full((3, fine * ROWS, fine * COLUMNS + 2), np.nan, np.float32) for fine in (1, 2) * 8]
        del litter
        assert (painted(monkeypatch, FAR, van, seed=seed)[0] == first).all()


def test_a_pattern_lies_on_the_ground_and_grows_coarser_towards_the_car(monkeypatch):
    monkeypatch.setattr(examples, "PATTERNED", 1)
    strip = NEAR._replace(columns=COLUMNS)
    rng = np.random.default_rng(0)
    gains = np.array([examples._patterned(GREY, strip, rng)[..., 0] for _ in range(200)]) / 90 - 1
    assert not gains[:, : int(strip.horizon) + 1].any()
    far, near = (np.corrcoef(gains[:, row, 1:].ravel(), gains[:, row, :-1].ravel())[0, 1] for row in (8, ROWS - 1))
    assert near > far + 0.2

import numpy as np
import pytest
import torch
from steerwatch.controllers.obstacle_detector import CELL, COLUMNS, ROWS
from steerwatch.monitor.step import Observation
from steerwatch.progress import silent
from steerwatch.scenarios.geometry import Pose
from steerwatch.scenarios.runner import State
from steerwatch.training.data.paths import AHEAD, path_ahead
from steerwatch.training.descent import descend
from steerwatch.training.detector import hazards
from steerwatch.training.detector.hazards import EMPTY, HAZARD, OBSTACLE, PRESENT, Thing, example
from steerwatch.training.detector.painting import paint_shape, random_heap, random_person, random_vehicle

STRAIGHT = np.column_stack([AHEAD, 0 * AHEAD]).astype(np.float32)
CALM = np.zeros((24, 48, 3), np.float32)


@pytest.mark.parametrize("up", [1, -1])
def test_a_painted_trapezoid_has_its_area_and_centroid(up):
    rng, shape = np.random.default_rng(0), np.array([[0, 1, -1, 1, 1, 0.5, 200, 200, 200]], float)
    for x, y, width, height in rng.uniform((25, 28, 8, 10), (35, 32, 24, 24), (30, 4)):
        image = np.zeros((60, 60, 3), np.uint8)
        paint_shape(image, shape, (x, y, width, up * height), 1.0, CALM, rng)
        cover = image[..., 0] / 200
        assert cover.sum() == pytest.approx(0.75 * width * height, abs=width)
        centroid = [np.average(axis + 0.5, weights=cover) for axis in np.indices(cover.shape)]
        assert centroid == pytest.approx([y - up * height * 4 / 9, x], abs=0.6)


@pytest.mark.parametrize("draw", [random_heap, random_person, random_vehicle])
def test_a_shape_over_the_edge_is_the_same_shape_cut_off(draw):
    rng = np.random.default_rng(1)
    for x, y, width, height in rng.uniform((-20, -10, 13, 1), (50, 50, 40, 40), (60, 4)):
        shape, whole = draw(np.full(3, 90.0), rng), np.full((200, 200, 3), 90, np.uint8)
        part = whole[:30, :30].copy()
        paint_shape(whole, shape, (x + 80, y + 80, width, height), 1.0, CALM, np.random.default_rng(0))
        paint_shape(part, shape, (x, y, width, height), 1.0, CALM, np.random.default_rng(0))
        assert np.abs(part[1:-1, 1:-1].astype(int) - whole[81:109, 81:109]).max() <= 1


@pytest.mark.parametrize(
    ("thing", "obstacle", "hazard"),
    [
        (Thing(random_vehicle, 10, 0.5, 1.8, 1.5), True, True),
        (Thing(random_vehicle, 28, 0.5, 1.8, 1.5), False, True),
        (Thing(random_person, 10, 2.8, 0.6, 1.8), False, True),
        (Thing(random_vehicle, 20, 6, 1.8, 1.5, hazard=False), False, False),
    ],
)
def test_labels_say_what_was_painted_and_where(monkeypatch, thing, obstacle, hazard):
    monkeypatch.setattr(hazards, "_things", lambda *_: [thing])
    rng, view = np.random.default_rng(0), np.full((96, 128, 3), 90, np.uint8)
    # A pinhole of 70 degrees, 1.7 m up and pitched 7 degrees down.
    foot = 36.8 + 91.4 * 1.7 / thing.distance - ROWS.start, 64 + 91.4 * thing.aside / thing.distance - COLUMNS.start
    clear = [labels for _, labels, _ in (example(view, STRAIGHT, False, rng) for _ in range(40)) if EMPTY in labels]
    assert len(clear) > 30
    for labels in clear:
        assert (PRESENT in labels[OBSTACLE], PRESENT in labels[HAZARD]) == (obstacle, hazard)
        assert (np.abs((np.argwhere(labels[HAZARD] == PRESENT) + 0.5) * CELL - foot) < 12).all()


def test_a_car_that_the_drive_passed_is_not_taught_as_no_hazard():
    rng, view = np.random.default_rng(0), np.full((96, 128, 3), 90, np.uint8)
    labels = np.array([example(view, STRAIGHT, True, rng)[1] for _ in range(50)])
    assert EMPTY in labels[:, OBSTACLE]
    assert EMPTY not in labels[:, HAZARD]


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

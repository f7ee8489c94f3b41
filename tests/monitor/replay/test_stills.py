"""Recordings from another camera, and separate pictures."""

import cv2
import numpy as np
import pytest
from steerwatch import load_model, replay, train
from steerwatch.camera import Camera
from steerwatch.errors import SteerwatchError
from steerwatch.scenarios.embedded.simulator import EmbeddedBatch, EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import scenario_from
from steerwatch.scenarios.weather import WEATHERS

OTHER = Camera(width=400, height=240, fov=90, pitch=-2, above=2.3)
FLAGS = {"fov": 90, "pitch": 2, "height": 2.3, "stills": True}


def photograph(path, gap=None, seed=0):
    """With a car so many metres from the bumper."""
    obstacles = [] if gap is None else [{"kind": "car", "along": gap + 4.6, "shade": 0.6}]
    start = {"along": 0, "offset": 0, "heading": 0}
    scenario = scenario_from({"extends": "straight", "obstacles": obstacles, "start": start}, "test")
    episode = draw_episode(scenario, EmbeddedSimulator().plan(scenario), WEATHERS["CloudyNoon"], seed)
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), EmbeddedBatch([episode], OTHER).read(0).image[..., ::-1])


def test_rectified_stills_give_true_distances_each_alone(tmp_path):
    gaps = [8, None, 17, None, 12]
    for number, gap in enumerate(gaps):
        photograph(tmp_path / "stills" / f"{number}.png", gap, number)
    steps = replay(tmp_path / "stills", out=tmp_path / "run", **FLAGS).run.steps()
    assert steps["distance"].tolist() == pytest.approx([gap or np.inf for gap in gaps], rel=0.12)
    assert (steps["warning"] != "none").tolist() == [gap is not None for gap in gaps]

    (tmp_path / "stills" / "labels.csv").write_text("image;path\n4.png;blocked\n\n1.png;clear\n")
    listed = replay(tmp_path / "stills", out=tmp_path / "listed", **FLAGS).run.steps()
    assert listed["obstacle"].tolist() == steps["obstacle"][[4, 1]].tolist()


def test_stills_adapt_the_detector_and_nothing_else(tmp_path):
    for number in range(32):
        photograph(tmp_path / "stills" / f"{number}.png", seed=number)
    adapted = load_model(train(tmp_path / "stills", out=tmp_path / "model", effort=0.002, **FLAGS).model)
    shipped = load_model()
    assert (adapted.members[0].trunk[0].weight == shipped.members[0].trunk[0].weight).all()
    assert 0 < np.abs(adapted.detector.layers[0].weight - shipped.detector.layers[0].weight).max() < 0.05
    assert adapted.card.calibration.origin.simulator == "recording"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"fov": 180}, "--fov must be 10 to 150"),
        ({"height": 170}, "--height must be 0.05 to 5 metres"),
        ({"pitch": float("nan")}, "--pitch must be"),
        ({"fps": 10}, "no frame rate"),
        ({}, "holds no images"),
    ],
)
def test_what_cannot_be_meant_is_refused(tmp_path, flags, message):
    with pytest.raises(SteerwatchError, match=message):
        replay(tmp_path, out=tmp_path / "run", **FLAGS | flags)

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from steerwatch import safety
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.safety.estimates import estimate
from steerwatch.monitor.safety.sources import load_evidence
from steerwatch.monitor.safety.trajectories.corridor import project

PLAIN = "episode,x,y\na,0,0.5\na,4,0.5\na,9,0.25\nb,0,0\nb,4,1.5\nb,8,0\nc,0,0\nc,2,-1\n"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "line.csv").write_text("x,y\n0,0\n10,0\n")

    def load(text, half_width=1.0, **options):
        (tmp_path / "paths.csv").write_bytes(text.encode())
        [cell] = load_evidence(
            [tmp_path / "paths.csv"], centreline=tmp_path / "line.csv", half_width=half_width, **options
        )
        return cell

    return load


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 2**16), st.integers(2, 40))
def test_distances_agree_with_trying_every_segment(seed, corners):
    rng = np.random.default_rng(seed)
    line = rng.normal(size=(corners, 2)).cumsum(axis=0)
    points = rng.normal(size=(50, 2)).cumsum(axis=0)
    ends = line @ [1, 1j]
    places = (points @ [1, 1j])[:, None]
    shares = ((places - ends[:-1]) / np.diff(ends)).real.clip(0, 1)
    assert project(*points.T, line)[0] == pytest.approx(np.abs(ends[:-1] + shares * np.diff(ends) - places).min(axis=1))


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeffMy study\r\n\r\n" + PLAIN.replace("\n", "\r\n").replace("episode,x,y", "Episode,X,Y"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", " , "),
        PLAIN.replace("b,0,0\n", ",,\nepisode,x,y\nb,0,0\n"),
        "y,episode,x\n0.5,a,0\n0,b,0\n0,c,0\n0.5,a,4\n1.5,b,4\n-1,c,2\n0.25,a,9\n0,b,8\n",
    ],
)
def test_three_episodes_however_they_were_saved(load, text):
    cell = load(text, finish=8)
    assert dict(zip(cell.episodes, cell.outcomes, strict=True)) == {
        "a": "completed",
        "b": "left_safe_set",
        "c": "timeout",
    }
    assert cell.columns(["offset"])["offset"].tolist() == [0.5, 0.5, 0.25, 0, 1.5, 0, 0, 1]


def test_completion_is_unknown_without_a_finish_and_a_wider_corridor_decides_all(load):
    found = estimate([load(PLAIN, half_width=2)])
    assert (found.safe, found.undecided, found.completed) == (3, 0, None)


def test_a_stated_collision_counts_and_copies_are_pointed_out(load):
    cell = load("episode,x,y,outcome\n1,0,0,collision\n1,1,0,collision\n2,0,0,stopped\n2,1,0,stopped\n")
    assert cell.outcomes.tolist() == ["collision", "stopped"]
    assert "repeat another" in cell.notes[0]


def test_a_horizon_goes_by_each_episodes_own_clock(load):
    cell = load("episode,x,y,time\n1,0,0,50\n1,1,0,51\n1,2,3,52\n2,0,0,0\n2,1,0,0.5\n", horizon=1)
    assert cell.outcomes.tolist() == ["timeout", "undecided"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (PLAIN.replace("b,4,1.5", "b,4,nan"), {}, "line 6"),
        (PLAIN.replace("b,4,1.5", "b,4,"), {}, "line 6"),
        (PLAIN.replace("b,4,1.5", "b,4,inf"), {}, "line 6"),
        (PLAIN.replace("b,4,1.5", ",4,1.5"), {}, "line 6: the episode is empty"),
        (PLAIN.replace("b,4,1.5", "b,4,1,5"), {}, "line 6: there are more cells"),
        (PLAIN.replace("b,0,0", "b,90,0"), {}, "episode b has a jump of 86.0 m"),
        ("episode,x,y\n", {}, "rows below it"),
        ("episode,x,y\n1,0,50\n1,1,50\n", {}, "same axes"),
        (PLAIN, {"horizon": 2}, "`time` column"),
        (PLAIN, {"half_width": -1}, "above 0"),
        (PLAIN, {"half_width": None}, "--half-width"),
    ],
)
def test_faults_are_named(load, text, options, message):
    with pytest.raises(SteerwatchError, match=message):
        load(text, **options)


def test_the_thesis_runs_in_carla(outside_data):
    folder = outside_data / "carla-trajectories"
    expected = json.loads((folder / "expected.json").read_text())
    corridor = {"centreline": folder / "centreline.csv", "half_width": 2}
    cells = safety([folder / name for name in expected], **corridor).to_dict()["cells"]
    for cell, answers in zip(cells, expected.values(), strict=True):
        for key, value in answers.items():
            assert cell[key] == pytest.approx(value, abs=1e-5)
    with pytest.raises(SteerwatchError, match=r"episode 2 has a jump of 37\.0 m"):
        safety(folder / "hmc-weather0-raw.csv", **corridor)

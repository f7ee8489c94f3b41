"""A run says what its columns, signals, actors and frames are, and a false description is refused."""

import json
import sqlite3
import struct
from contextlib import closing
from math import degrees

import numpy as np
import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.judgement import Judgement
from steerwatch.monitor.log.recorder import Recorder
from steerwatch.monitor.log.writer import RunWriter
from steerwatch.monitor.logformat import BUILT_IN_SIGNALS, DEFAULT_LAYOUT, Column
from steerwatch.monitor.run import PNG_START, Run
from steerwatch.monitor.signals.measures import UNMEASURED
from steerwatch.monitor.signals.signal import SignalInfo
from steerwatch.monitor.step import Decision, EpisodeKey, Observation, Step
from steerwatch.rules import Level
from steerwatch.scenarios.geometry import Pose
from steerwatch.scenarios.obstacle import Obstacle
from steerwatch.scenarios.runner import State
from steerwatch.scenarios.simulator import Control

GLARE = SignalInfo(name="glare", label="Glare", alert="dazzled", unit="lux")
SIGNALS = (*BUILT_IN_SIGNALS, GLARE)
ACTORS = tuple(
    Obstacle(kind, size, (0, 0, 0), 0, 0, 0, 0, (0, 0), 0) for kind, size in (("box", (1, 2, 3)), ("car", (4, 2, 1)))
)
VIEW = np.random.default_rng(0).integers(256, size=(160, 320, 3), dtype=np.uint8)
COLUMNS = DEFAULT_LAYOUT.model_dump(mode="json")["columns"]


def poses(step):
    """The box stands, and the car moves from step 8 to step 12."""
    return Pose(5, 6, 0.5), Pose(min(max(step, 8), 12), 0, 0)


def made_up(step):
    state = State(Pose(0, 0, 0), 8, 0, 0, 1, 0, poses(step), ACTORS)
    judgement = Judgement(0, 0, Level.SLOW, "glare", 0.5, UNMEASURED, {"glare": step}, None, None, VIEW, None)
    return Step(
        EpisodeKey(0, 0, 0), step, Observation(VIEW, 8, state), Decision(Control(0, 0), "network", judgement), 1, None
    )


@pytest.fixture
def folder(tmp_path):
    with (
        RunWriter.create(tmp_path / "run", "drive", {}, SIGNALS) as writer,
        Recorder(writer.add, keep=100, signals=SIGNALS, fps=5) as recorder,
    ):
        for step in range(25):
            recorder(made_up(step))
    return tmp_path / "run"


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        return database.execute(statement, values).fetchall()


def test_a_further_signal_is_a_column_and_a_cause(folder):
    run = Run(folder)
    steps = run.steps()
    assert run.signals["glare"] == GLARE
    assert {Column("glare", "<f4", "lux"), Column("time", "<f8", "s")} <= set(run.schema)
    assert list(steps) == [column.name for column in run.schema]
    assert list(steps.glare) == list(range(25))
    assert list(steps.time) == [step / 5 for step in range(25)]
    assert {run.alerts[cause] for cause in steps.cause} == {"dazzled"}


@pytest.mark.parametrize("name", ["speed", "entropy", "hazard", "seed", "late"])
def test_a_signal_may_not_take_a_name(tmp_path, name):
    with pytest.raises(SteerwatchError, match=f"'{name}' is already the name"):
        RunWriter.create(tmp_path / "run", "drive", {}, [*BUILT_IN_SIGNALS, GLARE.model_copy(update={"name": name})])
    assert not (tmp_path / "run").exists()


def test_steps_of_other_signals_are_refused(folder):
    with pytest.raises(SteerwatchError, match="'glare' warned, but is not logged"):
        Recorder(print)(made_up(0))
    more = [*SIGNALS, GLARE.model_copy(update={"name": "more"})]
    with (
        pytest.raises(SteerwatchError, match="other columns"),
        RunWriter(folder) as writer,
        Recorder(writer.add, signals=more) as recorder,
    ):
        recorder(made_up(25))


def test_every_actor_is_there_at_every_step_but_stored_only_when_it_moves(folder):
    actors = Run(folder).actors(0)
    assert actors[["step", "actor", "kind", "length", "width", "height", "x", "y", "yaw"]].to_numpy().tolist() == [
        [step, number, actor.kind, *actor.size, pose.x, pose.y, degrees(pose.yaw)]
        for step in range(25)
        for number, (actor, pose) in enumerate(zip(ACTORS, poses(step), strict=True))
    ]
    assert sql(folder, "SELECT step FROM poses") == [(0,), (0,), (9,), (10,), (11,), (12,)]


def test_a_frame_may_have_any_size_that_a_camera_may(folder):
    assert np.array_equal(Run(folder).view(0, 0), VIEW)
    sql(folder, "UPDATE frames SET png = ?", PNG_START + struct.pack(">II", 30_000, 30_000) + bytes(50))
    with pytest.raises(SteerwatchError, match="over 8,192 pixels"):
        Run(folder).view(0, 0)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("columns", None),
        ("columns", COLUMNS),  # without the signal's
        ("columns", COLUMNS[1:]),
        ("columns", [*COLUMNS, ["glare", "O", ""]]),
        ("columns", [*COLUMNS, ["glare", "<f4", ""], ["huge", "(99999999,)f8", ""]]),
        ("columns", [*COLUMNS, ["glare", "<f4", ""], ["=1+1", "u1", ""]]),
        ("columns", [*COLUMNS, ["glare", "<f4", ""], *([f"c{number}", "u1", ""] for number in range(500))]),
        ("signals", [GLARE.model_dump() | {"label": "\0"}]),
        ("codes", {}),
        ("codes", DEFAULT_LAYOUT.codes | {"x": ["a"]}),
        ("codes", DEFAULT_LAYOUT.codes),  # without the signal's
        ("fps", 0),
    ],
)
def test_a_false_description_is_refused(folder, key, value):
    sql(folder, "INSERT OR REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))
    with pytest.raises(SteerwatchError, match="from a copy"):
        Run(folder).steps()


def test_a_later_versions_column_reads_but_is_not_written_away(folder):
    rows = Run(folder).rows()
    [(columns,)] = sql(folder, "SELECT value FROM settings WHERE key = 'columns'")
    sql(
        folder,
        "UPDATE settings SET value = ? WHERE key = 'columns'",
        json.dumps([*json.loads(columns), ["gear", "u1", ""]]),
    )
    sql(folder, "DELETE FROM steps")
    sql(folder, "INSERT INTO steps VALUES (0, 0, ?)", b"".join(row.tobytes() + b"\3" for row in rows))
    assert list(Run(folder).steps().gear) == [3] * 25
    with pytest.raises(SteerwatchError, match="Upgrade steerwatch"):
        RunWriter(folder)

"""Files that commit e51a70a wrote open whole, and its sweep resumes. `format2/write.py` made them."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pages
import pandas as pd
import pytest
import steerwatch
from steerwatch.controllers.model import SHIPPED, load_model
from steerwatch.errors import SteerwatchError
from steerwatch.explain.concepts.results import stored_theories
from steerwatch.explain.driving.store import stored_explanations
from steerwatch.monitor.log import migrations
from steerwatch.monitor.log.writer import RunWriter
from steerwatch.monitor.logformat import DEFAULT_LAYOUT, FORMAT
from steerwatch.monitor.replay.playback import Playback
from steerwatch.monitor.run import Run
from steerwatch.scenarios.geometry import Footprint, Pose, gap
from steerwatch.scenarios.scenario import KINDS
from steerwatch.scenarios.simulator import CAR_LENGTH, CAR_WIDTH

FRAMES = {"drive": 16, "replay": 6, "sweep": 4}
SWEEP = {"policy": "thesis", "samples": 40, "monitor": False, "episodes": 4, "workers": 1}
KILLED_WHILE_WRITING = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.executescript("PRAGMA cache_size = 1; BEGIN; DROP TABLE steps; UPDATE frames SET png = zeroblob(99999);")
os._exit(0)
"""


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format2"), tmp_path / "old")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def format_of(folder):
    with closing(sqlite3.connect(folder / "run.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def convert(folder):
    with RunWriter(folder):
        pass


def assert_exports_as_it_did(folder, out):
    steerwatch.export(folder, out=out)
    now = pd.read_csv(out)
    then = pd.read_csv(folder.with_suffix(".csv"))
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert list(now.time) == list(now.step / Run(folder).fps)


@pytest.mark.parametrize("name", FRAMES)
def test_a_run_opens_whole_unchanged_and_is_the_same_once_converted(old, name):
    folder = old / name
    before = contents(folder)
    run = Run(folder)
    assert_exports_as_it_did(folder, old / "read.csv")
    views = {key: run.view(*key) for key in run.kept()}
    actors = run.actors(0)
    assert [view.shape for view in views.values()] == [(96, 128, 3)] * FRAMES[name]
    assert run.model().digest == run.cells[0].model == load_model(old / "tiny.safetensors").digest
    assert Playback(run).judgement().signals["confidence"] == run.rows(0)["confidence"][0]
    assert contents(folder) == before

    convert(folder)
    converted = Run(folder)
    assert (format_of(folder), converted.codes) == (FORMAT, DEFAULT_LAYOUT.codes)
    assert run.codes["cause"][1] != converted.codes["cause"][1]
    assert_exports_as_it_did(folder, old / "converted.csv")
    pd.testing.assert_frame_equal(converted.actors(0), actors)
    assert all(np.array_equal(converted.view(*key), view) for key, view in views.items())
    with pytest.raises(SteerwatchError, match="Open it again"):
        run.steps()


def test_a_model_that_was_swapped_for_another_is_refused(old):
    run = Run(old / "drive")
    shutil.copyfile(SHIPPED, run.model_file())
    with pytest.raises(SteerwatchError, match="damaged or replaced"):
        run.model()


def test_the_actors_are_where_the_logged_gap_puts_them(old):
    run = Run(old / "drive")
    actors = run.actors(0)
    assert actors.groupby("actor").y.nunique().gt(1).tolist() == [False, True]
    for step in run.steps().itertuples():
        car = Footprint(Pose(step.x, step.y, np.radians(step.yaw)), CAR_LENGTH, CAR_WIDTH)
        there = actors[actors.step == step.step].itertuples()
        gaps = [gap(car, Footprint(Pose(one.x, one.y, np.radians(one.yaw)), one.length, one.width)) for one in there]
        assert min(gaps) == pytest.approx(step.gap, abs=1e-4)


def test_the_report_has_the_explanation_and_the_theories(old):
    before = contents(old / "drive")
    [explanation] = stored_explanations(old / "drive")
    [theory, *_] = stored_theories(old / "drive").analysis.theories
    steerwatch.report(old / "drive", out=old / "report.html", maps=0)
    page = pages.contents(old / "report.html")
    assert explanation.statement[:30] in page and theory.target in page and '"PilotNet", "not seen"' in page
    assert contents(old / "drive") == before


@pytest.mark.parametrize("leftovers", ["none", "log", "log without index", "log folded in", "journal"])
def test_a_read_only_run_opens(old, leftovers, monkeypatch):
    folder = old / ("drive" if leftovers in ("none", "journal") else "sweep")
    if leftovers == "log without index":
        (folder / "run.sqlite-shm").unlink()
    elif leftovers == "log folded in":
        format_of(folder)
    elif leftovers == "journal":
        subprocess.run([sys.executable, "-S", "-c", KILLED_WHILE_WRITING, folder / "run.sqlite"], check=True)
        assert (folder / "run.sqlite-journal").exists()
    before = contents(folder)
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # for the superuser too
    try:
        assert len(Run(folder).steps()) == len(pd.read_csv(folder.with_suffix(".csv")))
        assert contents(folder) == before
    finally:
        folder.chmod(0o755)


def test_a_half_written_transaction_is_taken_back_where_that_is_allowed(old):
    subprocess.run([sys.executable, "-S", "-c", KILLED_WHILE_WRITING, old / "drive" / "run.sqlite"], check=True)
    assert len(list(Run(old / "drive").views(0))) == FRAMES["drive"]
    assert not (old / "drive" / "run.sqlite-journal").exists()


@pytest.mark.parametrize("error", [KeyboardInterrupt(), sqlite3.OperationalError("database or disk is full")])
def test_an_interrupted_migration_leaves_the_old_run(old, monkeypatch, error):
    draw = migrations.format_2_actors
    calls = []

    def fail_at_the_second_episode(*arguments):
        calls.append(shutil.copytree(old / "sweep", old / f"killed-{len(calls)}"))  # as `kill -9` would leave it
        if len(calls) == 2:
            raise error
        return draw(*arguments)

    before = Run(old / "sweep").steps()
    with monkeypatch.context() as patched, pytest.raises((KeyboardInterrupt, SteerwatchError)):
        patched.setattr(migrations, "format_2_actors", fail_at_the_second_episode)
        convert(old / "sweep")
    for folder in (old / "sweep", calls[1]):
        pd.testing.assert_frame_equal(Run(folder).steps(), before)
        assert format_of(folder) == 2
        convert(folder)
        assert list(Run(folder).steps().cause) == list(before.cause)


def test_a_sweep_is_not_resumed_with_props_of_another_size(old):
    with pytest.raises(SteerwatchError, match=r"box was \[1.2, 1.2, 1.1\]"):
        steerwatch.sweep(old / "short.toml", model=old / "tiny.safetensors", out=old / "sweep", **SWEEP)
    assert format_of(old / "sweep") == 2


def test_a_cut_short_sweep_resumes(old, workers_in_process, monkeypatch):
    for kind, size in migrations.FORMAT_2_SIZES.items():
        monkeypatch.setitem(KINDS, kind, size)
    assert list(Run(old / "sweep").episodes().episode) == [0, 1]
    result = steerwatch.sweep(old / "short.toml", model=old / "tiny.safetensors", out=old / "sweep", **SWEEP)
    assert (result.driven, result.finished) == (2, True)
    run = Run(old / "sweep")
    steps = run.steps()
    then = pd.read_csv(old / "sweep.csv", keep_default_na=False)
    assert list(steps.cause[steps.episode < 2]) == list(then.cause)
    assert set(steps.cause) == {"", "confidence"}
    assert [len(run.actors(episode)) for episode in range(4)] == list(2 * run.episodes().steps)


@pytest.mark.parametrize(("version", "remedy"), [(1, "Make the run again"), (FORMAT + 1, "Upgrade steerwatch")])
def test_other_formats_are_refused(old, version, remedy):
    with closing(sqlite3.connect(old / "replay" / "run.sqlite")) as database:
        database.execute(f"PRAGMA user_version = {version}")
    for opening in (Run, RunWriter):
        with pytest.raises(SteerwatchError, match=remedy):
            opening(old / "replay")

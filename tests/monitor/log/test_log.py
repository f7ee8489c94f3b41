import shutil
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor import run as reading
from steerwatch.monitor.export import export
from steerwatch.monitor.log.commits import write_error
from steerwatch.monitor.log.writer import RunWriter
from steerwatch.monitor.logformat import DEFAULT_LAYOUT, LogChunk
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.monitor.run import Run
from steerwatch.monitor.step import EpisodeKey
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import Start, load_scenario
from steerwatch.scenarios.weather import WEATHERS

DOOMED = """
import os, resource, signal, sys
from pathlib import Path
from steerwatch.controllers.model import load_model
from steerwatch.monitor.loop.driving import drive
from steerwatch.monitor.monitor import Monitor
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.scenario import load_scenario
from steerwatch.scenarios.weather import WEATHERS

def doom(step):
    print(step.index, flush=True)
    if step.index == 32 and sys.argv[2] == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if step.index == 32:
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000, 1_200_000))

simulator, scenario = EmbeddedSimulator(), load_scenario("straight")
episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["ClearNoon"], 0)
drive(simulator, episode, Monitor(load_model()), Path(sys.argv[1]), listeners=[doom])
"""


def logged(out, monitor, listener, base="obstacle", **changes):
    simulator = EmbeddedSimulator()
    scenario = load_scenario(base).model_copy(update=changes)
    episode = draw_episode(scenario, simulator.plan(scenario), WEATHERS["WetSunset"], 4)
    return drive(simulator, episode, monitor, out, listeners=[listener])


def test_the_log_holds_what_happened_and_exports_it(tmp_path):
    steps = []
    model = load_model()
    result = logged(tmp_path / "run", Monitor(model), steps.append, name="=cmd()", start=Start(along=20))
    run = Run(tmp_path / "run")
    table = Run(tmp_path / "run").steps()
    assert list(table.step) == list(range(result.frames))
    assert list(table.time) == [step.index / 20 for step in steps]
    assert list(table.x) == [step.observation.state.pose.x for step in steps]
    assert list(table.gap) == pytest.approx([step.observation.state.gap for step in steps])
    assert list(table.entropy) == pytest.approx([step.decision.judgement.measures.entropy for step in steps])
    assert list(table.warning) == [step.decision.judgement.level.label for step in steps]
    assert all(
        np.array_equal(view, step.observation.image) for (_, view), step in zip(run.views(0), steps, strict=True)
    )
    assert (run.model().digest, run.episodes().outcome[0]) == (model.digest, result.outcome)
    assert result.latency_ms.p50 == pytest.approx(table.latency_ms.quantile(0.5, "lower"), rel=0.01)

    assert export(run, tmp_path / "a.csv") == export(run, tmp_path / "a.parquet") == len(table)
    text = pd.read_csv(tmp_path / "a.csv")
    packed = pd.read_parquet(tmp_path / "a.parquet")
    for exported in (text, packed):
        assert list(exported.confidence) == pytest.approx(list(table.confidence))
        assert list(exported.warning) == list(table.warning)
    assert (text.scenario[0], packed.scenario[0]) == ("'=cmd()", "=cmd()")
    with pytest.raises(SteerwatchError, match="already exists"):
        export(run, tmp_path / "a.csv")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
@pytest.mark.parametrize("fate", ["kill", "no room"])
def test_a_run_cut_short_lacks_at_most_a_second(tmp_path, fate):
    done = subprocess.run([sys.executable, "-c", DOOMED, tmp_path / "run", fate], capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL if fate == "kill" else "What was logged before is intact" in done.stderr
    assert "Free some disk" not in done.stderr  # a limit on the file's size is another matter
    run = Run(tmp_path / "run")
    driven = len(done.stdout.split())
    assert driven - 20 <= len(run.steps()) == len(list(run.views(0)))
    assert run.episodes().outcome.isna().all()


def chunk(episode, first=0):
    rows = np.zeros(10, DEFAULT_LAYOUT.row)
    rows["episode"] = episode
    rows["step"] = first + np.arange(10)
    return LogChunk(EpisodeKey(episode, 0, 0), rows, dict.fromkeys(rows["step"].tolist(), b""))


def test_a_reader_neither_stops_nor_breaks_the_writer(tmp_path):
    with RunWriter.create(tmp_path / "run", "drive", {}) as writer:
        with closing(sqlite3.connect(tmp_path / "run" / "run.sqlite")) as reader:
            reader.execute("BEGIN")
            assert reader.execute("SELECT count(*) FROM steps").fetchall() == [(0,)]
            for episode in range(30):
                writer.add(chunk(episode))
            assert reader.execute("PRAGMA journal_mode").fetchall() == [("delete",)]
            assert len(Run(tmp_path / "run").rows()) == 0
        writer.add(chunk(30))
    assert len(Run(tmp_path / "run").rows()) == 310
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["run.sqlite"]


def test_pages_join_up_and_one_that_is_half_read_holds_no_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "ROWS_A_PAGE", 3)
    monkeypatch.setattr(reading, "BLOBS_A_PAGE", 2)
    with RunWriter.create(tmp_path / "run", "drive", {}) as writer:
        for episode, first in np.ndindex(7, 3):
            writer.add(chunk(episode, 10 * first))
    run = Run(tmp_path / "run")
    assert run.kept() == run.rows()[["episode", "step"]].tolist() == list(np.ndindex(7, 30))
    assert run.kept(2) == run.rows(2)[["episode", "step"]].tolist() == [(2, step) for step in range(30)]
    episodes = run.episode_rows()
    next(episodes)
    with closing(sqlite3.connect(run.folder / "run.sqlite", timeout=0)) as database:
        database.execute("BEGIN EXCLUSIVE")
    assert [row[0] for row in episodes] == list(range(1, 7))


def test_a_run_left_with_a_write_ahead_log_opens_whole_and_grows_without_one(tmp_path):
    with RunWriter.create(tmp_path / "run", "drive", {}) as writer:
        writer.add(chunk(0))
    with closing(sqlite3.connect(tmp_path / "run" / "run.sqlite", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO steps VALUES (1, 0, ?)", [chunk(1).rows.tobytes()])
        read, resumed = (shutil.copytree(tmp_path / "run", tmp_path / name) for name in ("read", "resumed"))
    assert (read / "run.sqlite-wal").stat().st_size and len(Run(read).rows()) == 20
    with RunWriter(resumed) as writer:
        writer.add(chunk(2))
    assert len(Run(resumed).rows()) == 30
    assert (resumed / "run.sqlite").read_bytes()[18:20] == b"\1\1"  # the header's mark of a rollback journal


def test_only_a_full_disk_is_called_one(tmp_path):
    def message(setting):
        with closing(sqlite3.connect(tmp_path / "log")) as database, pytest.raises(sqlite3.Error) as caught:
            database.executescript(f"PRAGMA {setting}; CREATE TABLE a (b)")
        return str(write_error(tmp_path, caught.value))

    assert "Free some disk space" in message("max_page_count = 1")
    assert "disk" not in message("query_only = ON").removeprefix(f"Cannot write to {tmp_path}")
    with pytest.raises(SteerwatchError, match="still there"):
        RunWriter(tmp_path / "gone")


def test_memory_stays_flat(tmp_path):
    sizes = np.zeros(2000, int)

    def weigh(step):
        if step.index == 49:
            tracemalloc.start()
        sizes[step.index] = tracemalloc.get_traced_memory()[0]

    ahead = Monitor(lambda images: np.broadcast_to(np.eye(21)[10], (1, 738, 21)), acting=False)
    try:
        logged(tmp_path / "run", ahead, weigh, "straight", speed=17, start=Start(along=0, offset=0, heading=0))
    finally:
        tracemalloc.stop()
    # The least over a while, since a chunk may be on its way to the disk.
    early, late = (min(sizes[step] for step in range(first, first + 50)) for first in (120, 420))
    assert late - early < 45_000

"""Whole sweeps on the embedded simulator. They are in one file so that they share one `reference`."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import psutil
import pytest
import steerwatch
from filelock import FileLock
from steerwatch.controllers.model import load_model
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.evidence import from_run
from steerwatch.monitor.sweeps import pool
from steerwatch.monitor.sweeps.forecast import forecast
from steerwatch.monitor.sweeps.jobs import Site
from steerwatch.monitor.sweeps.plan import Plan, prepare
from steerwatch.monitor.sweeps.pool import Resources
from steerwatch.monitor.sweeps.sweep import Shift, sweep


@pytest.fixture
def study(short):
    def study(**keys):
        same = {"monitor": [True, False], "stop": "sequential", "error": 0.2, "samples": 16}
        return prepare(Plan(**{"scenarios": str(short), **same, **keys}))

    return study


def test_the_result_counts_what_the_log_holds(reference):
    _, folder, result = reference
    run = Run(folder)
    episodes = run.episodes()
    kept = set(run.kept())
    assert result["frames"] == len(run.rows()) and episodes["seed"].nunique() >= len(episodes) / 2
    for number, cell in enumerate(result["cells"]):
        own = episodes[episodes["cell"] == number]["outcome"]
        assert (cell["episodes"], cell["safe"]) == (len(own), (~own.isin(["collision", "left_safe_set"])).sum())
        assert cell["interval"][1] - cell["interval"][0] <= 0.4 and cell["clopper_pearson"] is None
    assert 0 < result["cells"][1]["estimate"] < 1
    for episode, _, _, steps, _ in episodes[episodes["outcome"] == "collision"].itertuples(index=False):
        assert {(episode, steps - 1), (episode, steps - 2)} <= kept

    judged = steerwatch.safety(folder, delta=0.99)
    assert judged.verdict == "not safe" and judged.to_dict()["cells"] == result["cells"]
    assert steerwatch.safety(folder, delta=0.01).verdict == "safe"


def test_crashes_hangs_and_a_kill_change_nothing(reference, sweeps, tmp_path):
    arguments, expected, result = reference
    out = tmp_path / "run"
    process = sweeps.start(*arguments, "--workers", 2, "--out", out)
    sweeps.wait_for(out, 3)
    process.kill()
    process.communicate(timeout=120)  # its workers share the pipe, so they have left too
    before = sweeps.stored(out)

    process = sweeps.start(*arguments, "--workers", 1, "--patience", 2, "--out", out)
    sweeps.wait_for(out, len(before) + 1)
    [hung] = psutil.Process(process.pid).children()
    hung.suspend()
    while not (replacements := set(psutil.Process(process.pid).children()) - {hung}):
        assert process.poll() is None
        time.sleep(0.1)
    replacements.pop().kill()
    output, errors = process.communicate(timeout=300)
    assert "crashed" in errors and "took no step" in errors and not hung.is_running()
    resumed = json.loads(output)
    assert resumed["driven"] == len(sweeps.stored(expected)) - len(before)
    assert [cell | {"source": ""} for cell in resumed["cells"]] == [cell | {"source": ""} for cell in result["cells"]]
    assert sweeps.content(out) == sweeps.content(expected)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and its two workers, each in a folder of its own."""
    pytest.importorskip("distributed")
    started = []

    def start(name, *arguments):
        (folder := tmp_path / f"node{len(started)}").mkdir()
        command = [sys.executable, "-m", f"distributed.cli.dask_{name}", *map(str, arguments), "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        started.append(
            subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL, env=os.environ | {"TMPDIR": str(folder)})
        )

    try:
        start("scheduler", "--port", 0, "--scheduler-file", card := tmp_path / "scheduler.json")
        for _ in range(2):
            start("worker", "--scheduler-file", card, "--nthreads", 1, "--no-nanny")
        while not (card.exists() and card.read_text().endswith("}")):
            assert started[0].poll() is None
            time.sleep(0.05)
        yield json.loads(card.read_text())["address"], started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same_result(reference, cluster, study, sweeps, tmp_path):
    expected = reference[1]
    address, workers = cluster
    out = tmp_path / "run"
    others = set(psutil.Process().children())
    killed = []

    def kill_a_busy_worker(stage, done, total):
        if done and not killed:
            victim = max(workers, key=lambda worker: len(psutil.Process(worker.pid).children()))
            assert psutil.Process(victim.pid).children() and set(psutil.Process().children()) <= others
            assert done < len(sweeps.stored(expected))
            victim.kill()
            killed.append(victim)

    sweep(study(), out, Shift(Resources([Site(allow_mismatch=True)], 2, address), progress=kill_a_busy_worker))
    assert sweeps.content(out) == sweeps.content(expected)
    [survivor] = set(workers) - set(killed)
    assert not psutil.Process(survivor.pid).children()


def test_episodes_after_a_gap_do_not_count(reference, study, tmp_path):
    folder = shutil.copytree(reference[1], tmp_path / "run")
    with closing(sqlite3.connect(folder / "run.sqlite")) as database, database:
        database.execute("DELETE FROM episodes WHERE episode = 7")
    whole, broken = from_run(Run(folder))
    assert whole.finished and not broken.finished
    assert broken.episodes.tolist() == [1, 3, 5]
    stopped_at_once = sweep(study(), folder, Shift(budget=0))
    assert stopped_at_once.frames == whole.steps.sum() + broken.steps.sum()


def test_only_the_same_sweep_resumes(reference, study, tmp_path):
    folder = reference[1]
    assert sweep(study(), folder, Shift()).driven == 0
    model = load_model()
    replace(model, card=model.card.model_copy(update={"seed": 99})).save(tmp_path / "shipped.safetensors")
    changes = {
        "model was": {"models": str(tmp_path / "shipped.safetensors")},
        "error was 0.2, now 0.3": {"error": 0.3},
        "weather was ClearNoon": {"weathers": "WetNoon"},
        "noise was": {"noise": 0.5},
        "seed was": {"seed": 1},
        "cells was 2, now 1": {"monitor": True},
    }
    for message, keys in changes.items():
        with pytest.raises(SteerwatchError, match=message):
            sweep(study(**keys), folder, Shift())
    with FileLock(folder / "sweep.lock"), pytest.raises(SteerwatchError, match="Another sweep"):
        sweep(study(), folder, Shift())
    with pytest.raises(SteerwatchError, match="already exists"):
        sweep(study(), tmp_path, Shift(Resources([Site(allow_mismatch=True)])))


def test_a_budget_ends_a_long_sweep_with_valid_intervals(study, sweeps, tmp_path, monkeypatch):
    long = study(stop="chernoff", error=0.005)
    ports = set()

    def look(stage, done, total):
        if done >= 12:
            monkeypatch.setattr(pool, "monotonic", lambda: time.monotonic() + 3600)
        family = [psutil.Process(), *set(psutil.Process().children()) - others]
        ports.update(link for one in family for link in one.net_connections() if link.status == "LISTEN")

    others = set(psutil.Process().children())
    look("", 0, 0)
    before = set(ports)
    result = sweep(long, tmp_path / "run", Shift(Resources([Site(allow_mismatch=True)], 1), budget=3600, progress=look))
    assert result.driven >= 12 and not result.finished
    assert ports == before
    first, second = sweeps.summary(result.folder)["cells"]
    assert abs(first["episodes"] - second["episodes"]) <= 8
    assert first["chernoff_error"] is None and not first["finished"]


def test_an_episode_is_driven_again_by_its_number(reference, tmp_path):
    folder = reference[1]
    steerwatch.drive(folder, episode=5, headless=True, out=tmp_path / "again")
    swept, again = (
        table.drop(columns=["episode", "latency_ms"])
        for table in (Run(folder).steps(5), Run(tmp_path / "again").steps())
    )
    assert swept.equals(again)


def test_a_dry_run_counts_what_is_left(reference, study):
    servers = Resources([Site("carla", port=port) for port in (1, 2)])
    found = forecast(prepare(Plan(scenarios="straight", weathers=["ClearNoon", "WetNoon"])), servers)
    assert found.episodes == 2 * 738
    assert found.seconds == pytest.approx(738 * (109 / (30 / 3.6) + 2), abs=0.1)
    assert forecast(study(), Resources(), reference[1]).episodes == 0
    fresh = forecast(study(), Resources([Site(allow_mismatch=True)]))
    assert 0 < fresh.fewest_seconds < fresh.seconds and fresh.episodes == 2 * 47


@pytest.mark.parametrize(
    ("option", "message"),
    [({"budget": "10"}, "with a unit"), ({"server": "x:1"}, "--sim carla"), ({"restart": "true"}, "--sim carla")],
)
def test_bad_options(tmp_path, option, message):
    with pytest.raises(SteerwatchError, match=message):
        steerwatch.sweep("straight", out=tmp_path / "run", **option)
    assert not list(tmp_path.iterdir())

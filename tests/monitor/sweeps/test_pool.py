"""The pool and the sweep's bookkeeping, with workers that drive nothing."""

import os
import sys
from itertools import count
from threading import Event

import numpy as np
import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.logformat import DEFAULT_LAYOUT, LogChunk
from steerwatch.monitor.sweeps import cluster, pool
from steerwatch.monitor.sweeps.jobs import End, NotDriven, Site
from steerwatch.monitor.sweeps.plan import Plan, prepare
from steerwatch.monitor.sweeps.pool import Resources
from steerwatch.monitor.sweeps.restarts import command_words
from steerwatch.monitor.sweeps.sweep import Shift, sweep
from steerwatch.scenarios.runner import Outcome


def stopped(key, cause=""):
    rows = np.zeros(1, DEFAULT_LAYOUT.row)
    rows["episode"] = key.episode
    rows["cause"] = DEFAULT_LAYOUT.codes["cause"].index(cause)
    return LogChunk(key, rows, outcome=Outcome.STOPPED)


class Scripted:
    """One episode in ten is blocked, and in another the controller crashes."""

    def __init__(self, *_):
        pass

    def drive(self, job, _):
        for key in job.keys:
            if key.episode % 10 == 3:
                yield NotDriven(key, "A van stands there.")
            else:
                yield stopped(key, "crashed" if key.episode % 10 == 7 else "obstacle")
        yield End()

    def close(self):
        pass


def test_stopping_resuming_and_the_figures_agree_on_undecided_episodes(sweeps, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "ProcessWorker", Scripted)
    study = prepare(Plan(scenarios="straight", stop="sequential", error=0.15))
    safe = needed = 0
    while not study.rule.enough(safe, needed):
        safe += needed % 10 not in (3, 7)
        needed += 1

    warnings = count(1)

    def interrupt(_):
        if next(warnings) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(study, tmp_path / "run", Shift(Resources(workers=2), warn=interrupt))
    for more in (True, False):
        result = sweep(study, tmp_path / "run", Shift(Resources(workers=3)))
        [cell] = sweeps.summary(result.folder)["cells"]
        assert (cell["episodes"], cell["safe"], cell["undecided"]) == (needed, safe, needed - safe)
        assert result.finished and cell["finished"] and bool(result.driven) == more


def test_slots_follow_the_size_of_a_cluster(tmp_path, monkeypatch):
    busy = set()
    seen = []
    grown = Event()

    class Elastic(Scripted):
        """Grows to four threads during its first job, and shrinks to one when they are all at work."""

        threads = 1

        def drive(self, job, model):
            busy.add(job.keys[0])
            seen.append(len(busy))
            if len(seen) == 1:
                self.threads = 4
            elif len(busy) == 4:
                self.threads = 1
                grown.set()
            grown.wait(60)
            *messages, end = super().drive(job, model)
            yield from messages
            busy.remove(job.keys[0])
            yield end

    monkeypatch.setattr(cluster, "Cluster", Elastic)
    sweep(prepare(Plan(scenarios="straight", episodes=80)), tmp_path / "run", Shift(Resources(scheduler="unused")))
    assert max(seen) == 4 and seen[-4:] == [1] * 4


def test_a_server_that_listens_long_before_it_answers_is_restarted_once(tmp_path, monkeypatch):
    tries = count()

    class Starting(Scripted):
        def drive(self, job, model):
            yield from [End("nothing answers")] if next(tries) < 12 else super().drive(job, model)

    monkeypatch.setattr(pool, "ProcessWorker", Starting)
    monkeypatch.setattr(pool, "listening", lambda _: True)
    monkeypatch.setattr(pool, "PAUSES", (0.0,) * 4)
    monkeypatch.setattr(pool, "STARTING_PAUSE", 0)
    resources = Resources([Site("carla")], restart=f'"{sys.executable}" -S -c pass')
    warnings = []
    result = sweep(
        prepare(Plan(scenarios="straight", episodes=2)), tmp_path / "run", Shift(resources, warn=warnings.append)
    )
    assert result.finished and sum("restart command" in warning for warning in warnings) == 1


@pytest.mark.parametrize(("status", "waits"), [(0, True), (1, False)])
def test_the_wait_for_a_server_has_a_limit(tmp_path, monkeypatch, status, waits):
    class Deaf(Scripted):
        def drive(self, job, _):
            yield End("nothing answers")

    monkeypatch.setattr(pool, "ProcessWorker", Deaf)
    monkeypatch.setattr(pool, "listening", lambda _: False)
    monkeypatch.setattr(pool, "PAUSES", (0.0, 0.0))
    monkeypatch.setattr(pool, "STARTING_PAUSE", 0)
    command = f'"{sys.executable}" -S -c "raise SystemExit({status})"'
    resources = Resources([Site("carla")], restart=command, patience=0.05 if waits else 3600)
    warnings = []
    with pytest.raises(SteerwatchError, match="No worker is left"):
        sweep(prepare(Plan(scenarios="straight")), tmp_path / "run", Shift(resources, warn=warnings.append))
    assert sum("restart command" in warning for warning in warnings) == 2


def test_a_windows_command_loses_its_quotation_marks_and_keeps_its_backslashes(monkeypatch):
    with monkeypatch.context() as windows:
        windows.setattr(os, "name", "nt")
        words = command_words(r""""C:\Program Files\go.bat" -dir="D:\a b" C:\O'Neil\#1 {port}""")
    assert words == [r"C:\Program Files\go.bat", r"-dir=D:\a b", r"C:\O'Neil\#1", "{port}"]


def test_too_few_samples_are_refused_when_a_sweep_begins(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "ProcessWorker", Scripted)
    study = prepare(Plan(scenarios="straight", episodes=2, samples=16))
    with pytest.raises(SteerwatchError, match="calibrated with 738"):
        sweep(study, tmp_path / "run", Shift())
    assert sweep(study, tmp_path / "run", Shift(Resources([Site(allow_mismatch=True)]))).driven == 2
    assert sweep(study, tmp_path / "run", Shift()).finished

import json
import os
import subprocess
import sys
import time

import psutil
import pytest

pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and its two workers, each in a folder of its own."""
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


def test_a_cluster_that_loses_a_worker_gives_the_same_result(reference, cluster, sweeps, tmp_path):
    arguments, expected, _ = reference
    address, workers = cluster
    out = tmp_path / "run"
    process = sweeps.start(*arguments, "--scheduler", address, "--workers", 2, "--out", out)
    sweeps.wait_for(out, 1)
    victim = max(workers, key=lambda worker: len(psutil.Process(worker.pid).children()))
    assert psutil.Process(victim.pid).children() and not psutil.Process(process.pid).children()
    victim.kill()
    assert len(sweeps.stored(out)) < len(sweeps.stored(expected))
    _, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert sweeps.content(out) == sweeps.content(expected)
    [survivor] = set(workers) - {victim}
    assert not psutil.Process(survivor.pid).children()

import gc
import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from shutil import copytree, ignore_patterns

import pytest
from wire.launch import carla_client, carla_server, closed_port, parse_town_once, shared_carla_server  # noqa: F401

os.environ.setdefault("OMP_NUM_THREADS", "1")

ROOT = Path(__file__).resolve().parents[1]
NO_OUTSIDE_DATA = "the outside data sets are not beside this checkout"
LONG_FILES = ("test_training.py", "test_sweep.py", "test_runs.py", "test_examples.py", "test_installed.py")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would leave the files with the fewest tests, the longest, till last


def pytest_collection_modifyitems(items):
    """Long files go first, so that no core waits for one at the end."""
    items.sort(key=lambda item: item.path.name not in LONG_FILES)
    gc.freeze()  # later collections need not walk through all that the test modules have imported


def _fail_a_skip_in_ci(report):
    """CI installs every package, interpreter and browser, so a skip there means that something has gone missing."""
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and os.environ.get("CI") == "true" and NO_OUTSIDE_DATA not in report.longrepr[2]:
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from a copy of the source, which lies beside it as `source`."""
    folder = tmp_path_factory.mktemp("wheel")
    copy = copytree(ROOT, folder / "source", ignore=ignore_patterns(".*", "__pycache__", "runs", "build", "*-info"))
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, copy]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def outside_data():
    """The folder of real data beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(NO_OUTSIDE_DATA)
    return folder


@pytest.fixture
def workers_in_process(monkeypatch):
    """Saves starting Python, for a sweep that is not about its workers' processes."""
    from steerwatch.errors import SimulatorError
    from steerwatch.monitor.sweeps import pool
    from steerwatch.monitor.sweeps.jobs import End
    from steerwatch.monitor.sweeps.worker import JobRunner

    class Worker(ExitStack):
        def __init__(self, patience):
            super().__init__()
            self._sent = []
            self._runner = JobRunner(self, self._sent.append)

        def drive(self, job, model):
            self._sent.clear()
            try:
                self._runner.drive(job, model)
                end = End()
            except SimulatorError as error:
                end = End(str(error))
            return [*filter(None, self._sent), end]

    monkeypatch.setattr(pool, "ProcessWorker", Worker)


class Command:
    """The installed command, run as a user runs it."""

    path = str(Path(sys.executable).with_name("steerwatch"))

    def __call__(self, *arguments, **options):
        return subprocess.run([self.path, *map(str, arguments)], capture_output=True, text=True, **options)

    def json(self, *arguments, **options):
        done = self(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments, **options):
        done = self(*arguments, **options)
        assert done.returncode != 0
        assert "Traceback" not in done.stderr, done.stderr
        return done.stderr


@pytest.fixture(scope="session")
def cli():
    return Command()

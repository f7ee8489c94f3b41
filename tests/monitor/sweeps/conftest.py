import subprocess
import time
from contextlib import suppress

import pytest
import steerwatch
from steerwatch.errors import SteerwatchError
from steerwatch.monitor.run import Run
from steerwatch.monitor.safety.estimates import summarise
from steerwatch.monitor.safety.evidence import from_run

SHORT = """
route = { points = [[0, 0], [12, 0]] }
start = { along = 3 }
obstacles = [{ kind = "van", along = 10.5, offset = [-4, 4] }]
"""


@pytest.fixture(scope="package")
def short(tmp_path_factory):
    """About a second of driving, which hits a van about half of the time."""
    (path := tmp_path_factory.mktemp("scenario") / "short.toml").write_text(SHORT)
    return path


class Sweeps:
    def __init__(self, cli):
        self._cli = cli
        self.started = []

    def start(self, *arguments, **options):
        command = [self._cli.path, "sweep", *map(str, arguments), "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(command, text=True, **pipes, **options))
        return self.started[-1]

    @staticmethod
    def stored(folder):
        with suppress(SteerwatchError):
            return [row[0] for row in Run(folder).episode_rows()]
        return []

    def wait_for(self, folder, episodes):
        deadline = time.monotonic() + 300
        while len(self.stored(folder)) < episodes:
            assert self.started[-1].poll() is None, self.started[-1].communicate()
            assert time.monotonic() < deadline
            time.sleep(0.1)

    @staticmethod
    def summary(folder):
        return summarise(from_run(Run(folder)))

    @staticmethod
    def content(folder):
        """All that a sweep's result consists of."""
        run = Run(folder)
        frames = [(episode, step, run.view(episode, step).tobytes()) for episode, step in run.kept()[::7]]
        return run.cells, list(run.episode_rows()), run.rows().tobytes(), run.kept(), frames


@pytest.fixture
def sweeps(cli):
    yield (own := Sweeps(cli))
    for process in own.started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="package")
def reference(short, tmp_path_factory):
    """An undisturbed sweep by one worker: its arguments, folder and result."""
    arguments = short, "--on-and-off", "--stop", "sequential", "--error", 0.2, "--samples", 16, "--allow-mismatch"
    folder = tmp_path_factory.mktemp("reference") / "run"
    options = {"on_and_off": True, "stop": "sequential", "error": 0.2, "samples": 16, "allow_mismatch": True}
    return arguments, folder, steerwatch.sweep(short, workers=1, out=folder, **options).to_dict()

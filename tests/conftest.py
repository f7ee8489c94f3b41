import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from wire.launch import carla_client, carla_server, closed_port, shared_carla_server  # noqa: F401

os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def outside_data():
    """The folder of real data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data sets are not beside this checkout")
    return folder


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

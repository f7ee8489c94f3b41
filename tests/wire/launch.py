"""Running the test server as its own process, and the fixtures that do so."""

import multiprocessing
import os
import signal
import socket
import subprocess
from contextlib import closing
from functools import cache

import msgpack
import pytest
from steerwatch.errors import SteerwatchError
from steerwatch.scenarios.carla.client import environment, find_client
from steerwatch.scenarios.carla.interpreters import installed, uv

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["wire.launch", "wire.service", "wire.warm"])


def _serve(maps, port, parent):
    from .service import Service

    service = Service(maps, port)
    service.ports.watch(parent, lambda _: os._exit(0))  # it ends with the tests, however they end
    parent.send(service.ports.port)
    service.run()


class WireServer:
    def __init__(self, *maps):
        self._maps = maps
        self.port = 0
        self.start()

    def start(self):
        """After `close` or an injected death, this brings the server back on the same port."""
        self._pipe, theirs = FORKS.Pipe()
        self.process = FORKS.Process(target=_serve, args=(self._maps, self.port, theirs), daemon=True)
        with theirs:
            self.process.start()
        self.port = self._pipe.recv()
        self.flags = ("--sim", "carla", "--port", self.port)

    def close(self):
        self.process.kill()
        self.process.join()
        self._pipe.close()

    def inject(self, **faults):
        """See `stepping.Faults`."""
        self.call("test_inject", faults)

    def wake(self):
        """End an injected hang."""
        os.kill(self.process.pid, signal.SIGCONT)

    def park(self, x, y, blueprint="vehicle.tesla.model3"):
        """Spawn an actor as another client would."""
        self.call("spawn_actor", [1, blueprint, [["role_name", 4, "theirs"]]], [[x, y, 0.5], [0.0, -90.0, 0.0]])
        self.call("set_actor_simulate_physics", self.state()["actors"][-1]["id"], False)

    def enter(self, town):
        if self.state()["town"] != town:
            self.call("load_new_episode", town, True, 65535)

    def state(self):
        """The town, loads, frame, settings, weather and actors."""
        return self.call("test_state")

    def world(self):
        """All that a client must leave as it found it."""
        state = self.state()
        return {key: state[key] for key in ("settings", "weather", "actors")}

    def call(self, name, *arguments):
        with socket.create_connection(("127.0.0.1", self.port), 60) as connection:
            connection.sendall(msgpack.packb([0, 0, name, [[False], *arguments]]))
            with connection.makefile("rb", buffering=0) as replies:
                _, _, error, [result] = next(msgpack.Unpacker(replies))
        assert error is None, error
        return result[-1]


def in_client(code, *arguments):
    """What some code prints that is run with `carla`, `json` and `sys` imported, under the client's interpreter."""
    client = find_client()
    imports = f"import sys, json; sys.path.insert(0, {client.folder!r}); import carla\n"
    command = [client.python, "-I", "-c", imports + code, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment()).stdout


@cache
def python_of(series):
    """The path of a real interpreter of a series such as 3.12, or a skip."""
    if (found := installed(series)) is None:
        pytest.skip(f"Python {series} is not installed")
    return found.path


def make_environment(folder, series, *requirements):
    """A virtual environment as a user would make it. Gives its interpreter."""
    python = folder / "bin" / "python"
    for step in (
        ("venv", "--no-project", "--python", python_of(series), folder),
        ("pip", "install", "--python", python, *requirements),
    ):
        done = uv(*step)
        assert done.returncode == 0, done.stderr
    return python


@pytest.fixture(scope="session")
def carla_client():
    """For a test that needs CARLA's client but no server."""
    try:
        return find_client()
    except SteerwatchError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def shared_carla_server(carla_client):
    with closing(WireServer()) as server:
        yield server


@pytest.fixture(scope="session")
def parse_town_once():
    """Reading a map starts a process."""
    from steerwatch.scenarios.carla.opendrive import parse_town

    return cache(parse_town)


@pytest.fixture
def closed_port():
    """A loopback port that is ours, on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def carla_server(shared_carla_server, parse_town_once, monkeypatch):
    """A test server with no actors and no faults, running freely, in whichever town was last loaded."""
    monkeypatch.setattr("steerwatch.scenarios.carla.simulator.parse_town", parse_town_once)
    server = shared_carla_server
    if not server.process.is_alive():
        server.close()
        server.start()
    server.wake()
    server.call("test_reset")
    return server

"""The simulators by name. A further one is its folder and a line in `BACKENDS`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pkgutil import resolve_name
from typing import Any

from ..camera import SHARP_CAMERA, Camera
from ..settings import choose
from .simulator import Capabilities, Simulator

BACKENDS = {
    "embedded": "steerwatch.scenarios.embedded.simulator:EmbeddedSimulator",
    "carla": "steerwatch.scenarios.carla.simulator:CarlaSimulator",
}
"""Each class is imported when it is first asked for. It takes a `camera`, and if it is remote a `host` and a `port`."""

DEFAULT_SIMULATOR = "embedded"
DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 2000


def simulator_named(name: str) -> str:
    """The key of `BACKENDS` that a user means."""
    return choose(name, BACKENDS, "simulator")


def capabilities(name: str) -> Capabilities:
    """Without opening the simulator, or contacting its server."""
    return _backend(name).capabilities


@contextmanager
def open_simulator(
    name: str = DEFAULT_SIMULATOR, host: str = DEFAULT_HOST, port: int = DEFAULT_PORT, camera: Camera = SHARP_CAMERA
) -> Iterator[Simulator]:
    address = {"host": host, "port": port} if capabilities(name).remote else {}
    with closing(_backend(name)(camera=camera, **address)) as simulator:
        yield simulator


def _backend(name: str) -> Any:
    return resolve_name(BACKENDS[simulator_named(name)])

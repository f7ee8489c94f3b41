"""The program that a worker process runs: jobs come in on stdin, and messages go out on stdout."""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from ...controllers.model import Model, load_model
from ...errors import SimulatorError, SteerwatchError
from ...scenarios.backends import open_simulator
from ...scenarios.episode import Episode, draw_episode
from ...scenarios.failures import Blocked
from ...scenarios.route import Route
from ...scenarios.scenario import Scenario
from ...scenarios.simulator import Simulator
from ...scenarios.weather import WEATHERS
from ..log.recorder import Recorder
from ..logformat import LogChunk, stored_route
from ..loop.agent import EpisodeKey, run_agent
from ..loop.drivers import NetworkDriver
from ..loop.environments import simulate
from ..monitor import Monitor
from .jobs import CellSetup, End, Job, Message, NotDriven

BEAT = 0.25  # seconds between signs of life


class JobRunner:
    """Drives jobs on one simulator, which it opens for the first."""

    def __init__(self, stack: ExitStack, send: Callable[[Message | None], None]) -> None:
        self._stack, self._send, self._due = stack, send, 0.0
        self._simulator: Simulator | None = None
        self._models: dict[str, Model] = {}
        self._routes: dict[Scenario, Route] = {}

    def drive(self, job: Job, model_file: bytes) -> None:
        cell, scenario, site = job.cell, job.cell.scenario, job.site
        assert scenario is not None
        if cell.model not in self._models:
            self._models[cell.model] = _model_from(model_file)
        model = self._models[cell.model]
        monitor = Monitor(
            model, samples=cell.samples, policy=cell.rules, acting=cell.monitor, allow_mismatch=site.allow_mismatch
        )
        simulator = self._simulator or self._stack.enter_context(open_simulator(site.sim, site.host, site.port))
        self._simulator = simulator
        monitor.require_origin(simulator.info)
        if scenario not in self._routes:
            self._routes[scenario] = simulator.plan(scenario)
        route = self._routes[scenario]
        self._send(CellSetup(simulator.info, stored_route(route), route.town or "", route.lanes))
        for at in range(0, len(job.keys), simulator.capabilities.batch_size):
            keys = job.keys[at : at + simulator.capabilities.batch_size]
            episodes = [draw_episode(scenario, route, WEATHERS[cell.weather], key.seed) for key in keys]
            self._drive_batch(simulator, monitor, episodes, keys)

    def _drive_batch(
        self, simulator: Simulator, monitor: Monitor, episodes: list[Episode], keys: list[EpisodeKey]
    ) -> None:
        with ExitStack() as stack:
            try:
                world = stack.enter_context(simulate(simulator, episodes, keys))
            except Blocked as error:
                if len(keys) == 1:
                    self._send(NotDriven(keys[0], str(error)))
                    return
                for episode, key in zip(episodes, keys, strict=True):
                    self._drive_batch(simulator, monitor, [episode], [key])
                return
            listeners = [Recorder(self._deliver, "events", whole=True), self._beat]
            run_agent(world, NetworkDriver(monitor, keys), listeners)

    def _deliver(self, piece: LogChunk) -> None:
        piece.rows["latency_ms"] = nan  # the one column that depends on the machine and the batch
        self._send(piece)

    def _beat(self, _: object) -> None:
        if monotonic() > self._due:
            self._due = monotonic() + BEAT
            self._send(None)


def _model_from(content: bytes) -> Model:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "model.safetensors")).write_bytes(content)
        return load_model(path)


def main() -> None:
    # CARLA's client prints to stdout, so the messages get a descriptor of their own.
    channel = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that a server's actors are removed

    def send(message: Message | None) -> None:
        content = memoryview(pickle.dumps(message))
        while content:
            content = content[channel.write(content) :]

    # These errors mean that the sweep has ended, or was killed.
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), ExitStack() as stack:
        chauffeur = JobRunner(stack, send)
        while True:
            try:
                chauffeur.drive(*pickle.load(sys.stdin.buffer))
                send(End())
            except SteerwatchError as error:
                send(End(str(error), fatal=not isinstance(error, SimulatorError)))


if __name__ == "__main__":
    main()

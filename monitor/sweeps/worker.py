"""The program that a worker process runs: it drives each job that its parent sends, and sends back the episodes."""

import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import batched
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from ...controllers.model import Model, load_model
from ...errors import SimulatorError, SteerwatchError
from ...ipc import ChannelClosed, channel_to_parent
from ...scenarios.backends import open_simulator
from ...scenarios.episode import Episode, draw_episode
from ...scenarios.failures import Blocked
from ...scenarios.route import Route
from ...scenarios.scenario import RouteSpec
from ...scenarios.simulator import Simulator
from ...scenarios.weather import WEATHERS
from ..log.recorder import Recorder
from ..logformat import LogChunk, stored_route
from ..loop.agent import run_agent
from ..loop.drivers import NetworkDriver
from ..loop.environments import simulate
from ..monitor import Monitor
from ..step import EpisodeKey
from .jobs import CellSetup, End, Job, Message, NotDriven, scenario_of

HEARTBEAT = 0.25  # seconds between the Nones that show that steps are being taken


class JobRunner:
    """Drives jobs on one simulator, which it opens for the first and leaves to `stack` to close."""

    def __init__(self, stack: ExitStack, send: Callable[[Message | None], None]) -> None:
        self._stack = stack
        self._send = send
        self._heartbeat_due = 0.0
        self._simulator: Simulator | None = None
        self._models: dict[str, Model] = {}
        self._routes: dict[tuple[RouteSpec, RouteSpec | None], Route] = {}

    def drive(self, job: Job, model_file: bytes) -> None:
        cell = job.cell
        site = job.site
        if cell.model not in self._models:
            self._models[cell.model] = _model_from(model_file)
        model = self._models[cell.model]
        monitor = Monitor(
            model, samples=cell.samples, policy=cell.rules, acting=cell.monitor, allow_mismatch=site.allow_mismatch
        )
        if self._simulator is None:
            self._simulator = self._stack.enter_context(open_simulator(site.sim, site.host, site.port, job.camera))
        simulator = self._simulator
        monitor.require_origin(simulator.info)

        scenario = scenario_of(cell)
        roads = scenario.route, scenario.carla
        if roads not in self._routes:
            self._routes[roads] = simulator.plan(scenario)
        route = self._routes[roads]
        self._send(CellSetup(simulator.info, stored_route(route), route.town or "", route.lanes))
        recorder = Recorder(self._deliver, "events", whole=True, signals=job.signals)
        for keys in batched(job.keys, simulator.capabilities.batch_size):
            episodes = [draw_episode(scenario, route, WEATHERS[cell.weather], key.seed) for key in keys]
            self._drive_batch(simulator, monitor, recorder, episodes, keys)

    def _drive_batch(
        self,
        simulator: Simulator,
        monitor: Monitor,
        recorder: Recorder,
        episodes: Sequence[Episode],
        keys: Sequence[EpisodeKey],
    ) -> None:
        with ExitStack() as stack:
            try:
                environment = stack.enter_context(simulate(simulator, episodes, keys))
            except Blocked as error:
                if len(keys) == 1:
                    self._send(NotDriven(keys[0], str(error)))
                    return
                for episode, key in zip(episodes, keys, strict=True):  # to find which of them is blocked
                    self._drive_batch(simulator, monitor, recorder, [episode], [key])
                return
            run_agent(environment, NetworkDriver(monitor, keys), [recorder, self._heartbeat])

    def _deliver(self, chunk: LogChunk) -> None:
        chunk.rows["latency_ms"] = nan  # the one column that depends on the machine and the batch
        self._send(chunk)

    def _heartbeat(self, _: object) -> None:
        if monotonic() > self._heartbeat_due:
            self._heartbeat_due = monotonic() + HEARTBEAT
            self._send(None)


def _model_from(content: bytes) -> Model:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        path.write_bytes(content)
        return load_model(path)


def main() -> None:
    parent = channel_to_parent()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that a server's actors are removed
    with suppress(ChannelClosed), ExitStack() as stack:  # the channel closes when the sweep ends, or is killed
        runner = JobRunner(stack, parent.send)
        while True:
            try:
                runner.drive(*parent.receive())
                parent.send(End())
            except SteerwatchError as error:
                parent.send(End(str(error), fatal=not isinstance(error, SimulatorError)))


if __name__ == "__main__":
    main()

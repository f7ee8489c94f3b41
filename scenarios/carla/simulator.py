"""A CARLA server, behind the `Simulator` interface."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ...camera import DEFAULT_CAMERA, Camera
from ...clock import TICK
from ...errors import SimulatorError, SteerwatchError
from ..episode import Episode
from ..maps.planner import TownRoute, plan_route
from ..maps.town import Town
from ..scenario import Scenario, built_in, load_scenario
from ..simulator import Capabilities, SimulatorInfo
from .batch import CarlaBatch
from .messages import LOAD_PATIENCE, START_PATIENCE, UNREACHABLE, Server, ServerInfo, WorldSnapshot
from .opendrive import parse_town
from .practice import Practice
from .process import LAUNCH, ClientProcess

TIMEOUT = 5.0  # seconds

# Practice stays in a town for many episodes: a load takes seconds, and servers have crashed near their twentieth.
TOUR = ("Town03",) * 75 + ("Town01",) * 25


class CarlaSimulator:
    """After a `SimulatorError` the next call connects afresh, so the episode can be tried again."""

    capabilities = Capabilities(remote=True, slow=True, towns=True)

    def __init__(self, host: str, port: int, camera: Camera = DEFAULT_CAMERA) -> None:
        self._server = Server(host, port, _timeout(), TICK)
        self._process: ClientProcess | None = None
        self._snapshot: WorldSnapshot | None = None  # while the world has yet to be handed back
        self._loaded: str | None = None
        self._has_loaded = False  # whether this client has loaded a town
        self._towns: dict[str, Town] = {}
        self._practice: dict[str, Practice] = {}
        self._practised = 0
        server = self._connect()
        self._available = server.towns
        self.info = SimulatorInfo(name="carla", version=server.version, vehicle=server.vehicle, camera=camera)

    def plan(self, scenario: Scenario) -> TownRoute:
        spec = scenario.in_town
        if spec.town is None:
            raise SteerwatchError(
                f'The scenario {scenario.name} lies in no CARLA town. Add `town = "Town03"` or the like to its '
                "[route], or give it a [carla] table with a town and points there."
            )
        return plan_route(self._town(spec.town), spec)

    def practice(self, seed: int) -> Scenario:
        """The road depends on the seed, and the town on how many were asked for before."""
        name = TOUR[self._practised % len(TOUR)]
        if name not in self._practice:
            reserved = [self.plan(each) for each in map(load_scenario, built_in()) if each.in_town.town == name]
            self._practice[name] = Practice(self._town(name), reserved)
        self._practised += 1
        return self._practice[name].scenario(seed)

    @contextmanager
    def start(self, episodes: Sequence[Episode]) -> Iterator[CarlaBatch]:
        [episode] = episodes
        assert isinstance(episode.route, TownRoute), "plan the route on the simulator that drives it"
        self._enter(str(episode.route.town))
        batch = CarlaBatch(self._call, episode, episode.route, self.info.camera)
        try:
            yield batch
        finally:
            if self._process:  # otherwise a failure has cleaned up already
                with suppress(SimulatorError):  # the episode's result stands; the next one meets the fault
                    self._call(3, "end")

    def close(self) -> None:
        """Remove our actors and restore the server's settings and weather."""
        process = self._process
        self._process = None
        self._loaded = None
        if process is None:
            return
        patience = 2 * self._server.timeout
        status = process.close(patience)
        if status not in (0, UNREACHABLE) and self._snapshot:  # it crashed or hung, so another must clean up
            process = ClientProcess()
            try:
                with suppress(SteerwatchError):
                    process.call(LAUNCH + patience, "connect", self._server, self._snapshot)
                    status = 0
            finally:
                status = process.close(patience) or status
        if status == 0:
            self._snapshot = None

    def _connect(self) -> ServerInfo:
        self._process = ClientProcess()
        self._has_loaded = False
        owed = self._snapshot
        try:
            server = self._call(2 * START_PATIENCE + LAUNCH / self._server.timeout, "connect", self._server, owed)
        except SteerwatchError:
            self._snapshot = owed
            raise
        self._snapshot = server.snapshot
        return server

    def _call(self, timeouts: float, name: str, *arguments: Any) -> Any:
        if self._process is None:
            raise SimulatorError("This episode has already failed. Start it again.")
        try:
            return self._process.call(timeouts * self._server.timeout, name, *arguments)
        except BaseException:
            self.close()
            raise

    def _town(self, name: str) -> Town:
        if name not in self._towns:
            self._enter(name)
        return self._towns[name]

    def _enter(self, name: str) -> None:
        """Connect if need be, and have this town loaded."""
        if self._process and self._loaded == name:
            return
        if self._has_loaded:  # the client leaks up to 100 MB with each town
            self.close()
        if self._process is None:
            self._connect()
        loaded, opendrive = self._call(2 * START_PATIENCE, "town")
        if loaded != name:
            if name not in self._available:
                raise SteerwatchError(
                    f"The CARLA server at {self._server} has no map {name}; it has {', '.join(self._available)}. "
                    "Correct the scenario's `town`, or install the map."
                )
            self._call(LOAD_PATIENCE + 2 * START_PATIENCE, "load", name)
            self._has_loaded = True
            loaded, opendrive = self._call(2 * START_PATIENCE, "town")
            if loaded != name:
                raise SimulatorError(f"The CARLA server was told to load {name}, but has {loaded}. Restart it.")
        self._loaded = name
        if name not in self._towns:
            self._towns[name] = parse_town(name, opendrive)


def _timeout() -> float:
    text = os.environ.get("STEERWATCH_CARLA_TIMEOUT", str(TIMEOUT))
    with suppress(ValueError):
        if 0.1 <= float(text) <= 3600:
            return float(text)
    raise SteerwatchError(f"STEERWATCH_CARLA_TIMEOUT must be a number of seconds from 0.1 to 3600, not {text!r}.")

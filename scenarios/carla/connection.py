"""Taking a server's world over, and handing it back as it was found."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import carla

from ...errors import SimulatorError, SteerwatchError
from ..failures import SimulatorGone
from .blueprints import ROLE, Blueprints
from .fields import fields_of, filled
from .messages import LOAD_PATIENCE, START_PATIENCE, Server, ServerInfo, WeatherChoice, WorldSnapshot
from .releases import mismatch, release_of

HOW_TO_START = "./CarlaUE4.sh -RenderOffScreen"
STEPPING = {
    "synchronous_mode": True,
    "no_rendering_mode": False,
    "substepping": True,
    "max_substep_delta_time": 0.01,  # times the next must cover a tick; the server only warns if it does not
    "max_substeps": 10,
}
FREE_RUNNING = {"synchronous_mode": False, "fixed_delta_seconds": None}  # how a server starts
LISTENING = 1.0  # seconds spent watching a synchronous world for another client's ticks


class Connection:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._snapshot = None
        try:
            # The client's default is a thread for each core, which only contend.
            self.client = carla.Client(server.host, server.port, 2)
            self.wait_for(1)
            self._version = self.client.get_server_version()
        except RuntimeError:
            raise SimulatorGone(
                f"No CARLA server answers at {server}: {self.diagnosis()}. Start one with `{HOW_TO_START}` and give "
                "it half a minute, or correct --host and --port."
            ) from None
        # This comes before get_world(), which a mismatch can abort.
        if fault := mismatch(self._version, self.client.get_client_version()):
            raise SteerwatchError(f"The CARLA server at {server} is version {self._version}, {fault}")

    def take_over(self, snapshot: WorldSnapshot | None) -> ServerInfo:
        """`snapshot` is given when an earlier client of this run died before it could hand the world back."""
        self.wait_for(1 if snapshot else START_PATIENCE)
        self.world = self.client.get_world()
        settings = fields_of(self.world.get_settings())
        if settings["synchronous_mode"] and not snapshot:
            self._require_idle()
        self._snapshot = snapshot or WorldSnapshot(settings, fields_of(self.world.get_weather()))
        self._step_synchronously()
        self.world.tick()  # until then, a world that was left synchronous shows no actors
        leftovers = [actor.id for actor in self.world.get_actors() if _is_ours(actor)]
        if leftovers:
            if not snapshot and settings["synchronous_mode"]:  # these settings are a crashed run's, not the user's
                self._snapshot = WorldSnapshot(settings | FREE_RUNNING, self._snapshot.weather)
            self.destroy(sorted(leftovers))
            self.world.tick()
        self.blueprints = Blueprints(self.world)
        towns = sorted({_town(path) for path in self.client.get_available_maps()})
        return ServerInfo(
            release_of(self._version) or self._version, self.blueprints.car().id, tuple(towns), self._snapshot
        )

    def town(self) -> tuple[str, str]:
        """The loaded map's name and its OpenDRIVE text."""
        self.wait_for(START_PATIENCE)
        loaded = self.world.get_map()
        return _town(loaded.name), loaded.to_opendrive()

    def load(self, town: str) -> None:
        self.world.tick()
        theirs = [actor for actor in self.world.get_actors() if _is_spawned(actor)]
        if theirs:
            raise SteerwatchError(
                f"Loading {town} would destroy {len(theirs)} of another client's actors on {self.server}, such as "
                f"{theirs[0].type_id}. Remove them, or load {town} yourself before you spawn them."
            )
        self.wait_for(LOAD_PATIENCE)
        self.world = self.client.load_world(town, False)  # False keeps the world synchronous
        self.wait_for(START_PATIENCE)
        self._step_synchronously()

    def set_weather(self, weather: WeatherChoice) -> dict[str, float]:
        """Gives all of its parameters."""
        parameters = fields_of(getattr(carla.WeatherParameters, weather.preset)) | weather.changes
        self.world.set_weather(filled(carla.WeatherParameters(), parameters))
        return parameters

    def destroy(self, actors: Iterable[int]) -> None:
        """Youngest first, so that sensors go before their car. One that is gone already is no error."""
        self.send([carla.command.DestroyActor(actor) for actor in reversed(list(actors))])

    def send(self, commands: list[Any]) -> list[str]:
        """Apply commands before the next tick and give their errors. Single calls are not awaited, and can miss it."""
        # Asking the batch to tick as well can deadlock the client.
        return [response.error for response in self.client.apply_batch_sync(commands, False) if response.error]

    def hand_back(self, actors: Iterable[int], seconds: float) -> bool:
        """Whether it worked. Each step is sent whatever became of the last: a stalled server may yet wake to them."""
        snapshot = self._snapshot
        if snapshot is None:
            return True
        self.client.set_timeout(seconds)
        steps = (
            lambda: self.destroy(actors),
            lambda: self.world.set_weather(filled(carla.WeatherParameters(), snapshot.weather)),
            lambda: self.world.apply_settings(filled(carla.WorldSettings(), snapshot.settings)),
        )
        done = 0
        for step in steps:
            with suppress(RuntimeError):
                step()
                done += 1
        return done == len(steps)

    def wait_for(self, timeouts: float) -> None:
        self.client.set_timeout(timeouts * self.server.timeout)

    def diagnosis(self) -> str:
        """Why the server is silent. The client reports every cause as the same timeout."""
        try:
            socket.create_connection((self.server.host, self.server.port), 1).close()
        except socket.gaierror:
            return "the host name is unknown"
        except ConnectionRefusedError:
            return "nothing is listening there"
        except (OSError, UnicodeError):
            return "the host cannot be reached"
        return "the port is open but silent"

    def _step_synchronously(self) -> None:
        changes = STEPPING | {"fixed_delta_seconds": self.server.tick}
        self.world.apply_settings(filled(self.world.get_settings(), changes))

    def _require_idle(self) -> None:
        ticks = 0
        with suppress(RuntimeError):
            while ticks < 2:  # the first may be only the server's first state
                self.world.wait_for_tick(LISTENING)
                ticks += 1
            raise SimulatorError(
                f"Another client is stepping the world at {self.server}, and only one may. Wait for it to finish, "
                "or start a second server and give its --port."
            )


def _town(path: str) -> str:
    return path.rsplit("/", 1)[-1]


def _is_ours(actor: carla.Actor) -> bool:
    return actor.attributes.get("role_name") == ROLE


def _is_spawned(actor: carla.Actor) -> bool:
    """Whether a client put it there. The props that come with a map are made from plain meshes."""
    kinds = ("vehicle.", "walker.", "sensor.", "static.prop.")
    return actor.type_id.startswith(kinds) and actor.type_id != "static.prop.mesh"

"""The process that holds CARLA's client, which can abort, hang and leak where Python cannot catch it.

It answers its parent's calls. When they end, even because the parent was killed, it removes its actors and hands the
world back.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...errors import SimulatorError, SteerwatchError
from ...ipc import Channel, ChannelClosed, channel_to_parent
from ..maps.lanes import MapLane
from .connection import HOW_TO_START, Connection
from .lanes import lane_at, read_lanes, road_pose
from .messages import (
    UNREACHABLE,
    Pedals,
    Server,
    ServerInfo,
    Spawned,
    SpawnRequest,
    SurfacePose,
    Tick,
    WeatherChoice,
    WorldSnapshot,
)
from .scene import Scene

LAST_TRY = 0.5  # seconds for each step of cleaning up after the server has fallen silent


class Session:
    """The calls that the parent makes."""

    def __init__(self) -> None:
        self._connection: Any = None
        self._scene: Any = None
        self._silent = False

    def lanes(self, name: str, opendrive: str) -> list[MapLane]:
        return read_lanes(name, opendrive)

    road_pose = staticmethod(road_pose)
    lane_at = staticmethod(lane_at)

    def connect(self, server: Server, snapshot: WorldSnapshot | None) -> ServerInfo:
        self._connection = Connection(server)
        return self._connection.take_over(snapshot)

    def town(self) -> tuple[str, str]:
        return self._connection.town()

    def load(self, town: str) -> None:
        self._connection.load(town)

    def spawn(self, request: SpawnRequest) -> Spawned:
        self._scene = Scene(self._connection, request)
        return self._scene.spawn()

    def run_up(self, gear: int, throttle: float) -> Tick:
        return self._scene.run_up(gear, throttle)

    def step(self, pedals: Pedals, moved: Mapping[int, SurfacePose], weather: WeatherChoice) -> Tick:
        return self._scene.step(pedals, moved, weather)

    def end(self) -> None:
        self._scene.silence()
        self._connection.destroy(self._scene.actors)
        self._scene = None
        self._connection.world.tick()  # destroyed actors keep their room until then

    def answer(self, name: str, arguments: tuple[Any, ...]) -> Any:
        try:
            return getattr(self, name)(*arguments)
        except SteerwatchError as error:
            return error
        except RuntimeError as error:  # the client's only kind of exception
            server = self._connection.server
            if "time-out" not in str(error):
                return SimulatorError(f"The CARLA server at {server} failed: {error}. Restart it if this recurs.")
            self._silent = True
            return SimulatorError(
                f"The CARLA server at {server} stopped answering: {self._connection.diagnosis()}. Restart it with "
                f"`{HOW_TO_START}`. If it is only slow, raise STEERWATCH_CARLA_TIMEOUT from {server.timeout:g} s."
            )

    def close(self) -> bool:
        """Whether the world is as it was found."""
        if self._connection is None:
            return True
        if self._scene:
            self._scene.silence()
        seconds = LAST_TRY if self._silent else self._connection.server.timeout
        return self._connection.hand_back(self._scene.actors if self._scene else (), seconds)


def serve(parent: Channel) -> int:
    """Gives the exit status."""
    session = Session()
    try:
        with suppress(ChannelClosed):
            while call := parent.receive():
                parent.send(session.answer(*call))
    finally:
        restored = session.close()
    return 0 if restored else UNREACHABLE


if __name__ == "__main__":
    os._exit(serve(channel_to_parent()))  # the client's destructors can hang on a dead server

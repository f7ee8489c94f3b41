"""What a sweep asks of a worker, and what it hears back."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from ...camera import Camera
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, capabilities
from ...scenarios.route import Lanes
from ...scenarios.scenario import Scenario
from ...scenarios.simulator import Capabilities, SimulatorInfo
from ..logformat import Cell, LogChunk
from ..signals.signal import SignalInfo
from ..step import EpisodeKey


def scenario_of(cell: Cell) -> Scenario:
    assert cell.scenario is not None, "only a recording's cell has none"
    return cell.scenario


@dataclass(frozen=True)
class Site:
    """Where one worker drives."""

    sim: str = DEFAULT_SIMULATOR
    host: str = DEFAULT_HOST
    port: int = DEFAULT_PORT
    allow_mismatch: bool = False

    @property
    def capabilities(self) -> Capabilities:
        return capabilities(self.sim)


@dataclass(frozen=True)
class Job:
    site: Site
    cell: Cell
    keys: list[EpisodeKey]
    signals: tuple[SignalInfo, ...]  # those that the run has columns for
    camera: Camera  # one for the whole sweep, which suits each of its models


@dataclass(frozen=True)
class CellSetup:
    """What only the simulator knows of a cell. It comes before a job's episodes."""

    simulator: SimulatorInfo
    route: tuple[tuple[float, float], ...]
    town: str
    lanes: Lanes | None


@dataclass(frozen=True)
class NotDriven:
    """An episode whose start is blocked. Trying again would only meet the same thing."""

    key: EpisodeKey
    reason: str


@dataclass(frozen=True)
class End:
    """A job's last message. After a failure that is not fatal, its unfinished episodes are driven again."""

    failure: str = ""
    fatal: bool = False


Message = CellSetup | LogChunk | NotDriven | End


class Agenda(Protocol):
    """Which episodes are to be driven: a sweep's `Schedule`, or what a question makes of one."""

    @property
    def finished(self) -> bool: ...

    def take(self, size: int, workers: int, town: str | None, taken: Collection[str | None]) -> list[EpisodeKey]:
        """Some episodes of one cell, or none for now."""
        ...

    def give_back(self, keys: Iterable[EpisodeKey]) -> None: ...

    def cell(self, number: int) -> Cell: ...

    def town(self, cell: int) -> str | None: ...


class Worker(Protocol):
    def drive(self, job: Job, model: bytes) -> Iterator[Message]:
        """Always ends with an `End`."""
        ...

    def close(self) -> None:
        """May be called from another thread, to cut a job short."""
        ...

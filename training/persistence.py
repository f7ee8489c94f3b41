"""Keeping hours of driving safe from a server that is slow to change town, stalls and crashes."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from ..errors import SimulatorError
from ..scenarios.episode import Episode
from ..scenarios.simulator import Blocked, Simulator, SimulatorGone
from .conformal import Unit

ATTEMPTS = 3
SORTED_AT_ONCE = 200  # episodes


def worth_keeping(simulator: Simulator) -> bool:
    """Whether drives take long enough that an interrupted job should leave them behind."""
    return simulator.info.name != "embedded"


@contextmanager
def if_interrupted(kept: Callable[[], str]) -> Iterator[None]:
    """Note on a Ctrl-C what is `kept` at that moment, for the command line to say."""
    try:
        yield
    except (KeyboardInterrupt, SystemError) as error:
        interrupt: BaseException | None = error
        while isinstance(interrupt, SystemError):  # numba wraps one that comes as a compiled function returns
            interrupt = interrupt.__cause__
        if not isinstance(interrupt, KeyboardInterrupt):
            raise
        if text := kept():
            interrupt.add_note(text)
        raise interrupt from None


def retried[T](drive: Callable[[], T], if_blocked: T | None = None) -> T:
    """Drive again when the simulator fails, which says nothing about the driver.

    A start that is blocked gives `if_blocked`, if that is set: one random road must not end the whole job.
    """
    failures: list[SimulatorError] = []
    while len(failures) < ATTEMPTS:
        try:
            return drive()
        except SimulatorGone as error:
            raise (failures[0] if failures else error) from None
        except SimulatorError as error:
            if isinstance(error, Blocked) and if_blocked is not None:
                return if_blocked
            failures.append(error)
    raise failures[-1]


def by_town(episodes: Iterable[Episode]) -> Iterator[Episode]:
    """The same episodes, with those of one town together."""
    episodes = iter(episodes)
    while some := list(islice(episodes, SORTED_AT_ONCE)):
        yield from sorted(some, key=lambda episode: episode.route.town or "")


class Journal:
    """What each calibration drive showed, on disk from the moment it ends. Without a path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._known: dict[str, list[Unit]] = {}
        for line in path.read_bytes().splitlines() if path and path.is_file() else ():
            with suppress(ValueError, TypeError, AttributeError):  # a line that a crash cut short
                self._known |= {key: list(map(Unit._make, units)) for key, units in json.loads(line).items()}

    def drive(self, episodes: Sequence[Episode], conditions: str, drive: Callable[[], list[Unit]]) -> list[Unit]:
        if self.path is None:
            return drive()
        drawn = [(episode.seed, episode.weather.name, episode.scenario.model_dump_json()) for episode in episodes]
        key = hashlib.sha256(repr((conditions, drawn)).encode()).hexdigest()[:24]
        if key not in self._known:
            self._known[key] = drive()
            with self.path.open("a") as file:
                file.write("\n" + json.dumps({key: self._known[key]}))
        return self._known[key]

    def kept(self) -> str:
        noted = self.path and self.path.exists()
        return f"The drives so far are noted in {self.path} and will not be repeated." if noted else ""

    def discard(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)

"""Keeping hours of driving safe from a server that is slow to change town, stalls and crashes."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from ...errors import SimulatorError
from ...scenarios.episode import Episode
from ...scenarios.failures import Blocked, SimulatorGone

ATTEMPTS = 3
SORTED_AT_ONCE = 200  # episodes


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

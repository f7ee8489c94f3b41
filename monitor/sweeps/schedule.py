"""Which episodes to drive next.

An episode is handed out only once the stopping rule is sure to need it, and outcomes are counted in seed order.
So the episodes of a finished sweep depend on neither the workers nor the interruptions, and none is wasted.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from math import ceil

from ...scenarios.simulator import Capabilities
from ..logformat import Cell
from ..step import EpisodeKey
from .jobs import scenario_of
from .plan import Study

LEAST_TOWN_LEAD = 4  # episodes that a town's cells may get ahead of another's, early in a sweep
MOST_TOWN_LEAD = 32  # and later
RECOUNT_EVERY = 8  # episodes of a cell between askings of its rule, while it has more to hand out


@dataclass
class _CellProgress:
    needed: int  # at least
    town: str | None  # that the simulator must load for it
    counted: int = 0  # episodes finished without a gap
    tally: Counter[str] = field(default_factory=Counter)  # their outcomes
    waiting: dict[int, str] = field(default_factory=dict)  # finished before an earlier episode
    out: set[int] = field(default_factory=set)  # with a worker

    @property
    def begun(self) -> int:
        return self.counted + len(self.waiting) + len(self.out)


class Schedule:
    def __init__(self, study: Study, capabilities: Capabilities) -> None:
        self._study = study
        needed = {goal: goal.at_least({}) for goal in set(study.goals)}
        towns = [scenario_of(cell).in_town.town if capabilities.towns else None for cell in study.cells]
        self._cells = [_CellProgress(needed[goal], town) for goal, town in zip(study.goals, towns, strict=True)]

    def cell(self, number: int) -> Cell:
        return self._study.cells[number]

    def town(self, cell: int) -> str | None:
        return self._cells[cell].town

    def take(
        self, size: int, workers: int = 1, town: str | None = None, taken: Collection[str | None] = ()
    ) -> list[EpisodeKey]:
        """Up to `size` episodes of the cell that is furthest behind; none if all that are needed are out.

        Loading a town is slow. So a server stays in its `town` for a while, and avoids those `taken` by others.
        """
        wanting = {number: cell for number, cell in enumerate(self._cells) if cell.begun < cell.needed}
        if not wanting:
            return []
        fewest_begun = min(cell.begun for cell in wanting.values())
        lead = min(max(fewest_begun, LEAST_TOWN_LEAD), MOST_TOWN_LEAD)

        def turn(number: int) -> tuple[int, bool]:
            cell = wanting[number]
            needs_a_load = town is not None and cell.town != town
            return cell.begun + lead * needs_a_load, cell.town in taken

        number = min(wanting, key=turn)
        cell = wanting[number]
        fair_share = ceil(sum(other.needed - other.begun for other in wanting.values()) / workers)
        free = (index for index in range(cell.counted, cell.needed) if not (index in cell.out or index in cell.waiting))
        indices = list(islice(free, min(size, fair_share)))
        cell.out.update(indices)
        return [self._study.key(number, index) for index in indices]

    def give_back(self, keys: Iterable[EpisodeKey]) -> None:
        """Those of these that did not finish are to be driven again."""
        for key in keys:
            self._cells[key.cell].out.discard(key.episode // len(self._cells))

    def record(self, episode: int, outcome: str) -> None:
        """`outcome` is as it counts, and may be undecided."""
        index, number = divmod(episode, len(self._cells))
        cell = self._cells[number]
        cell.out.discard(index)
        cell.waiting[index] = outcome
        while cell.counted in cell.waiting:
            self._count(number, cell.waiting.pop(cell.counted))
        if cell.begun >= cell.needed or cell.counted % RECOUNT_EVERY == 0:
            self._recount(number)

    def _count(self, number: int, outcome: str) -> None:
        cell = self._cells[number]
        cell.tally[outcome] += 1
        cell.counted += 1

    def _recount(self, number: int) -> None:
        cell = self._cells[number]
        cell.needed = max(self._study.goals[number].at_least(cell.tally), cell.counted)

    def counts(self, episode: int) -> bool:
        """Whether it and all before it in its cell have finished."""
        index, number = divmod(episode, len(self._cells))
        return index < self._cells[number].counted

    @property
    def finished(self) -> bool:
        return all(cell.counted >= cell.needed for cell in self._cells)

    @property
    def done(self) -> list[int]:
        return [cell.counted + len(cell.waiting) for cell in self._cells]

    @property
    def likely(self) -> list[int]:
        """Each cell's final count, if its safety stays as it is."""
        goals = self._study.goals
        return [max(goal.likely(cell.tally), cell.needed) for goal, cell in zip(goals, self._cells, strict=True)]

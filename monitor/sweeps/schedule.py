"""Which episodes to drive next.

An episode is handed out only once the stopping rule is sure to need it, and outcomes are counted in seed order.
So the episodes of a finished sweep depend on neither the workers nor the interruptions, and none is wasted.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from math import ceil

from ..loop.agent import EpisodeKey
from .plan import Study

TOWN_LEAD = (4, 32)  # episodes that a town's cells may get ahead of another's: early in a sweep, and later


@dataclass
class _Cell:
    needed: int  # at least
    town: str | None
    counted: int = 0
    safe: int = 0
    waiting: dict[int, bool] = field(default_factory=dict)  # finished before an earlier episode
    out: set[int] = field(default_factory=set)

    @property
    def begun(self) -> int:
        return self.counted + len(self.waiting) + len(self.out)


class Schedule:
    def __init__(self, study: Study) -> None:
        self._study, first = study, study.rule.at_least(0, 0)
        self._cells = [_Cell(first, cell.scenario and cell.scenario.in_town.town) for cell in study.cells]

    def town(self, cell: int) -> str | None:
        return self._cells[cell].town

    def take(
        self, size: int, workers: int = 1, town: str | None = None, taken: Collection[str | None] = ()
    ) -> list[EpisodeKey]:
        """Up to `size` episodes of the cell that is furthest behind; none if all that are needed are out.

        Loading a town is slow. So a server stays in its `town` for a while, and avoids those `taken` by others.
        """
        open_ = [(number, cell) for number, cell in enumerate(self._cells) if cell.begun < cell.needed]
        if not open_:
            return []
        lead = min(max(min(cell.begun for _, cell in open_), TOWN_LEAD[0]), TOWN_LEAD[1])

        def turn(cell: _Cell) -> tuple[int, bool]:
            return cell.begun + lead * (town is not None and cell.town != town), cell.town in taken

        number, cell = min(open_, key=lambda pair: turn(pair[1]))
        size = min(size, ceil(sum(other.needed - other.begun for _, other in open_) / workers))
        indices = []
        for index in range(cell.counted, cell.needed):
            if index not in cell.out and index not in cell.waiting:
                indices.append(index)
                if len(indices) == size:
                    break
        cell.out.update(indices)
        return [self._study.key(number, index) for index in indices]

    def give_back(self, keys: Iterable[EpisodeKey]) -> None:
        """Those of these that did not finish are to be driven again."""
        for key in keys:
            self._cells[key.cell].out.discard(key.episode // len(self._cells))

    def record(self, episode: int, safe: bool) -> None:
        index, number = divmod(episode, len(self._cells))
        cell = self._cells[number]
        cell.out.discard(index)
        cell.waiting[index] = safe
        while cell.counted in cell.waiting:
            cell.safe += cell.waiting.pop(cell.counted)
            cell.counted += 1
        if self._study.rule.stop == "sequential" and (cell.begun >= cell.needed or cell.counted % 8 == 0):
            cell.needed = self._study.rule.at_least(cell.safe, cell.counted)

    @property
    def finished(self) -> bool:
        return all(cell.counted == cell.needed for cell in self._cells)

    @property
    def done(self) -> list[int]:
        return [cell.counted + len(cell.waiting) for cell in self._cells]

    @property
    def likely(self) -> list[int]:
        """Each cell's final count, if its safety stays as it is."""
        return [max(self._study.rule.likely(cell.safe, cell.counted), cell.needed) for cell in self._cells]

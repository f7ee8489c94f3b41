"""The furthest value of a parameter at which safety is at least delta: a sweep that chooses which cells to drive."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import SteerwatchError
from ...scenarios.simulator import Capabilities
from ...scenarios.varying import Value
from ...settings import Settings
from ..run import Run
from ..safety.claims import Goal
from ..safety.estimates import summarise
from ..safety.evidence import Evidence, from_run
from ..safety.logged import UNDECIDED
from ..sweeps.plan import Study
from ..sweeps.schedule import Schedule
from .ladder import Ladder

USUAL_ERROR = 0.05


class Limit(Settings):
    """For one weather and one controller."""

    cells: tuple[int, ...]  # one for each value, in order
    limit: Value | None  # the furthest value that was shown safe
    unsafe_at: Value | None  # the nearest that was shown not to be
    safe_again_at: Value | None  # one beyond that, which contradicts the assumption that safety only falls


def values_between(easy: float, hard: float, steps: int) -> list[float]:
    """Whole numbers stay whole, so that a count can be varied too."""
    values = dict.fromkeys(float(f"{value:.6g}") for value in np.linspace(easy, hard, steps + 1))
    return [int(value) if value.is_integer() else value for value in values]


def error_for(delta: float) -> float:
    """That of the Chernoff sweep which could show such a safety at all."""
    return max(min(USUAL_ERROR, 1 - delta), 1e-4)


def as_boundary(study: Study) -> Study:
    """Of a study that varies one key. Only safety is asked about, whatever its scenario expects."""
    [(key, _)] = study.cells[0].parameters
    scenarios = (cell.scenario and cell.scenario.model_copy(update={"expect": None}) for cell in study.cells)
    cells = tuple(cell.model_copy(update={"scenario": own}) for cell, own in zip(study.cells, scenarios, strict=True))
    found = replace(study, cells=cells, boundary=key)
    rungs = len(_ladders([cell.parameters for cell in cells])[0])
    if not Ladder(found.goals[0], [[]] * rungs).can_show_safety:
        raise SteerwatchError(f"So few values leave too few episodes to show {study.delta:g}. Give more --steps.")
    return found


def _ladders(values: Sequence[Any]) -> list[range]:
    """The numbers of each one's cells, given every cell's value."""
    count = values.count(values[0])
    return [range(first, len(values), count) for first in range(count)]


class BoundarySchedule(Schedule):
    """In rounds, each of which follows from those before it, so the result depends on no worker or interruption."""

    def __init__(self, study: Study, capabilities: Capabilities) -> None:
        super().__init__(study, capabilities)
        self._outcomes: list[list[str]] = [[] for _ in study.cells]
        self._ladders = _ladders([cell.parameters for cell in study.cells])
        for cell in self._cells:
            cell.needed = 0
        for number in range(len(self._ladders)):
            self._recount(number)

    def _count(self, number: int, outcome: str) -> None:
        super()._count(number, outcome)
        self._outcomes[number].append(outcome)

    def _recount(self, number: int) -> None:
        numbers = self._ladders[number % len(self._ladders)]
        cells = [self._cells[own] for own in numbers]
        while all(cell.counted >= cell.needed for cell in cells):
            outcomes = [self._outcomes[own][: self._cells[own].needed] for own in numbers]
            if not (wanted := Ladder(self._study.goals[number], outcomes).next()):
                return
            for rung, count in wanted.items():
                cells[rung].needed = count

    @property
    def likely(self) -> list[int]:
        return [cell.needed for cell in self._cells]


def described(run: Run) -> dict[str, Any]:
    """What a boundary's run shows, finished or not."""
    cells = from_run(run)
    found = _limits(cells)
    values = [value for cell in cells for _, value in cell.cell.parameters]
    reached = [own.limit for own in found]
    return {
        "key": run.settings["boundary"],
        "delta": run.settings["delta"],
        "confidence": cells[0].rule.confidence,
        "limit": None if None in reached else next(value for value in values if value in reached),
        "monotone": all(own.safe_again_at is None for own in found),
        "episodes": sum(cell.size for cell in cells),
        "grid_episodes": len(cells) * cells[0].rule.count,
        "limits": [own.model_dump() for own in found],
        "cells": [row for cell in cells for row in summarise([cell])["cells"]],
    }


def _limits(cells: Sequence[Evidence]) -> list[Limit]:
    values = [value for cell in cells for _, value in cell.cell.parameters]
    found = []
    for numbers in _ladders(values):
        own = [cells[number] for number in numbers]
        outcomes = [[*cell.outcomes.tolist(), *[UNDECIDED] * cell.missing] for cell in own]
        ladder = Ladder(Goal(own[0].rule, own[0].claims, own[0].risk), outcomes)
        unsafe = next((rung for rung in range(len(own)) if ladder.verdict(rung) == "not safe"), None)
        rungs = ladder.limit, unsafe, ladder.contradiction and ladder.contradiction[1]
        limit, unsafe_at, again = (None if rung is None else values[numbers[rung]] for rung in rungs)
        found.append(Limit(cells=tuple(numbers), limit=limit, unsafe_at=unsafe_at, safe_again_at=again))
    return found

"""The episodes that count towards one estimate, and judging them again under another safe set."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import SteerwatchError
from ...scenarios.route import Points
from ...scenarios.simulator import TICK
from ...scenarios.trial import Outcome
from ..logformat import Cell
from ..policy import THESIS
from ..run import Run
from .stopping import StoppingRule

UNDECIDED = "undecided"
SAFE = [outcome.value for outcome in Outcome if outcome.safe]
FAILED = [outcome.value for outcome in Outcome if not outcome.safe]

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Evidence:
    """Independent episodes under the same conditions."""

    source: str  # the path of the run or file
    cell: Cell
    episodes: NDArray[Any]  # their numbers, or their names in a file
    steps: NDArray[np.int64]  # of each
    outcomes: NDArray[np.str_]  # of each: an `Outcome`, or UNDECIDED
    columns: Callable[[Sequence[str]], Columns]  # of every step, episode after episode; unknown ones are left out
    half_width: float
    rule: StoppingRule
    run: Run | None = None
    number: int = 0  # of the cell in its run
    finished: bool = True  # whether its stopping rule was met
    knows_completion: bool = True
    notes: tuple[str, ...] = ()

    @property
    def route(self) -> Points:
        return np.array(self.cell.route).reshape(-1, 2)

    @property
    def starts(self) -> NDArray[np.int64]:
        """Where each episode begins in `columns`."""
        return np.cumsum(self.steps) - self.steps

    @property
    def driven(self) -> bool:
        """False for a replay, whose car followed a recording."""
        return not self.run or self.run.settings["kind"] != "replay"

    @property
    def labels(self) -> dict[str, Any]:
        cell, scenario = self.cell, self.cell.scenario
        span = scenario.impairment.severity if scenario and scenario.impairment else (None, 0)
        return {
            "scenario": cell.name,
            "weather": cell.weather,
            "noise": scenario.noise if scenario else None,
            "severity": span[0] if span[0] == span[1] else None,
            "model": cell.model_name,
            "monitor": cell.monitor if cell.rules else None,
            "policy": ("thesis" if cell.rules == THESIS else "calibrated") if cell.rules else None,
            "simulator": self.run.settings.get("simulator", {}).get("name") if self.run else None,
        }

    def count(self, *outcomes: str) -> int:
        return int(np.isin(self.outcomes, outcomes).sum())


def from_run(run: Run) -> list[Evidence]:
    """One for each cell. Of a sweep, only the episodes before a cell's first missing one count.

    Those after it are the ones that finished soonest, and failures finish soonest.
    """
    alike: dict[Cell | int, list[int]] = defaultdict(list)
    swept = run.settings["kind"] == "sweep"
    for number, cell in run.cells.items():
        alike[number if swept else cell].append(number)
    logged: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
    for episode, number, _, steps, outcome in run.episode_rows():
        if not swept or episode == len(logged[number]) * len(run.cells) + number:
            logged[number].append((episode, steps, outcome or UNDECIDED))

    found = []
    for numbers in alike.values():
        cell, rows = run.cells[numbers[0]], sorted(row for number in numbers for row in logged[number])
        episodes, steps = (np.array([row[column] for row in rows], np.int64) for column in (0, 1))
        rule = StoppingRule(**run.settings["rule"]) if swept else StoppingRule(episodes=max(len(rows), 1))
        evidence = Evidence(
            source=str(run.folder),
            cell=cell,
            episodes=episodes,
            steps=steps,
            outcomes=np.array([row[2] for row in rows], "U13"),
            columns=partial(run.columns, episodes=episodes.tolist(), steps=steps.tolist()),
            half_width=cell.scenario.safe_set.half_width if cell.scenario else inf,
            rule=rule,
            run=run,
            number=numbers[0],
            finished=rule.enough(sum(row[2] in SAFE for row in rows), len(rows)),
        )
        found.append(evidence)
    return found


def judged_again(evidence: Evidence, half_width: float | None = None, horizon: float | None = None) -> Evidence:
    """The outcomes under another corridor, or a horizon in seconds. What was never driven stays undecided."""
    require_positive(half_width=half_width, horizon=horizon)
    width = half_width or evidence.half_width
    if not (half_width or horizon) or not len(evidence.steps):
        return replace(evidence, half_width=width)
    starts, before = evidence.starts, evidence.outcomes
    ends = starts + evidence.steps - 1
    columns = evidence.columns(["offset", "step", "time"] if horizon else ["offset"])
    outside = ~(np.abs(columns["offset"]) <= width)
    if width <= evidence.half_width:  # the logged offset is rounded, perhaps onto the boundary
        outside[ends[before == Outcome.LEFT_SAFE_SET]] = True

    outcomes = np.where(before == Outcome.LEFT_SAFE_SET, UNDECIDED, before).astype("U13")
    last = ends
    if horizon:
        if evidence.run is None and "time" not in columns:
            raise SteerwatchError(f"A horizon needs a `time` column in seconds, and {evidence.source} has none.")
        time = columns["time"] if evidence.run is None else columns["step"] * TICK
        due = _first(time >= horizon, starts)
        last = np.minimum(due, ends)
        open_ended = np.isin(outcomes, [UNDECIDED, Outcome.TIMEOUT])
        outcomes[open_ended] = UNDECIDED
        outcomes[(due < ends) | ((due == ends) & open_ended)] = Outcome.TIMEOUT
    departure = _first(outside, starts)
    outcomes[(departure < last) | ((departure == last) & (outcomes != Outcome.COLLISION))] = Outcome.LEFT_SAFE_SET
    return replace(evidence, outcomes=outcomes, half_width=width)


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < inf:
            raise SteerwatchError(f"--{name.replace('_', '-')} must be a number above 0, not {value}.")


def failure_rows(evidence: Evidence, offset: NDArray[Any]) -> NDArray[np.int64]:
    """Where in `columns` each failed episode failed."""
    first = np.minimum(_first(~(np.abs(offset) <= evidence.half_width), evidence.starts), evidence.steps.cumsum() - 1)
    return first[np.isin(evidence.outcomes, FAILED)]


def _first(happens: NDArray[np.bool_], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each episode, the first such row from its start on. That is past its end if it has none."""
    rows = np.append(np.flatnonzero(happens), len(happens))
    return rows[np.searchsorted(rows, starts)]

"""The episodes that count towards one estimate, and judging them again under another safe set."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...clock import TICK
from ...errors import SteerwatchError
from ...scenarios.route import Points
from ...scenarios.runner import Outcome
from ..logformat import Cell
from ..run import Run
from .claims import Claim, Goal, Tally, goals_of
from .identity import Identity, identify
from .logged import FAILED, SAFE, UNDECIDED, Logged, logged_episodes
from .stopping import StoppingRule, Whole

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
    identity: Identity = field(default_factory=Identity)
    keys: NDArray[Any] | None = None  # of each, the same wherever it is repeated: its seed, or a hash of its path
    faulted: NDArray[np.bool_] | None = None  # of each: whether the controller failed in it
    missing: int = 0  # further episodes, which have no steps and are undecided
    claims: tuple[Claim, ...] = ()  # that its sweep set out to decide
    risk: float = 0.0  # that its sweep allowed each of those

    @property
    def is_of_boundary(self) -> bool:
        return bool(self.run and self.run.settings.get("boundary"))

    @property
    def tally(self) -> Tally:
        return Counter(self.outcomes.tolist()) + Counter({UNDECIDED: self.missing})

    @property
    def size(self) -> int:
        return len(self.outcomes) + self.missing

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
        return self.identity.driving != "replayed"

    @property
    def counts(self) -> bool:
        """Whether the controller alone drove, so that these episodes say something of its safety."""
        return self.identity.driving == "controller"

    @property
    def labels(self) -> dict[str, Any]:
        return self.identity.labels.model_dump()

    def count(self, *outcomes: str) -> int:
        return int(np.isin(self.outcomes, outcomes).sum()) + (self.missing if UNDECIDED in outcomes else 0)

    def noting(self, note: str) -> "Evidence":
        return replace(self, notes=(*self.notes, note))

    def labelled(self, **changes: str) -> "Evidence":
        labels = self.identity.labels.model_copy(update=changes)
        return replace(self, identity=self.identity.model_copy(update={"labels": labels}))

    def only(self, kept: NDArray[np.bool_]) -> "Evidence":
        """Some of the episodes, as a study of that fixed size."""
        rows = np.repeat(kept, self.steps)
        return replace(
            self,
            episodes=self.episodes[kept],
            steps=self.steps[kept],
            outcomes=self.outcomes[kept],
            columns=lambda wanted: {name: values[rows] for name, values in self.columns(wanted).items()},
            rule=Whole(episodes=int(kept.sum())),
            keys=None if self.keys is None else self.keys[kept],
            faulted=None if self.faulted is None else self.faulted[kept],
        )


def from_run(run: Run) -> list[Evidence]:
    """One for each cell. Of a sweep, only the episodes before a cell's first missing one count.

    Those after it are the ones that finished soonest, and failures finish soonest.
    """
    counted = logged_episodes(run)
    if run.settings["kind"] == "sweep":
        counted = {
            number: [one for index, one in enumerate(own) if one.episode == index * len(run.cells) + number]
            for number, own in counted.items()
        }
    lengths = {number: {one.episode: one.steps for one in own} for number, own in counted.items()}
    identities = identify(run, lengths)
    goals = {}
    if run.settings["kind"] == "sweep":
        scenarios = (cell.scenario for cell in run.cells.values())
        goals = dict(enumerate(goals_of(StoppingRule(**run.settings["rule"]), scenarios, run.settings.get("delta"))))
    return [_evidence(run, number, own, identities[number], goals.get(number)) for number, own in counted.items()]


def _evidence(run: Run, number: int, logged: list[Logged], identity: Identity, goal: Goal | None) -> Evidence:
    cell = run.cells[number]
    driven = [one for one in logged if one.steps]
    episodes = [one.episode for one in driven]
    steps = [one.steps for one in driven]
    goal = goal or Goal(Whole(episodes=max(len(driven), 1)))
    evidence = Evidence(
        source=str(run.folder),
        cell=cell,
        episodes=np.array(episodes, np.int64),
        steps=np.array(steps, np.int64),
        outcomes=np.array([one.outcome or UNDECIDED for one in driven], "U13"),
        columns=partial(run.columns, episodes=episodes, steps=steps),
        half_width=cell.scenario.safe_set.half_width if cell.scenario else inf,
        rule=goal.rule,
        claims=goal.claims,
        risk=goal.risk,
        run=run,
        number=number,
        identity=identity,
        keys=np.array([one.seed for one in driven], np.float64),
        faulted=np.array([bool(one.doubt) for one in driven], np.bool_),
        missing=len(logged) - len(driven),
    )
    return noting_blocked(settled(evidence), evidence.missing)


def noting_blocked(evidence: Evidence, blocked: int) -> Evidence:
    note = f"{blocked} of {evidence.size} episodes were not driven, as their start was blocked. They are undecided."
    return evidence.noting(note) if blocked else evidence


def settled(evidence: Evidence) -> Evidence:
    """Outcomes as they were logged, made into evidence: with faults undecided, and the stopping rule asked."""
    evidence = replace(evidence, outcomes=_unless_faulted(evidence, evidence.outcomes))
    faults = 0 if evidence.faulted is None else int(evidence.faulted.sum())
    if faults:
        evidence = evidence.noting(
            f"The controller failed in {faults} of {evidence.size} episodes: it crashed, was late or gave no usable "
            "answer. None of those counts as safe."
        )
    return replace(evidence, finished=Goal(evidence.rule, evidence.claims, evidence.risk).is_met(evidence.tally))


def _unless_faulted(evidence: Evidence, outcomes: NDArray[np.str_]) -> NDArray[np.str_]:
    """As `counted_as`, for all at once."""
    if evidence.faulted is None:
        return outcomes
    return np.where(evidence.faulted & np.isin(outcomes, SAFE), UNDECIDED, outcomes).astype("U13")


def judged_again(evidence: Evidence, half_width: float | None = None, horizon: float | None = None) -> Evidence:
    """The outcomes under another corridor, or a horizon in seconds. What was never driven stays undecided."""
    require_positive(half_width=half_width, horizon=horizon)
    width = half_width or evidence.half_width
    if not (half_width or horizon) or not len(evidence.steps):
        return replace(evidence, half_width=width)
    starts = evidence.starts
    before = evidence.outcomes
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
        due = first_rows(time >= horizon, starts)
        last = np.minimum(due, ends)
        open_ended = np.isin(outcomes, [UNDECIDED, Outcome.TIMEOUT])
        outcomes[open_ended] = UNDECIDED
        outcomes[(due < ends) | ((due == ends) & open_ended)] = Outcome.TIMEOUT
    departure = first_rows(outside, starts)
    left_at_last = (departure == last) & (outcomes != Outcome.COLLISION)
    outcomes[(departure < last) | left_at_last] = Outcome.LEFT_SAFE_SET
    return replace(evidence, outcomes=_unless_faulted(evidence, outcomes), half_width=width)


def require_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < inf:
            raise SteerwatchError(f"--{name.replace('_', '-')} must be a number above 0, not {value}.")


def failure_rows(evidence: Evidence, offset: NDArray[Any]) -> NDArray[np.int64]:
    """Where in `columns` each failed episode failed."""
    departures = first_rows(~(np.abs(offset) <= evidence.half_width), evidence.starts)
    ends = evidence.steps.cumsum() - 1
    return np.minimum(departures, ends)[np.isin(evidence.outcomes, FAILED)]


def first_rows(happens: NDArray[np.bool_], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each episode, the first such row from its start on. That is past its end if it has none."""
    rows = np.append(np.flatnonzero(happens), len(happens))
    return rows[np.searchsorted(rows, starts)]

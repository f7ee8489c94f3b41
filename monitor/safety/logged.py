"""What a run's log says of each episode, cell by cell."""

from collections import defaultdict
from typing import NamedTuple

from ...scenarios.runner import Outcome
from ..logformat import BLOCKED, Cell
from ..run import Run

UNDECIDED = "undecided"
SAFE = [outcome.value for outcome in Outcome if outcome.safe]
FAILED = [outcome.value for outcome in Outcome if not outcome.safe]


class Logged(NamedTuple):
    episode: int
    seed: int
    steps: int  # 0 for an episode that was not driven
    outcome: str | None
    doubt: str


def counted_as(outcome: str | None, doubt: str) -> str:
    """A car that stands because its controller failed shows nothing of how that controller drives."""
    return UNDECIDED if outcome is None or (doubt and outcome in SAFE) else str(outcome)


def logged_episodes(run: Run) -> dict[int, list[Logged]]:
    """Each cell's episodes in order, with those of a sweep that could not be driven."""
    rows = list(run.episode_rows())
    driven_by_controller = rows if run.settings["kind"] not in ("replay", "collect") else []
    doubts = run.doubts([row[0] for row in driven_by_controller], [row[3] for row in driven_by_controller])
    shared = shared_numbers(run)
    found: dict[int, list[Logged]] = {number: [] for number in shared.values()}
    for episode, number, seed, steps, outcome in rows:
        if number in shared:  # else the run has grown since its cells were read
            found[shared[number]].append(Logged(episode, seed, steps, outcome, doubts.get(episode, "")))
    for episode, doubt in doubts.items():
        if doubt == BLOCKED:
            number = episode if run.settings["kind"] == "search" else episode % len(run.cells)
            found[number].append(Logged(episode, 0, 0, None, doubt))
    return {number: sorted(own) for number, own in found.items()}


def shared_numbers(run: Run) -> dict[int, int]:
    """For each cell, the first with the same conditions. Collecting gives each episode a cell of its own."""
    if run.settings["kind"] in ("sweep", "search"):
        return {number: number for number in run.cells}
    alike: dict[Cell, list[int]] = defaultdict(list)
    for number, cell in run.cells.items():
        alike[cell].append(number)
    return {number: numbers[0] for numbers in alike.values() for number in numbers}

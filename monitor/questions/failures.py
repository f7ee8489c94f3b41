"""A search's failures in groups of a kind, each with its mildest as a scenario file."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tomli_w

from ...scenarios.runner import Outcome
from ...scenarios.varying import Value
from ...settings import Settings
from ..run import Run
from ..safety.logged import FAILED
from ..sweeps.jobs import scenario_of
from .search import Space

APART = 20.0  # metres along the route without a failure, which part two groups
FOLDER = "failures"


class Failure(Settings):
    """The mildest of a group: the one nearest to the scenario's own values."""

    description: str
    count: int  # of the group's episodes
    episode: int
    outcome: str
    along: float  # metres
    parameters: dict[str, Value]
    weather: str
    scenario: Path
    seed: int


class _Failed(NamedTuple):
    along: float
    episode: int
    seed: int
    outcome: str


def failures_of(run: Run) -> list[Failure]:
    """The largest group first."""
    space = Space(**run.settings["space"])
    kinds = defaultdict(list)
    for episode, _, seed, _, outcome in run.episode_rows():
        if outcome in FAILED:
            last = run.rows(episode)[-1]
            kinds[_what_happened(run, episode, outcome, last)].append(
                _Failed(last["along"].item(), episode, seed, outcome)
            )
    found = []
    for what, failed in kinds.items():
        for group in _by_place(sorted(failed)):
            mildest = min(group, key=lambda own: space.harshness(dict(run.cells[own.episode].parameters)))
            cell = run.cells[mildest.episode]
            places = dict.fromkeys(f"{own.along:.0f}" for own in (group[0], group[-1]))
            found.append(
                Failure(
                    description=f"{what}, {' to '.join(places)} m along",
                    count=len(group),
                    parameters=dict(cell.parameters),
                    weather=cell.weather,
                    scenario=run.folder / FOLDER / f"episode-{mildest.episode}.toml",
                    **mildest._asdict(),
                )
            )
    return sorted(found, key=lambda own: (-own.count, own.episode))


def save_scenario(run: Run, failure: Failure) -> None:
    """Unless it is there already, from an earlier call."""
    scenario = scenario_of(run.cells[failure.episode]).model_copy(update={"weather": failure.weather})
    failure.scenario.parent.mkdir(exist_ok=True)
    if not failure.scenario.exists():
        heading = f"# Episode {failure.episode} of a search. It is repeated with --seed {failure.seed}.\n"
        text = tomli_w.dumps(scenario.model_dump(mode="json", exclude_none=True))
        failure.scenario.write_text(heading + text, "utf-8")


def _what_happened(run: Run, episode: int, outcome: str, last: np.void) -> str:
    if outcome == Outcome.LEFT_SAFE_SET:
        return f"left the corridor on the {'right' if last['offset'] > 0 else 'left'}"
    actors = run.actors(episode).drop_duplicates("actor", keep="last")
    if actors.empty:
        return "collided"
    return f"hit a {actors['kind'].iloc[np.hypot(actors['x'] - last['x'], actors['y'] - last['y']).argmin()]}"


def _by_place(failed: list[_Failed]) -> Iterator[list[_Failed]]:
    start = 0
    for end in range(1, len(failed) + 1):
        if end == len(failed) or failed[end].along - failed[end - 1].along > APART:
            yield failed[start:end]
            start = end

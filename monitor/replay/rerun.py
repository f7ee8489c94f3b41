"""Getting back from a run what is needed to drive one of its episodes, or its cells, again."""

from typing import NamedTuple

import numpy as np

from ...errors import SteerwatchError
from ...scenarios.scenario import Scenario
from ...scenarios.weather import Weather, weather_named
from ...settings import checked
from ..monitor import Monitor
from ..run import Run


class RerunSpec(NamedTuple):
    scenario: Scenario
    weather: Weather
    seed: int
    monitor: Monitor
    model_name: str


def conditions(run: Run, number: int) -> tuple[Scenario, Weather]:
    """Of one cell."""
    if number not in run.cells:
        raise SteerwatchError(f"{run.folder} has no cell {number}. Its cells are 0 to {len(run.cells) - 1}.")
    cell = run.cells[number]
    if cell.scenario is None:
        raise SteerwatchError(f"{run.folder} is a replay, which has no scenario. Give a sweep or a drive.")
    return cell.scenario, weather_named(cell.weather)


def episode_again(run: Run, episode: int, simulator: str, allow_mismatch: bool = False) -> RerunSpec:
    """The episode's conditions and its monitor. `parts_at` tells afterwards whether it went the same way."""
    number, seed = run.key(episode)
    scenario, weather = conditions(run, number)
    if (logged := run.settings["simulator"]["name"]) != simulator.lower():
        raise SteerwatchError(f"{run.folder} was driven on the {logged} simulator. Add --sim {logged}.")
    cell = run.cells[number]
    monitor = Monitor(
        run.model(number), samples=cell.samples, policy=cell.rules, acting=cell.monitor, allow_mismatch=allow_mismatch
    )
    return RerunSpec(scenario, weather, seed, monitor, cell.model_name)


def parts_at(logged: Run, episode: int, again: Run) -> int | None:
    """The first step at which a new drive differs from the logged episode. None if it repeats it to the end."""
    before, after = (rows[["x", "y", "steering", "warning"]] for rows in (logged.rows(episode), again.rows()))
    shared = min(len(before), len(after))
    differing = np.flatnonzero(before[:shared] != after[:shared])
    if len(differing):
        return int(differing[0])
    return None if len(before) == len(after) else shared


def starting_at(scenario: Scenario, metres: float) -> Scenario:
    """The scenario with its starts spread over 2 m from this far along the route."""
    values = scenario.model_dump()
    values["start"]["along"] = (metres, metres + 2)
    return checked(Scenario, values, f"{scenario.name} with --start {metres:g}")

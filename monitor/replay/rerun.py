"""Getting back from a run what is needed to drive one of its episodes, or its cells, again."""

from typing import NamedTuple

import numpy as np

from ...errors import SteerwatchError
from ...scenarios.scenario import Scenario
from ...settings import checked
from ..logformat import Cell
from ..run import Run


class RerunSpec(NamedTuple):
    number: int  # of the cell
    cell: Cell
    scenario: Scenario
    seed: int


def scenario_of(run: Run, cell: int) -> Scenario:
    if cell not in run.cells:
        raise SteerwatchError(f"{run.folder} has no cell {cell}. Its cells are 0 to {len(run.cells) - 1}.")
    scenario = run.cells[cell].scenario
    if scenario is None:
        raise SteerwatchError(f"{run.folder} is a replay, which has no scenario. Give a sweep or a drive.")
    return scenario


def rerun_spec(run: Run, episode: int, simulator: str) -> RerunSpec:
    """The episode's conditions. `first_difference` tells afterwards whether it went the same way."""
    number, seed = run.key(episode)
    scenario = scenario_of(run, number)
    logged = run.settings["simulator"]["name"]
    if logged != simulator:
        raise SteerwatchError(f"{run.folder} was driven on the {logged} simulator. Add --sim {logged}.")
    return RerunSpec(number, run.cells[number], scenario, seed)


def first_difference(logged: Run, episode: int, rerun: Run) -> int | None:
    """The first step at which a new drive differs from the logged episode. None if it repeats it to the end."""
    compared = ["x", "y", "steering", "warning"]
    before = logged.rows(episode)[compared]
    after = rerun.rows()[compared]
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

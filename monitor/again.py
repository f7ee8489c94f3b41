"""Getting back from a run what is needed to drive one of its episodes, or its cells, again."""

from typing import NamedTuple

from ..errors import SteerwatchError
from ..scenarios.scenario import Scenario
from ..scenarios.weather import Weather, weather_named
from ..settings import checked
from .monitor import Monitor
from .run import Run


class Again(NamedTuple):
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


def episode_again(run: Run, episode: int, simulator: str) -> Again:
    """On the embedded simulator, driving this repeats the logged episode exactly."""
    number, seed = run.ticket(episode)
    scenario, weather = conditions(run, number)
    if (logged := run.settings["simulator"]["name"]) != simulator.lower():
        raise SteerwatchError(f"{run.folder} was driven on the {logged} simulator. Add --sim {logged}.")
    cell = run.cells[number]
    monitor = Monitor(run.model(number), samples=cell.samples, policy=cell.rules, acting=cell.monitor)
    return Again(scenario, weather, seed, monitor, cell.model_name)


def starting_at(scenario: Scenario, metres: float) -> Scenario:
    """The scenario with its starts spread over 2 m from this far along the route."""
    values = scenario.model_dump()
    values["start"]["along"] = (metres, metres + 2)
    return checked(Scenario, values, f"{scenario.name} with --start {metres:g}")

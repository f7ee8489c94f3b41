"""Record the expert's driving, or a person's, for training."""

from contextlib import ExitStack, closing
from itertools import takewhile
from typing import Annotated

from ...errors import SteerwatchError
from ...files import require_new
from ...monitor.replay.rerun import scenario_of, starting_at
from ...monitor.run import Run
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, open_simulator
from ...scenarios.scenario import load_scenario
from ...scenarios.weather import weather_named
from ...training.data import collection
from .arguments import Location, Name, OneOrMore, as_list, as_path
from .options import (
    Host,
    Limit,
    Option,
    Port,
    Seed,
    Sim,
    Weathers,
    within_limits,
)
from .run_result import RunResult

EXPERT_EPISODES = 10


class CollectResult(RunResult):
    frames: int
    episodes: int

    def __str__(self) -> str:
        return f"{self.frames} frames of {self.episodes} drives are in {self.run.folder}"


@within_limits
def collect(
    scenarios: Annotated[OneOrMore[Name], Option("Built-in scenarios' names, or TOML files.")],
    *,
    out: Annotated[Location, Option("A new folder for the data.")],
    episodes: Annotated[
        int | None, Option("For each scenario and weather. Default: 10, or 1 with --manual.", Limit(1, 100_000))
    ] = None,
    weather: Weathers = None,
    start: Annotated[float | None, Option("Start this many metres along the route.")] = None,
    cell: Annotated[int | None, Option("With a run in place of SCENARIOS: the conditions of this cell.")] = None,
    manual: Annotated[bool, Option("Drive yourself, by keyboard or gamepad.")] = False,
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    seed: Seed = 0,
    progress: Progress = silent,
) -> CollectResult:
    """Log `episodes` drives of each scenario in each weather. With `cell`, take that cell's conditions from runs."""
    sources = list(map(as_path, as_list(scenarios)))
    if not sources:
        raise SteerwatchError("Give a scenario to drive, such as roundabout.")
    if cell is None:
        chosen = list(map(load_scenario, sources))
        usual_weather = chosen[0].usual_weather
    else:
        runs = list(map(Run, sources))
        chosen = [scenario_of(run, cell) for run in runs]
        usual_weather = runs[0].cells[cell].weather
    weathers = list(map(weather_named, as_list(weather) or [usual_weather]))
    if start is not None:
        chosen = [starting_at(scenario, start) for scenario in chosen]
    if episodes is None:
        episodes = 1 if manual else EXPERT_EPISODES
    folder = as_path(out)
    require_new(folder)

    with open_simulator(sim, host, port) as simulator, ExitStack() as stack:
        drives = collection.scenario_episodes(simulator, chosen, weathers, seed)
        cockpit = None
        if manual:
            from ..hud.cockpit import Cockpit
            from ..hud.window import has_display

            if not has_display():
                raise SteerwatchError("--manual needs a display, and none was found. Leave it out to use the expert.")
            cockpit = stack.enter_context(closing(Cockpit(manual=True)))
            drives = takewhile(lambda _: not cockpit.quit, drives)
        total = episodes * len(chosen) * len(weathers)
        counts = collection.collect(simulator, drives, total, folder, cockpit=cockpit, progress=progress)
    return CollectResult(**counts, run=Run(folder))

from contextlib import ExitStack, closing
from itertools import takewhile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...errors import SteerwatchError
from ..options import AsJson, Host, Port, Seed, Sim
from ..output import finish, progress_bars


def collect(
    scenarios: Annotated[list[str], Argument(help="Built-in scenarios' names, or TOML files.")],
    out: Annotated[Path, Option(help="A new folder for the data.")],
    episodes: Annotated[
        int | None,
        Option(min=1, max=100_000, help="For each scenario and weather. Default: 10, or 1 with --manual."),
    ] = None,
    weather: Annotated[list[str] | None, Option(help="May be repeated. Default: ClearNoon.")] = None,
    start: Annotated[float | None, Option(help="Start this many metres along the route.")] = None,
    cell: Annotated[int | None, Option(help="With a run in place of SCENARIOS: the conditions of this cell.")] = None,
    manual: Annotated[bool, Option("--manual", help="Drive yourself, by keyboard or gamepad.")] = False,
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Record the expert's driving, or your own, for training."""
    from ...files import require_new
    from ...monitor.replay.rerun import conditions, starting_at
    from ...monitor.run import Run
    from ...scenarios.backends import open_simulator
    from ...scenarios.scenario import load_scenario
    from ...scenarios.weather import weather_named
    from ...training.data import collection

    if cell is None:
        chosen, skies = list(map(load_scenario, scenarios)), list(map(weather_named, weather or ["ClearNoon"]))
    else:
        logged = [conditions(Run(run), cell) for run in scenarios]
        chosen, skies = [one for one, _ in logged], list(map(weather_named, weather or [logged[0][1].name]))
    chosen = chosen if start is None else [starting_at(one, start) for one in chosen]
    total = (episodes or (1 if manual else 10)) * len(chosen) * len(skies)
    require_new(out)
    with open_simulator(sim, host, port) as simulator, progress_bars() as progress, ExitStack() as stack:
        drives, cockpit = collection.scenario_episodes(simulator, chosen, skies, seed), None
        if manual:
            from ..hud.cockpit import Cockpit
            from ..hud.window import has_display

            if not has_display():
                raise SteerwatchError("--manual needs a display, and none was found. Leave it out to use the expert.")
            seated = cockpit = stack.enter_context(closing(Cockpit(manual=True)))
            drives = takewhile(lambda _: not seated.quit, drives)
        result = collection.collect(simulator, drives, total, out, cockpit=cockpit, progress=progress)
    finish(
        {**result, "run": str(out)}, f"{result['frames']} frames of {result['episodes']} drives are in {out}", as_json
    )

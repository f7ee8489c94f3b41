from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..library import limits
from ..options import (
    AsJson,
    Host,
    Port,
    Seed,
    Sim,
    within,
)
from ..output import call_and_print


def collect(
    scenarios: Annotated[list[str], Argument(help="Built-in scenarios' names, or TOML files.")],
    out: Annotated[Path, Option(help="A new folder for the data.")],
    episodes: Annotated[
        int | None,
        within(limits.COLLECTED_EPISODES, help="For each scenario and weather. Default: 10, or 1 with --manual."),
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
    call_and_print("collect", locals())

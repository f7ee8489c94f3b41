from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..library import limits
from ..options import (
    AllowMismatch,
    AsJson,
    Host,
    ModelName,
    Policy,
    Port,
    Samples,
    Seed,
    Sim,
    within,
)
from ..output import call_and_print


def drive(
    scenario: Annotated[str, Argument(help="A built-in scenario's name, or a TOML file.")] = "roundabout",
    model: ModelName = None,
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    weather: Annotated[str, Option(help="One of CARLA's presets.")] = "ClearNoon",
    headless: Annotated[bool, Option("--headless", help="No window, and as fast as the simulator goes.")] = False,
    monitor: Annotated[bool, Option(help="Whether warnings slow and stop the car. They are logged either way.")] = True,
    policy: Policy = "calibrated",
    samples: Samples = 738,
    allow_mismatch: AllowMismatch = False,
    explain: Annotated[bool, Option("--explain", help="Explain each warning meanwhile, in another process.")] = False,
    out: Annotated[Path | None, Option(help="A new folder for the log. Default: one under runs/.")] = None,
    seed: Seed = 0,
    episode: Annotated[
        int | None, within(limits.FROM_ZERO, help="With a run in place of SCENARIO: drive this episode of it again.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Drive one scenario with the monitored network."""
    call_and_print("drive", locals())

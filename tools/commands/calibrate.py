from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import (
    AsJson,
    Fps,
    Host,
    Port,
    Samples,
    Seed,
    Sim,
    SteeringScale,
    StopRate,
)
from ..output import call_and_print


def calibrate(
    model: Annotated[str, Argument(help="A model file, or `shipped`.")],
    out: Annotated[Path, Option(help="A new file for the calibrated model.")],
    data: Annotated[
        list[Path] | None, Argument(help="Nominal runs or recordings that training never saw. Default: drive in --sim.")
    ] = None,
    stop_rate: StopRate = None,
    scenario: Annotated[list[str] | None, Option(help="Drive this, not the practice roads. May be repeated.")] = None,
    weather: Annotated[list[str] | None, Option(help="May be repeated. Default: those of training.")] = None,
    samples: Samples = 738,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Set a model's warning thresholds from nominal driving."""
    call_and_print("calibrate", locals())

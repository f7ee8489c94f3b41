from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..library import limits
from ..options import (
    AsJson,
    Fps,
    ModelName,
    Policy,
    Samples,
    Seed,
    SteeringScale,
    within,
)
from ..output import call_and_print


def replay(
    source: Annotated[Path, Argument(help="A recording's folder or CSV file, or a run.")],
    out: Annotated[Path | None, Option(help="A new folder for the log.")] = None,
    show: Annotated[bool, Option("--show", help="Play the run, or with --out the new log, in the HUD.")] = False,
    episode: Annotated[int | None, within(limits.FROM_ZERO, help="With --show: begin at this episode.")] = None,
    model: ModelName = None,
    policy: Policy = "calibrated",
    samples: Samples = 738,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    allow_mismatch: Annotated[
        bool, Option("--allow-mismatch", help="Use fewer samples than the model was calibrated with.")
    ] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run the monitor over a recording or an earlier run, or play a run as it was logged."""
    call_and_print("replay", locals())

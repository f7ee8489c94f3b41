"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .library import limits


def within(limit: limits.Limit, help: str) -> Any:
    return Option(min=limit.least, max=limit.most, help=help)


AsJson = Annotated[bool, Option("--json", help="Print one JSON object on stdout, and nothing else there.")]
Seed = Annotated[int, within(limits.SEED, help="The same seed gives the same result.")]
ModelName = Annotated[str | None, Option(metavar="<path>", help="A model file. Default: the shipped model.")]
Sim = Annotated[str, Option(help="The simulator: embedded or carla.")]
Host = Annotated[str, Option(help="The CARLA server's host.")]
Port = Annotated[int, within(limits.PORT, help="The CARLA server's port.")]
Samples = Annotated[int, within(limits.SAMPLES, help="Posterior samples a frame.")]
Policy = Annotated[str, Option(help="calibrated (the model's thresholds) or thesis (0.6, 0.7 and 0.45).")]
AllowMismatch = Annotated[
    bool,
    Option(
        "--allow-mismatch", help="Use a model that was calibrated on another simulator or camera, or with more samples."
    ),
]
SteeringScale = Annotated[
    float | None,
    Option(help="Road-wheel degrees for one unit of a recording's steering. Default: its header's, or 20."),
]
Fps = Annotated[float | None, Option(help="A recording's frames a second. Default: by its time stamps, or else 20.")]
StopRate = Annotated[
    float | None,
    Option(help="The chance of a needless stop in a drive (default 0.005), or in a second of DATA."),
]
Sources = Annotated[list[Path], Argument(help="Runs, or CSV files of trajectories with episode, x and y.")]
Centreline = Annotated[Path | None, Option(help="For CSV trajectories: a CSV file with x and y, in metres.")]
HalfWidth = Annotated[float | None, Option(help="Metres either side of the route that are safe. Default: the run's.")]
Horizon = Annotated[float | None, Option(help="Judge only the first so many seconds of each episode.")]
Finish = Annotated[float | None, Option(help="For CSV trajectories: metres along the centreline that complete one.")]
MaxJump = Annotated[float | None, Option(help="For CSV trajectories: the most metres between two points of one.")]

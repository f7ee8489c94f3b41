"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON object on stdout, and nothing else there.")]
Seed = Annotated[int, Option(min=0, max=2**40, help="The same seed gives the same result.")]
ModelPath = Annotated[Path | None, Option("--model", help="A model file. Default: the shipped model.")]
Sim = Annotated[str, Option(help="The simulator: embedded or carla.")]
Host = Annotated[str, Option(help="The CARLA server's host.")]
Port = Annotated[int, Option(min=1, max=65535, help="The CARLA server's port.")]
Samples = Annotated[int, Option(min=1, max=1_000_000, help="Posterior samples a frame.")]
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

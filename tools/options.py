"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON object on stdout, and nothing else there.")]
Seed = Annotated[int, Option(min=0, max=2**40, help="The same seed gives the same result.")]
ModelPath = Annotated[Path | None, Option("--model", help="A model file. Default: the shipped model.")]
Sim = Annotated[str, Option(help="The simulator: embedded or carla.")]
Host = Annotated[str, Option(help="The CARLA server's host.")]
Port = Annotated[int, Option(min=1, max=65535, help="The CARLA server's port.")]
Samples = Annotated[int, Option(min=1, max=1_000_000, help="Posterior samples a frame.")]

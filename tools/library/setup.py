"""Make the environment that CARLA's client runs in."""

from inspect import Parameter
from pathlib import Path
from typing import Annotated

from ...scenarios.carla.installing import set_up
from ...settings import choose
from .options import (
    Option,
)
from .result import Result


class SetupResult(Result):
    python: str  # these two are versions
    carla: str | None
    interpreter: str

    def __str__(self) -> str:
        return f"CARLA's client {self.carla} is ready, on Python {self.python}: {self.interpreter}"


def setup(
    what: Annotated[str, Option("What to set up: carla.", default=Parameter.empty)] = "carla",
    *,
    python: Annotated[
        str | Path | None,
        Option("A Python from 3.10 to 3.12, perhaps with your own client. Default: look.", metavar="PATH"),
    ] = None,
) -> SetupResult:
    """Use the interpreter `python`, or look for one. An environment that is already made is only found."""
    choose(what, ["carla"], "thing to set up")
    ready = set_up(python)
    return SetupResult(python=ready.version, carla=ready.carla, interpreter=ready.path)

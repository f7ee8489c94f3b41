"""Make the environment that CARLA's client runs in."""

from pathlib import Path

from ...scenarios.carla.installing import set_up
from ...settings import choose
from .result import Result


class SetupResult(Result):
    python: str  # these two are versions
    carla: str | None
    interpreter: str

    def __str__(self) -> str:
        return f"CARLA's client {self.carla} is ready, on Python {self.python}: {self.interpreter}"


def setup(what: str = "carla", *, python: str | Path | None = None) -> SetupResult:
    """Use the interpreter `python`, or look for one. An environment that is already made is only found."""
    choose(what, ["carla"], "thing to set up")
    ready = set_up(python)
    return SetupResult(python=ready.version, carla=ready.carla, interpreter=ready.path)

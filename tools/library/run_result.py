"""The base of the results of the calls that log a run."""

from typing import Annotated

from pydantic import PlainSerializer

from ...monitor.run import Run
from .result import Result


class RunResult(Result):
    """It stands for the run's folder wherever a path is taken."""

    run: Annotated[Run, PlainSerializer(lambda run: str(run.folder))]

    def __fspath__(self) -> str:
        return str(self.run.folder)

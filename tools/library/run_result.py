"""What the results of the calls that log a run have in common."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import PlainSerializer

from ...monitor.run import Run
from ...settings import Settings
from .result import Result


class RunResult(Result):
    """It stands for the run's folder wherever a path is taken."""

    run: Annotated[Run, PlainSerializer(lambda run: str(run.folder))]

    def __fspath__(self) -> str:
        return str(self.run.folder)


class Latency(Settings):
    p50: float
    p99: float


class MonitoredResult(RunResult):
    frames: int
    warnings: Mapping[str, int]  # the frames at each level
    causes: Mapping[str, int]  # the warned frames of each
    latency_ms: Latency  # from the camera's image to the control

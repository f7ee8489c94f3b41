"""Run the monitor over footage."""

from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

from ..monitor.agent import Step, Ticket, run_agent
from ..monitor.drivers import NetworkDriver
from ..monitor.driving import Tally, describe
from ..monitor.monitor import Monitor
from ..monitor.recorder import Recorder
from ..monitor.worlds import Recorded
from ..monitor.writer import RunWriter
from ..progress import Progress, silent
from .footage import Footage


@dataclass
class _Errors:
    """Of the predictive mean against the recorded steering, in degrees."""

    count: int = 0
    absolute: float = 0.0
    squared: float = 0.0
    straight: float = 0.0

    def __call__(self, step: Step) -> None:
        seen, judgement = step.observation, step.decision.judgement
        wanted = seen.reference if isfinite(seen.reference) else seen.recorded
        if judgement and isfinite(error := judgement.mean_steering - wanted):
            self.count += 1
            self.absolute += abs(error)
            self.squared += error**2
            self.straight += wanted**2

    def summary(self) -> dict[str, float | None]:
        sums = {"steering_mae": self.absolute, "steering_mse": self.squared, "straight_mse": self.straight}
        return {name: total / self.count if self.count else None for name, total in sums.items()}


def replay(
    footage: Footage, monitor: Monitor, out: Path, *, seed: int = 0, model_name: str = "", progress: Progress = silent
) -> dict[str, Any]:
    """Judge every frame and log the result. The monitor should not be acting: the recorded car never stopped."""
    tally, errors, total = Tally(), _Errors(), footage.frames
    settings = {"source": str(footage.path), "origin": footage.origin.model_dump()}
    with RunWriter.create(out, "replay", settings) as writer, Recorder(writer.add) as recorder:
        writer.add_cell(0, describe(footage.path.resolve().name, None, monitor, model_name), monitor.model)
        listeners = [recorder, tally, errors, lambda _: progress("Replaying", tally.frames, total)]
        for number, stretch in enumerate(footage.stretches):
            world = Recorded(stretch.observations(), Ticket(number, 0, stretch.seed + seed))
            run_agent(world, NetworkDriver(monitor, world.tickets), listeners)
    return {**tally.summary(), "warned_frames": sum(tally.warnings.values()), **errors.summary()}

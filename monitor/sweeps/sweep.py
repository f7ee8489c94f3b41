"""Running a sweep, from its start or from where it was interrupted."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from math import inf
from pathlib import Path
from time import monotonic

from ...errors import SteerwatchError
from ...progress import Progress, silent
from ..log.writer import RunWriter
from ..logformat import LogChunk
from ..run import Run, is_run
from ..safety.logged import shows_safety
from .jobs import CellSetup, Job, NotDriven
from .plan import Study
from .pool import Resources, WorkerPool
from .schedule import Schedule
from .store import claimed


@dataclass(frozen=True)
class SweepRun:
    folder: Path
    frames: int  # of the episodes that count: each cell's, up to its first missing one
    seconds: float  # that this call took
    driven: int  # episodes, in this call
    finished: bool  # False if the budget ran out first


def sweep(
    study: Study,
    out: Path,
    resources: Resources | None = None,
    *,
    budget: float = inf,
    progress: Progress = silent,
    warn: Callable[[str], None] = lambda _: None,
) -> SweepRun:
    """Drive until every cell's stopping rule is met, or for at most `budget` seconds."""
    began = monotonic()
    resources = resources or Resources()
    site = resources.sites[0]
    if not (is_run(out) or site.allow_mismatch):
        study.require_calibrated_samples()
    winding_up = min(1 + budget / 100, 30)  # seconds to stop the workers and sum up
    deadline = began + budget - winding_up
    report_every = max(0.5, len(study.cells) / 50)  # seconds; a report takes longer with more cells
    report_at = 0.0
    with claimed(study, site.sim, out) as (writer, schedule):
        run = Run(out)
        results = _Results(run, writer, schedule, warn)
        if not schedule.finished:
            progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
            with closing(WorkerPool(study, resources, run, warn)) as pool:
                for job, message in pool.run(schedule, deadline):
                    results.add(job, message)
                    is_episode = not isinstance(message, CellSetup)
                    if is_episode and (monotonic() > report_at or schedule.finished):
                        report_at = monotonic() + report_every
                        progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
    frames = sum(steps for episode, _, _, steps, _ in Run(out).episode_rows() if schedule.counts(episode))
    return SweepRun(out, frames, round(monotonic() - began, 2), results.driven, schedule.finished)


class _Results:
    """Puts what the workers send into the log and the schedule."""

    def __init__(self, run: Run, writer: RunWriter, schedule: Schedule, warn: Callable[[str], None]) -> None:
        self._writer = writer
        self._schedule = schedule
        self._warn = warn
        self._simulator = run.settings.get("simulator")
        self._routed = {number for number, cell in run.cells.items() if cell.route}
        self.driven = 0

    def add(self, job: Job, message: CellSetup | LogChunk | NotDriven) -> None:
        match message:
            case LogChunk(key):
                self._writer.add(message)
                self._schedule.record(key.episode, shows_safety(message.outcome, message.doubt))
                self.driven += 1
            case NotDriven(key, reason):
                self._writer.add_blocked(key)
                self._schedule.record(key.episode, safe=False)
                self._warn(f"Episode {key.episode} was not driven, and counts as undecided. {reason}")
            case CellSetup():
                self._set_up_cell(job, message)

    def _set_up_cell(self, job: Job, setup: CellSetup) -> None:
        simulator = setup.simulator.model_dump()
        if self._simulator is None:
            self._simulator = simulator
            self._writer.set({"simulator": simulator})
        if simulator != self._simulator:
            raise SteerwatchError(
                f"{self._writer.folder} was begun on {self._simulator}, and this is {simulator}. "
                "Use one simulator for a sweep."
            )
        number = job.keys[0].cell
        if number not in self._routed:
            planned = {"route": setup.route, "town": setup.town, "lanes": setup.lanes}
            self._writer.add_cell(number, job.cell.model_copy(update=planned))
            self._routed.add(number)

"""Running a sweep, from its start or from where it was interrupted."""

from collections.abc import Callable
from contextlib import closing
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from ...errors import SteerwatchError
from ...progress import Progress, silent
from ..log.writer import RunWriter
from ..logformat import LogChunk
from ..run import Run, is_run
from ..safety.estimates import summarise
from ..safety.evidence import from_run
from ..safety.logged import shows_safety
from .jobs import CellSetup, Job, NotDriven
from .plan import Study
from .pool import Resources, WorkerPool
from .schedule import Schedule
from .store import claimed


class _Keeper:
    """Puts what the workers send into the log and the schedule."""

    def __init__(self, run: Run, writer: RunWriter, schedule: Schedule, warn: Callable[[str], None]) -> None:
        self._writer = writer
        self._schedule = schedule
        self._warn = warn
        self._simulator = run.settings.get("simulator")
        self._routed = {number for number, cell in run.cells.items() if cell.route}
        self.driven = 0

    def keep(self, job: Job, message: CellSetup | LogChunk | NotDriven) -> None:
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
                self._stage(job, message)

    def _stage(self, job: Job, stage: CellSetup) -> None:
        found = stage.simulator.model_dump()
        if self._simulator is None:
            self._simulator = found
            self._writer.set({"simulator": found})
        if found != self._simulator:
            raise SteerwatchError(
                f"{self._writer.folder} was begun on {self._simulator}, and this is {found}. "
                "Use one simulator for a sweep."
            )
        if (number := job.keys[0].cell) not in self._routed:
            planned = {"route": stage.route, "town": stage.town, "lanes": stage.lanes}
            self._writer.add_cell(number, job.cell.model_copy(update=planned))
            self._routed.add(number)


def sweep(
    study: Study,
    out: Path,
    resources: Resources | None = None,
    *,
    budget: float = inf,
    progress: Progress = silent,
    warn: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    """Drive until every cell's stopping rule is met, or for at most `budget` seconds."""
    began = monotonic()
    resources = resources or Resources()
    site = resources.sites[0]
    if not (is_run(out) or site.allow_mismatch):
        study.require_calibrated_samples()
    deadline = began + budget - min(1 + budget / 100, 30)  # leaves time to stop the workers and sum up
    with claimed(study, site.sim, out) as (writer, schedule):
        keeper = _Keeper(Run(out), writer, schedule, warn)
        report_at = 0.0
        if not schedule.finished:
            progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
            with closing(WorkerPool(study, resources, writer.folder, warn)) as crew:
                for job, message in crew.run(schedule, deadline):
                    keeper.keep(job, message)
                    if not isinstance(message, CellSetup) and (monotonic() > report_at or schedule.finished):
                        report_at = monotonic() + max(0.5, len(study.cells) / 50)
                        progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
    cells = from_run(Run(out))
    return {
        **summarise(cells),
        "frames": sum(int(cell.steps.sum()) for cell in cells),
        "seconds": round(monotonic() - began, 2),
        "driven": keeper.driven,
        "finished": schedule.finished,
    }

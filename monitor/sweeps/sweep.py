"""Running a sweep, from its start or from where it was interrupted."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import monotonic

from ...errors import SteerwatchError
from ...progress import Progress, silent
from ..log.writer import RunWriter
from ..logformat import BLOCKED, LogChunk
from ..run import Run, is_run
from ..safety.logged import counted_as
from .jobs import Agenda, CellSetup, NotDriven
from .plan import Study
from .pool import Resources, WorkerPool
from .schedule import Schedule
from .store import BACKLOG, claimed, extended, resumed, settings_of


@dataclass(frozen=True)
class Shift:
    """One call's part in a sweep: on what it drives, for how many seconds at most, and whom it tells."""

    resources: Resources = field(default_factory=Resources)
    budget: float = inf
    progress: Progress = silent
    warn: Callable[[str], None] = lambda _: None
    began: float = field(default_factory=monotonic)

    @property
    def sim(self) -> str:
        return self.resources.sites[0].sim

    @property
    def deadline(self) -> float:
        winding_up = min(1 + self.budget / 100, 30)  # seconds to stop the workers and sum up
        return self.began + self.budget - winding_up

    @property
    def seconds(self) -> float:
        return round(monotonic() - self.began, 2)

    def require_calibrated_samples(self, study: Study, out: Path) -> None:
        if not (is_run(out) or self.resources.sites[0].allow_mismatch):
            study.require_calibrated_samples()


@dataclass(frozen=True)
class SweepRun:
    folder: Path
    frames: int  # of the episodes that count: each cell's, up to its first missing one
    seconds: float  # that this call took
    driven: int  # episodes, in this call
    finished: bool  # False if the budget ran out first


def sweep(study: Study, out: Path, shift: Shift, kind: type[Schedule] = Schedule) -> SweepRun:
    """Drive until the schedule is finished, or the budget spent."""
    shift.require_calibrated_samples(study, out)
    report_every = max(0.5, len(study.cells) / 50)  # seconds; a report takes longer with more cells
    report_at = 0.0
    driven = 0
    with claimed(out, "sweep", settings_of(study, shift.sim), study, study.cells) as folder:
        study = extended(study, folder)
        schedule = resumed(study, shift.sim, folder, kind)
        with RunWriter(folder, backlog=BACKLOG) as writer:
            if study.rule.first:
                writer.set(settings_of(study, shift.sim))
            if not schedule.finished:
                shift.progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
            with closing(driving(study, schedule, writer, shift)) as results:
                for result in results:
                    is_driven = isinstance(result, LogChunk)
                    driven += is_driven
                    ending = (result.outcome, result.doubt) if is_driven else (None, BLOCKED)
                    schedule.record(result.key.episode, counted_as(*ending))
                    if monotonic() > report_at or schedule.finished:
                        report_at = monotonic() + report_every
                        shift.progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
    frames = sum(steps for episode, _, _, steps, _ in Run(out).episode_rows() if schedule.counts(episode))
    return SweepRun(out, frames, shift.seconds, driven, schedule.finished)


def driving(study: Study, agenda: Agenda, writer: RunWriter, shift: Shift) -> Generator[LogChunk | NotDriven]:
    """Each episode as the workers finish it, once it is in the log. The caller tells the agenda."""
    if agenda.finished:
        return
    run = Run(writer.folder)
    simulator = run.settings.get("simulator")
    routed = {number for number, cell in run.cells.items() if cell.route}
    with closing(WorkerPool(study, shift.resources, run, shift.warn)) as pool:
        for job, message in pool.run(agenda, shift.deadline):
            match message:
                case LogChunk():
                    writer.add(message)
                    yield message
                case NotDriven(key, reason):
                    writer.add_blocked(key)
                    shift.warn(f"Episode {key.episode} was not driven, and counts as undecided. {reason}")
                    yield message
                case CellSetup(info, route, town, lanes):
                    if simulator is None:
                        writer.set({"simulator": (simulator := info.model_dump())})
                    if simulator != info.model_dump():
                        raise SteerwatchError(
                            f"{writer.folder} was begun on {simulator}, and this is {info.model_dump()}. "
                            "Use one simulator for a sweep."
                        )
                    if (number := job.keys[0].cell) not in routed:
                        planned = job.cell.model_copy(update={"route": route, "town": town, "lanes": lanes})
                        writer.add_cell(number, planned, study.models[planned.model])
                        routed.add(number)

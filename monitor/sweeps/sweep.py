"""Running a sweep, from its start or from where it was interrupted."""

from collections.abc import Callable
from contextlib import closing
from math import inf
from pathlib import Path
from time import monotonic
from typing import Any

from ...errors import SteerwatchError
from ...progress import Progress, silent
from ..logformat import Piece
from ..run import Run
from ..safety.estimates import summarise
from ..safety.evidence import from_run
from .crew import Crew, Resources
from .plan import Study
from .store import claimed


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
    began, resources, driven = monotonic(), resources or Resources(), 0
    deadline = began + budget - min(1 + budget / 100, 30)  # leaves time to stop the workers and sum up
    with claimed(study, resources.sites[0].sim, out) as (writer, schedule):
        run = Run(out)
        simulator, routed = run.settings.get("simulator"), {number for number, cell in run.cells.items() if cell.route}
        report_at = 0.0
        if not schedule.finished:
            progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
            with closing(Crew(study, resources, run.folder, warn)) as crew:
                for job, message in crew.run(schedule, deadline):
                    if isinstance(message, Piece):
                        assert message.outcome is not None
                        writer.add(message)
                        schedule.record(message.ticket.episode, message.outcome.safe)
                        driven += 1
                        if monotonic() > report_at or schedule.finished:
                            report_at = monotonic() + max(0.5, len(study.cells) / 50)
                            progress("Driving episodes", sum(schedule.done), sum(schedule.likely))
                        continue
                    found = message.simulator.model_dump()
                    if simulator is None:
                        writer.set({"simulator": (simulator := found)})
                    if found != simulator:
                        raise SteerwatchError(
                            f"{out} was begun on {simulator}, and this is {found}. Use one simulator for a sweep."
                        )
                    if (number := job.tickets[0].cell) not in routed:
                        writer.add_cell(number, job.cell.model_copy(update={"route": message.route}))
                        routed.add(number)
    cells = from_run(Run(out))
    return {
        **summarise(cells),
        "frames": sum(int(cell.steps.sum()) for cell in cells),
        "seconds": round(monotonic() - began, 2),
        "driven": driven,
        "finished": schedule.finished,
    }

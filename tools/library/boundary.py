"""Find the furthest value of a parameter at which the car is safe."""

from typing import Annotated

from ...errors import SteerwatchError
from ...monitor.questions.boundary import BoundarySchedule, Limit, as_boundary, described, error_for, values_between
from ...monitor.run import Run
from ...monitor.sweeps.plan import Plan, prepare
from ...monitor.sweeps.pool import Resources
from ...monitor.sweeps.sweep import sweep
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR
from ...scenarios.varying import Value
from ...settings import checked
from ..question_text import boundary_text
from . import options
from . import workers as shared
from .arguments import as_name, as_path
from .axes import Axes, ranges
from .options import AllowMismatch, Host, OpenDrive, Option, Port, Sim, Weathers, within_limits
from .run_result import RunResult
from .safety import CellSafety


class BoundaryResult(RunResult):
    ROWS = "cells"

    key: str
    delta: float
    confidence: float
    limit: Value | None  # the furthest value that was shown safe, in every weather and for every model
    monotone: bool  # whether the episodes agree that safety only falls on the way there
    episodes: int
    grid_episodes: int  # that a Chernoff sweep of the same values takes
    limits: tuple[Limit, ...]  # for each weather and model
    cells: tuple[CellSafety, ...]
    seconds: float
    driven: int  # episodes, by this call
    finished: bool

    def __str__(self) -> str:
        ending = shared.shift_text(self.driven, self.seconds, self.finished, self.run.folder)
        return f"{boundary_text(self.to_dict())}\n{ending}"


@within_limits
def boundary(
    scenario: shared.OneScenario,
    *,
    vary: Annotated[Axes, Option("KEY=EASY..HARD: a key of the scenario, from where it is easiest.")],
    delta: Annotated[float, Option("The probability of safety that is to be shown.")],
    out: shared.Resumable,
    steps: Annotated[int, Option("Into which the range is cut.", options.Limit(2, 200))] = 10,
    weather: Weathers = None,
    opendrive: OpenDrive = None,
    model: shared.Models = None,
    monitor: shared.Acting = None,
    samples: shared.PlanSamples = None,
    confidence: shared.Confidence = None,
    seed: shared.PlanSeed = None,
    budget: shared.Budget = None,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    server: shared.Servers = None,
    restart: shared.Restart = None,
    patience: shared.Patience = 180,
    allow_mismatch: AllowMismatch = False,
    began: float | None = None,
    progress: Progress = silent,
) -> BoundaryResult:
    """The same call resumes it. The other options are as for `sweep`."""
    axes = ranges(vary)
    if len(axes) != 1:
        raise SteerwatchError("A boundary is along one key. Give --vary once, or use `search` for several.")
    resources = Resources(
        shared.sites_of(sim, host, port, server, allow_mismatch), workers, scheduler, restart, patience
    )
    shift = shared.shift_of(resources, budget, began, progress)
    keys = shared.controller_keys(weather, model, opendrive) | {
        "scenarios": as_name(scenario),
        "vary": {key: values_between(*ends, steps) for key, ends in axes.items()},
        "delta": delta,
        "error": error_for(delta),
        "monitor": monitor,
        "samples": samples,
        "confidence": confidence,
        "seed": seed,
    }
    folder = as_path(out)
    plan = checked(Plan, {key: value for key, value in keys.items() if value is not None}, "The boundary")
    study = as_boundary(prepare(plan, folder))
    with shared.resumable(folder):
        swept = sweep(study, folder, shift, BoundarySchedule)
    run = Run(folder)
    return BoundaryResult(
        **described(run), run=run, seconds=swept.seconds, driven=swept.driven, finished=swept.finished
    )

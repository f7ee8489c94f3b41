"""Drive many episodes under many conditions."""

from dataclasses import asdict
from typing import Annotated

from ...errors import SteerwatchError
from ...monitor.run import Run
from ...monitor.safety.evidence import from_run
from ...monitor.safety.repeats import counted_once
from ...monitor.sweeps.plan import load_plan, prepare
from ...monitor.sweeps.pool import Resources
from ...monitor.sweeps.sweep import sweep as run_sweep
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR
from ..safety_text import duration
from . import workers as shared
from .arguments import Location, Name, OneOrMore, as_list, as_name, as_path
from .axes import Axes, listed
from .options import AllowMismatch, Chernoff, Host, JUnit, OpenDrive, Option, Port, Sim, Weathers, within_limits
from .result import Result
from .run_result import RunResult
from .safety import SafetyTable, require_claims, table_of


class SweepResult(RunResult, SafetyTable):
    ROWS = "cells"

    frames: int
    seconds: float
    driven: int  # episodes, by this call
    finished: bool

    def __str__(self) -> str:
        lines = [super().__str__(), shared.shift_text(self.driven, self.seconds, self.finished, self.run.folder)]
        if any(cell.scenario and cell.scenario.family for cell in self.run.cells.values()):
            lines.append(f"`steerwatch safety {self.run.folder}` scores the benchmark.")
        return "\n".join(lines)


class SweepForecast(Result):
    cell_count: int
    workers: int
    done: int
    episodes: int  # that are left, at most
    seconds: float
    fewest_episodes: int
    fewest_seconds: float

    def __str__(self) -> str:
        least = f"{self.fewest_episodes:,} episodes in about {duration(self.fewest_seconds)}"
        most = f"{self.episodes:,} episodes in about {duration(self.seconds)}"
        left = most if least == most else f"from {least} to {most}"
        return f"Cells: {self.cell_count}. Workers: {self.workers}. Done: {self.done:,}. Left: {left}."


@within_limits
def sweep(
    scenarios: Annotated[OneOrMore[Name], Option("Scenarios' names or files, or one plan's name or file.")],
    *,
    out: Annotated[
        Location | None, Option("A new folder for the log, or this sweep's own to resume or extend it.")
    ] = None,
    only: Annotated[
        OneOrMore[str] | None, Option("Of a benchmark: a group, a family, tuning or held_out. May be repeated.")
    ] = None,
    weather: Weathers = None,
    noise: Annotated[OneOrMore[float] | None, Option("Sensor noise, 0 to 1. May be repeated.")] = None,
    severity: Annotated[OneOrMore[float] | None, Option("Of an impairment, 0 to 1. May be repeated.")] = None,
    vary: Annotated[Axes | None, Option("KEY=V1,V2,... for any key of the scenario. May be repeated.")] = None,
    opendrive: OpenDrive = None,
    model: shared.Models = None,
    policy: Annotated[OneOrMore[str] | None, Option("calibrated (the default) or thesis. May be repeated.")] = None,
    monitor: shared.Acting = None,
    on_and_off: Annotated[bool, Option("Drive with the monitor and without it.")] = False,
    samples: shared.PlanSamples = None,
    delta: Annotated[float | None, Option("Claim this safety of every cell, and stop each once it is decided.")] = None,
    junit: JUnit = None,
    chernoff: Chernoff = False,
    error: Annotated[float | None, Option("Of each cell's estimate. Default: 0.05.")] = None,
    confidence: shared.Confidence = None,
    stop: Annotated[str | None, Option("chernoff (the default), sequential, or decided (that with claims).")] = None,
    episodes: Annotated[int | None, Option("A fixed count for each cell, in place of --error.")] = None,
    seed: shared.PlanSeed = None,
    dry_run: Annotated[bool, Option("Give the episode count and likely duration only.")] = False,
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
) -> SweepResult | SweepForecast:
    """Sweep some scenarios, or one plan, whose keys the options replace. The same call resumes a sweep in `out`.

    `budget` is in seconds, or a text such as "1h30m". It runs from `began`, a `time.monotonic()`, or else from now.
    """
    if episodes is not None and error is not None:
        raise SteerwatchError("--episodes and --error both set the episode count. Give one.")
    resources = Resources(
        shared.sites_of(sim, host, port, server, allow_mismatch), workers, scheduler, restart, patience
    )
    shift = shared.shift_of(resources, budget, began, progress)
    plan_keys = shared.controller_keys(weather, model, opendrive) | {
        "only": as_list(only) or None,
        "noise": as_list(noise) or None,
        "severities": as_list(severity) or None,
        "vary": listed(vary) or None,
        "policies": as_list(policy) or None,
        "monitor": [True, False] if on_and_off else monitor,
        "samples": samples,
        "delta": delta,
        "error": error,
        "confidence": confidence,
        "stop": stop,
        "episodes": episodes,
        "seed": seed,
    }
    folder = as_path(out) if out else None
    study = prepare(load_plan(list(map(as_name, as_list(scenarios))), plan_keys), folder)
    if dry_run:
        from ...monitor.sweeps.forecast import forecast

        return SweepForecast(**asdict(forecast(study, resources, folder)))
    if folder is None:
        raise SteerwatchError("Give --out FOLDER for the sweep's log, or --dry-run to see its size.")
    require_claims(junit, any(goal.claims for goal in study.goals))

    with shared.resumable(folder, f", and `steerwatch safety {folder}` shows the result so far"):
        swept = run_sweep(study, folder, shift)
        run = Run(folder)
        table = table_of(counted_once(from_run(run)), study.delta, junit=junit)
    figures = {key: value for key, value in asdict(swept).items() if key != "folder"}
    return SweepResult(**table, **figures, run=run, chernoff=chernoff)

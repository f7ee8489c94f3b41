"""Drive many episodes under many conditions."""

import logging
import re
from dataclasses import asdict
from math import inf
from time import monotonic
from typing import Annotated

from ...errors import SteerwatchError
from ...interrupts import if_interrupted
from ...monitor.run import Run, is_run
from ...monitor.safety.estimates import summarise
from ...monitor.safety.evidence import from_run
from ...monitor.sweeps.jobs import Site
from ...monitor.sweeps.plan import load_plan, prepare
from ...monitor.sweeps.pool import Resources
from ...monitor.sweeps.sweep import sweep as run_sweep
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR, capabilities, simulator_named
from ..safety_text import duration
from .arguments import Location, Name, OneOrMore, as_list, as_name, as_path
from .options import (
    PORT,
    SECONDS,
    AllowMismatch,
    Host,
    Limit,
    Option,
    Port,
    Sim,
    Weathers,
    within_limits,
)
from .result import Result
from .run_result import RunResult
from .safety import SafetyTable

SECONDS_IN = {"h": 3600, "m": 60, "min": 60, "s": 1}


class SweepResult(RunResult, SafetyTable):
    ROWS = "cells"

    frames: int
    seconds: float
    driven: int  # episodes, by this call
    finished: bool

    def __str__(self) -> str:
        ending = "" if self.finished else "The budget is spent. The same command goes on from here.\n"
        drove = f"Drove {self.driven:,} episodes in {duration(self.seconds)}"
        lines = [super().__str__(), f"{ending}{drove}. Log: {self.run.folder}"]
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
    out: Annotated[Location | None, Option("A new folder for the log, or this sweep's own to resume it.")] = None,
    only: Annotated[
        OneOrMore[str] | None, Option("Of a benchmark: a group, a family, tuning or held_out. May be repeated.")
    ] = None,
    weather: Weathers = None,
    noise: Annotated[OneOrMore[float] | None, Option("Sensor noise, 0 to 1. May be repeated.")] = None,
    severity: Annotated[OneOrMore[float] | None, Option("Of an impairment, 0 to 1. May be repeated.")] = None,
    model: Annotated[OneOrMore[Name] | None, Option("A model file, or `shipped`. May be repeated.")] = None,
    policy: Annotated[OneOrMore[str] | None, Option("calibrated (the default) or thesis. May be repeated.")] = None,
    monitor: Annotated[bool | None, Option("Whether warnings act on the car. Default: they do.")] = None,
    on_and_off: Annotated[bool, Option("Drive with the monitor and without it.")] = False,
    samples: Annotated[int | None, Option("Posterior samples a frame. Default: 738.")] = None,
    error: Annotated[float | None, Option("Of each cell's estimate. Default: 0.05.")] = None,
    confidence: Annotated[float | None, Option("Default: 0.95.")] = None,
    stop: Annotated[str | None, Option("chernoff (the default) or sequential.")] = None,
    episodes: Annotated[int | None, Option("A fixed count for each cell, in place of --error.")] = None,
    seed: Annotated[int | None, Option("The same seed gives the same result. Default: 0.")] = None,
    dry_run: Annotated[bool, Option("Give the episode count and likely duration only.")] = False,
    budget: Annotated[str | float | None, Option("Stop within this time, such as 10h, 90m or 45s.")] = None,
    workers: Annotated[int | None, Option("Default: one for each core.", Limit(1, 1000))] = None,
    scheduler: Annotated[str | None, Option("Run on the Dask cluster at this address.")] = None,
    sim: Sim = DEFAULT_SIMULATOR,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    server: Annotated[OneOrMore[str] | None, Option("HOST:PORT of a CARLA server. May be repeated.")] = None,
    restart: Annotated[str | None, Option("A command that restarts the server at {host} and {port}.")] = None,
    patience: Annotated[float, Option("Seconds that a step, or a restart, may take.", Limit(1, whole=False))] = 180,
    allow_mismatch: AllowMismatch = False,
    began: float | None = None,
    progress: Progress = silent,
) -> SweepResult | SweepForecast:
    """Sweep some scenarios, or one plan, whose keys the options replace. The same call resumes a sweep in `out`.

    `budget` is in seconds, or a text such as "1h30m". It runs from `began`, a `time.monotonic()`, or else from now.
    """
    deadline = (began or monotonic()) + _seconds(budget)
    sim = simulator_named(sim)
    if server and not capabilities(sim).remote:
        raise SteerwatchError("--server names a CARLA server. Add --sim carla.")
    if episodes is not None and error is not None:
        raise SteerwatchError("--episodes and --error both set the episode count. Give one.")
    addresses = list(map(_address, as_list(server))) or [(host, port)]
    sites = [Site(sim, *address, allow_mismatch) for address in addresses]
    resources = Resources(sites, workers, scheduler, restart, patience)
    plan_keys = {
        "only": as_list(only) or None,
        "weathers": as_list(weather) or None,
        "noise": as_list(noise) or None,
        "severities": as_list(severity) or None,
        "models": list(map(as_name, as_list(model))) or None,
        "policies": as_list(policy) or None,
        "monitor": [True, False] if on_and_off else monitor,
        "samples": samples,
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

    resuming = f"The same command resumes, and `steerwatch safety {folder}` shows the result so far."
    warn = logging.getLogger(__name__).warning
    with if_interrupted(lambda: resuming if is_run(folder) else ""):
        swept = run_sweep(study, folder, resources, budget=deadline - monotonic(), progress=progress, warn=warn)
        run = Run(folder)
        summary = summarise(from_run(run))
    return SweepResult(
        **summary, frames=swept.frames, seconds=swept.seconds, driven=swept.driven, finished=swept.finished, run=run
    )


def _seconds(budget: str | float | None) -> float:
    if budget is None:
        return inf
    if not isinstance(budget, str):
        SECONDS.require("budget", budget)
        return budget
    part = r"(\d+(?:\.\d+)?) ?(h|min|m|s) ?"
    if not re.fullmatch(f"(?:{part})+", budget.lower()):
        raise SteerwatchError(f"Cannot read the budget {budget!r}. Write it with a unit, as 10h, 1h30m or 45s.")
    return sum(float(amount) * SECONDS_IN[unit] for amount, unit in re.findall(part, budget.lower()))


def _address(server: str) -> tuple[str, int]:
    host, _, port = server.rpartition(":")
    if not (host and port.isdecimal() and PORT.allows(int(port))):
        raise SteerwatchError(f"Cannot read the server {server!r}. Write HOST:PORT, as 127.0.0.1:2000.")
    return host, int(port)

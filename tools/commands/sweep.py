import re
import sys
from collections.abc import Callable
from math import inf
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Argument, Exit, Option

from ...errors import SteerwatchError
from ...progress import Progress
from ..options import AllowMismatch, AsJson, Host, Port, Sim
from ..output import finish, note, progress_bars
from ..safety_text import duration, table

UNITS = {"h": 3600, "m": 60, "min": 60, "s": 1}
LINE_EVERY = 60  # seconds between lines of progress, where there is no terminal


def sweep(
    scenarios: Annotated[list[str], Argument(help="Scenarios' names or files, or one plan's name or file.")],
    out: Annotated[Path | None, Option(help="A new folder for the log, or this sweep's own to resume it.")] = None,
    weather: Annotated[list[str] | None, Option(help="May be repeated. Default: ClearNoon.")] = None,
    noise: Annotated[list[float] | None, Option(help="Sensor noise, 0 to 1. May be repeated.")] = None,
    severity: Annotated[list[float] | None, Option(help="Of an impairment, 0 to 1. May be repeated.")] = None,
    model: Annotated[list[str] | None, Option(help="A model file, or `shipped`. May be repeated.")] = None,
    policy: Annotated[list[str] | None, Option(help="calibrated (the default) or thesis. May be repeated.")] = None,
    monitor: Annotated[bool | None, Option(help="Whether warnings act on the car. Default: they do.")] = None,
    on_and_off: Annotated[bool, Option("--on-and-off", help="Drive with the monitor and without it.")] = False,
    samples: Annotated[int | None, Option(help="Posterior samples a frame. Default: 738.")] = None,
    error: Annotated[float | None, Option(help="Of each cell's estimate. Default: 0.05.")] = None,
    confidence: Annotated[float | None, Option(help="Default: 0.95.")] = None,
    stop: Annotated[str | None, Option(help="chernoff (the default) or sequential.")] = None,
    episodes: Annotated[int | None, Option(help="A fixed count for each cell, in place of --error.")] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same result. Default: 0.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Give the episode count and likely duration only.")] = False,
    budget: Annotated[str | None, Option(help="Stop within this time, such as 10h, 90m or 45s.")] = None,
    workers: Annotated[int | None, Option(min=1, max=1000, help="Default: one for each core.")] = None,
    scheduler: Annotated[str | None, Option(help="Run on the Dask cluster at this address.")] = None,
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    server: Annotated[list[str] | None, Option(help="HOST:PORT of a CARLA server. May be repeated.")] = None,
    restart: Annotated[str | None, Option(help="A command that restarts the server at {host} and {port}.")] = None,
    patience: Annotated[float, Option(min=1, help="Seconds that a step, or a restart, may take.")] = 180,
    allow_mismatch: AllowMismatch = False,
    as_json: AsJson = False,
) -> None:
    """Drive many episodes under many conditions. The same command resumes after an interruption."""
    deadline = monotonic() + (_seconds(budget) if budget is not None else inf)
    from ...monitor.sweeps.jobs import Site
    from ...monitor.sweeps.plan import load_plan, prepare
    from ...monitor.sweeps.pool import Resources
    from ...monitor.sweeps.sweep import sweep as run
    from ...settings import choose

    sim = choose(sim, ("embedded", "carla"), "simulator")
    if server and sim == "embedded":
        raise SteerwatchError("--server names a CARLA server. Add --sim carla.")
    if episodes is not None and error is not None:
        raise SteerwatchError("--episodes and --error both set the episode count. Give one.")
    sites = [Site(sim, *place, allow_mismatch) for place in (map(_address, server) if server else [(host, port)])]
    resources = Resources(sites, workers, scheduler, restart, patience)
    axes = {"weathers": weather, "noise": noise, "severities": severity, "models": model, "policies": policy}
    flags = {key: values or None for key, values in axes.items()} | {
        "monitor": [True, False] if on_and_off else monitor,
        "samples": samples,
        "error": error,
        "confidence": confidence,
        "stop": stop,
        "episodes": episodes,
        "seed": seed,
    }
    study = prepare(load_plan(scenarios, flags))
    if dry_run:
        from ...monitor.sweeps.forecast import forecast

        plan = forecast(study, resources, out)
        amounts = [
            f"{plan[f'{end}episodes']:,} episodes in about {duration(plan[f'{end}seconds'])}" for end in ("fewest_", "")
        ]
        amount = amounts[1] if len(set(amounts)) == 1 else f"from {amounts[0]} to {amounts[1]}"
        text = f"Cells: {plan['cell_count']}. Workers: {plan['workers']}. Done: {plan['done']:,}. Left: {amount}."
        return finish(plan, text, as_json)
    if out is None:
        raise SteerwatchError("Give --out FOLDER for the sweep's log, or --dry-run to see its size.")

    try:
        with progress_bars() as bars:
            progress = bars if sys.stderr.isatty() else _lines(note)
            result = run(study, out, resources, budget=deadline - monotonic(), progress=progress, warn=note)
    except KeyboardInterrupt:
        note(f"Interrupted. The same command resumes, and `steerwatch safety {out}` shows the result so far.")
        raise Exit(130) from None
    ending = "" if result["finished"] else "The budget is spent. The same command goes on from here.\n"
    text = f"{table(result)}\n{ending}Drove {result['driven']:,} episodes in {duration(result['seconds'])}. Log: {out}"
    return finish({**result, "run": str(out)}, text, as_json)


def _seconds(budget: str) -> float:
    part = r"(\d+(?:\.\d+)?) ?(h|min|m|s) ?"
    if not re.fullmatch(f"(?:{part})+", budget.lower()):
        raise SteerwatchError(f"Cannot read the budget {budget!r}. Write it with a unit, as 10h, 1h30m or 45s.")
    return sum(float(amount) * UNITS[unit] for amount, unit in re.findall(part, budget.lower()))


def _address(server: str) -> tuple[str, int]:
    host, _, port = server.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise SteerwatchError(f"Cannot read the server {server!r}. Write HOST:PORT, as 127.0.0.1:2000.")
    return host, int(port)


def _lines(say: Callable[[str], None]) -> Progress:
    """Progress for a log file."""
    said: list[tuple[float, int]] = []

    def report(stage: str, done: int, total: int) -> None:
        now = monotonic()
        if not said:
            say(f"{stage}: {done:,} of {total:,}")
        elif now - said[-1][0] >= LINE_EVERY and done > said[0][1]:
            left = (total - done) * (now - said[0][0]) / (done - said[0][1])
            say(f"{stage}: {done:,} of {total:,}, about {duration(left)} left")
        else:
            return
        said[1:] = [(now, done)]

    return report

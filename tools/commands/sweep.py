import sys
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Argument, Option

from ..library import limits
from ..options import (
    AllowMismatch,
    AsJson,
    Host,
    Port,
    Sim,
    within,
)
from ..output import call_and_print, note
from ..safety_text import duration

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
    workers: Annotated[int | None, within(limits.WORKERS, help="Default: one for each core.")] = None,
    scheduler: Annotated[str | None, Option(help="Run on the Dask cluster at this address.")] = None,
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    server: Annotated[list[str] | None, Option(help="HOST:PORT of a CARLA server. May be repeated.")] = None,
    restart: Annotated[str | None, Option(help="A command that restarts the server at {host} and {port}.")] = None,
    patience: Annotated[float, within(limits.PATIENCE, help="Seconds that a step, or a restart, may take.")] = 180,
    allow_mismatch: AllowMismatch = False,
    as_json: AsJson = False,
) -> None:
    """Drive many episodes under many conditions. The same command resumes after an interruption."""
    call_and_print("sweep", locals(), began=monotonic(), progress=None if sys.stderr.isatty() else ProgressLines())


class ProgressLines:
    """Progress for a log file: a line at the start, and then one now and again with the time left."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None  # when, and how much was done by then
        self._due = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = monotonic()
        line = f"{stage}: {done:,} of {total:,}"
        if self._first is None:
            self._first = now, done
        else:
            began, done_before = self._first
            if now < self._due or done <= done_before:
                return
            line += f", about {duration((total - done) * (now - began) / (done - done_before))} left"
        note(line)
        self._due = now + LINE_EVERY

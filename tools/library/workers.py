"""The options that `sweep`, `boundary` and `search` share: who drives, where, and for how long."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from ...errors import SteerwatchError
from ...interrupts import if_interrupted
from ...monitor.run import is_run
from ...monitor.sweeps.jobs import Site
from ...monitor.sweeps.pool import Resources
from ...monitor.sweeps.sweep import Shift
from ...progress import Progress
from ...scenarios.backends import capabilities, simulator_named
from ..safety_text import duration
from .arguments import Location, Name, OneOrMore, as_list, as_name
from .options import PORT, SECONDS, Limit, Option

SECONDS_IN = {"h": 3600, "m": 60, "min": 60, "s": 1}

OneScenario = Annotated[Name, Option("A built-in scenario's name, or a TOML or OpenSCENARIO file.")]
Resumable = Annotated[Location, Option("A new folder for the log, or this command's own to resume it.")]
Models = Annotated[OneOrMore[Name] | None, Option("A model file, or `shipped`. May be repeated.")]
Acting = Annotated[bool | None, Option("Whether warnings act on the car. Default: they do.")]
PlanSamples = Annotated[int | None, Option("Posterior samples a frame. Default: 738.")]
PlanSeed = Annotated[int | None, Option("The same seed gives the same result. Default: 0.")]
Confidence = Annotated[float | None, Option("Default: 0.95.")]
Budget = Annotated[str | float | None, Option("Stop within this time, such as 10h, 90m or 45s.")]
Workers = Annotated[int | None, Option("Default: one for each core.", Limit(1, 1000))]
Scheduler = Annotated[str | None, Option("Run on the Dask cluster at this address.")]
Servers = Annotated[OneOrMore[str] | None, Option("HOST:PORT of a CARLA server. May be repeated.")]
Restart = Annotated[str | None, Option("A command that restarts the server at {host} and {port}.")]
Patience = Annotated[float, Option("Seconds that a step, or a restart, may take.", Limit(1, whole=False))]


def sites_of(sim: str, host: str, port: int, servers: Any, allow_mismatch: bool) -> list[Site]:
    sim = simulator_named(sim)
    if servers and not capabilities(sim).remote:
        raise SteerwatchError("--server names a CARLA server. Add --sim carla.")
    addresses = list(map(_address, as_list(servers))) or [(host, port)]
    return [Site(sim, *address, allow_mismatch) for address in addresses]


def shift_of(resources: Resources, budget: str | float | None, began: float | None, progress: Progress) -> Shift:
    return Shift(resources, _seconds(budget), progress, logging.getLogger(__name__).warning, began or monotonic())


def controller_keys(weather: Any, model: Any, opendrive: Location | None) -> dict[str, Any]:
    """As a plan has them."""
    return {
        "weathers": as_list(weather) or None,
        "models": list(map(as_name, as_list(model))) or None,
        "opendrive": opendrive and as_name(opendrive),
    }


@contextmanager
def resumable(folder: Path, more: str = "") -> Iterator[None]:
    with if_interrupted(lambda: f"The same command resumes{more}." if is_run(folder) else ""):
        yield


def shift_text(driven: int, seconds: float, finished: bool, folder: Path) -> str:
    ending = "" if finished else "The budget is spent. The same command goes on from here.\n"
    return f"{ending}Drove {driven:,} episodes in {duration(seconds)}. Log: {folder}"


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

"""Hunt for failures over ranges of parameters."""

import shlex
from dataclasses import asdict
from typing import Annotated

from ...controllers.model import SHIPPED_NAME
from ...errors import SteerwatchError
from ...monitor.questions import search as hunting
from ...monitor.questions.failures import Failure, failures_of, save_scenario
from ...monitor.run import Run
from ...monitor.safety.logged import FAILED
from ...monitor.sweeps.plan import Plan, prepare
from ...monitor.sweeps.pool import Resources
from ...progress import Progress, silent
from ...scenarios.backends import DEFAULT_HOST, DEFAULT_PORT, DEFAULT_SIMULATOR
from ...scenarios.sources import Source
from ...settings import checked
from ...stats import DEFAULT_SAMPLES
from ..question_text import search_text
from . import workers as shared
from .arguments import as_name, as_path
from .axes import Axes, ranges
from .options import AllowMismatch, Host, Limit, OpenDrive, Option, Port, Sim, Weathers, within_limits
from .run_result import RunResult

MAX_KEYS = 30


class FoundFailure(Failure):
    command: str  # that drives it again


class SearchResult(RunResult):
    ROWS = "failures"

    episodes: int
    failed: int
    first_failure: int | None  # episodes that were driven until then, that one included
    failures: tuple[FoundFailure, ...]  # the mildest of each group
    seconds: float
    driven: int  # episodes, by this call
    finished: bool

    def __str__(self) -> str:
        ending = shared.shift_text(self.driven, self.seconds, self.finished, self.run.folder)
        return f"{search_text(self.to_dict())}\n{ending}"


@within_limits
def search(
    scenario: shared.OneScenario,
    *,
    vary: Annotated[Axes, Option("KEY=LOW..HIGH for any key of the scenario. May be repeated.")],
    out: shared.Resumable,
    episodes: Annotated[
        int, Option("In all. More go on from a finished search.", Limit(1, hunting.MAX_EPISODES))
    ] = 100,
    batch: Annotated[int, Option("Episodes chosen at once, and so the most workers busy.", Limit(1, 1000))] = 2,
    weather: Weathers = None,
    opendrive: OpenDrive = None,
    model: shared.Models = None,
    monitor: shared.Acting = None,
    samples: shared.PlanSamples = None,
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
) -> SearchResult:
    """The same call resumes it. It chooses among several weathers or models too. The rest is as for `sweep`."""
    resources = Resources(
        shared.sites_of(sim, host, port, server, allow_mismatch), workers, scheduler, restart, patience
    )
    shift = shared.shift_of(resources, budget, began, progress)
    keys = {"scenarios": as_name(scenario), "monitor": monitor, "samples": samples, "seed": seed}
    keys |= shared.controller_keys(weather, model, opendrive)
    folder = as_path(out)
    plan = checked(Plan, {key: value for key, value in keys.items() if value is not None}, "The search")
    study = prepare(plan, folder)
    source = Source(plan.scenarios[0], plan.opendrive)
    spans = {source.spelt(key): hunting.range_of(source, key, *ends) for key, ends in ranges(vary).items()}
    if not 1 <= len(spans) <= MAX_KEYS:
        raise SteerwatchError(f"A search is over 1 to {MAX_KEYS} keys. Give --vary KEY=LOW..HIGH for each.")
    with shared.resumable(folder):
        hunted = hunting.search(source, hunting.Space(ranges=spans, batch=batch), study, episodes, folder, shift)
    run = Run(folder)
    failures = failures_of(run)
    for failure in failures:
        save_scenario(run, failure)
    outcomes = [outcome for *_, outcome in run.episode_rows()]
    failed = [count for count, outcome in enumerate(outcomes, 1) if outcome in FAILED]
    return SearchResult(
        **asdict(hunted),
        run=run,
        episodes=len(outcomes),
        failed=len(failed),
        first_failure=min(failed, default=None),
        failures=tuple(FoundFailure(**dict(own), command=_command(run, own)) for own in failures),
    )


def _command(run: Run, failure: Failure) -> str:
    cell = run.cells[failure.episode]
    words = ["steerwatch", "drive", str(failure.scenario), "--seed", str(failure.seed)]
    words += ["--model", str(run.model_file(failure.episode))] * (cell.model_name != SHIPPED_NAME)
    words += ["--no-monitor"] * (not cell.monitor)
    words += ["--samples", str(cell.samples), "--allow-mismatch"] * (cell.samples != DEFAULT_SAMPLES)
    return shlex.join(words + ["--sim", run.settings["sim"]] * (run.settings["sim"] != DEFAULT_SIMULATOR))

"""How many episodes a sweep has left, and how long they will take."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, sumprod
from pathlib import Path
from time import perf_counter

from ...clock import RATE
from ...controllers.model import Model
from ...files import require_new
from ...scenarios.backends import open_simulator
from ...scenarios.episode import draw_episode
from ...scenarios.weather import WEATHERS
from ..log.recorder import Recorder
from ..logformat import Cell
from ..loop.agent import run_agent
from ..loop.drivers import NetworkDriver
from ..loop.environments import simulate
from ..monitor import Monitor
from ..run import is_run
from ..step import EpisodeKey
from .jobs import Site, scenario_of
from .plan import Study
from .pool import Resources
from .store import extended, resumed

SETTING_UP = 2.0  # seconds allowed for each episode on a server, to place the actors
TIMED_EPISODES = 4
MANY_SAMPLES = 10_000  # from which frames are slow enough to time on fewer


@dataclass(frozen=True)
class Forecast:
    cell_count: int
    workers: int
    done: int  # episodes
    episodes: int  # left, at most
    seconds: float
    fewest_episodes: int  # left, if each cell's safety stays as it is
    fewest_seconds: float


def forecast(study: Study, resources: Resources, out: Path | None = None) -> Forecast:
    """For episodes that run to the route's end. A server is taken to run in real time, and is not contacted."""
    site = resources.sites[0]
    done = [0] * len(study.cells)
    likely = [goal.likely({}) for goal in study.goals]
    if out and is_run(out):
        study = extended(study, out)
        schedule = resumed(study, site.sim, out)
        done = schedule.done
        likely = schedule.likely
    elif out and out.exists():
        require_new(out)
    elif not site.allow_mismatch:
        study.require_calibrated_samples()
    most = [count if count == had else study.rule.most for count, had in zip(likely, done, strict=True)]
    costs = list(_seconds_an_episode(study, site))

    def left(counts: list[int]) -> tuple[int, float]:
        episodes = [count - had for count, had in zip(counts, done, strict=True)]
        return sum(episodes), round(sumprod(episodes, costs) / resources.count(), 1)

    return Forecast(len(study.cells), resources.count(), sum(done), *left(most), *left(likely))


def _seconds_an_episode(study: Study, site: Site) -> Iterator[float]:
    """For each cell."""
    seconds_a_frame: dict[str, float] = {}  # by model
    for cell in study.cells:
        scenario = scenario_of(cell)
        metres = site.capabilities.route_of(scenario).length - sum(scenario.start.along) / 2
        simulated = min(metres / (scenario.speed / 3.6), scenario.horizon or inf)
        if site.capabilities.remote or site.capabilities.slow:
            yield simulated + SETTING_UP
            continue
        if cell.model not in seconds_a_frame:
            seconds_a_frame[cell.model] = _time_a_frame(study.models[cell.model], cell, site)
        yield (simulated * RATE + 1) * seconds_a_frame[cell.model]


def _time_a_frame(model: Model, cell: Cell, site: Site) -> float:
    """On the first seconds of a few episodes."""
    monitor = Monitor(model, samples=cell.samples, policy=cell.rules, acting=False)
    scenario = scenario_of(cell).model_copy(update={"horizon": 2.0 if cell.samples < MANY_SAMPLES else 0.2})
    keys = [EpisodeKey(seed, 0, seed) for seed in range(min(TIMED_EPISODES, site.capabilities.batch_size))]
    stamps: list[float] = []
    with open_simulator(site.sim, camera=monitor.camera) as simulator:
        route = simulator.plan(scenario)
        episodes = [draw_episode(scenario, route, WEATHERS[cell.weather], key.seed) for key in keys]
        with simulate(simulator, episodes, keys) as environment:
            listeners = [Recorder(lambda _: None, "events", whole=True), lambda _: stamps.append(perf_counter())]
            run_agent(environment, NetworkDriver(monitor, keys), listeners)
    # The first step also loads the compiled code.
    return (stamps[-1] - stamps[len(keys) - 1]) / max(len(stamps) - len(keys), 1)

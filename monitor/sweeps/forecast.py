"""How many episodes a sweep has left, and how long they will take."""

from pathlib import Path
from time import perf_counter
from typing import Any

from ...clock import RATE
from ...files import require_new
from ...scenarios.backends import open_simulator
from ...scenarios.episode import draw_episode
from ...scenarios.weather import WEATHERS
from ..log.recorder import Recorder
from ..loop.agent import EpisodeKey, run_agent
from ..loop.drivers import NetworkDriver
from ..loop.environments import simulate
from ..monitor import Monitor
from ..run import is_run
from .plan import Study
from .pool import Resources
from .store import resumed

SETTING_UP = 2.0  # seconds allowed for each episode on a server, to place the actors


def forecast(study: Study, resources: Resources, out: Path | None = None) -> dict[str, Any]:
    """For episodes that run to the route's end. A server is taken to run in real time, and is not contacted."""
    site, done = resources.sites[0], [0] * len(study.cells)
    likely = [study.rule.at_least(0, 0)] * len(done)
    if out and is_run(out):
        schedule = resumed(study, site.sim, out)
        done, likely = schedule.done, schedule.likely
    elif out and out.exists():
        require_new(out)
    elif not site.allow_mismatch:
        study.require_calibrated_samples()
    pace: dict[str, float] = {}
    costs = []
    for number, cell in enumerate(study.cells):
        scenario = cell.scenario
        assert scenario is not None
        route = scenario.in_town if site.capabilities.remote else scenario.route
        seconds = (route.length - sum(scenario.start.along) / 2) / (scenario.speed / 3.6)
        seconds = min(seconds, scenario.horizon or seconds)
        if not site.capabilities.remote and cell.model not in pace:
            pace[cell.model] = _seconds_a_frame(study, number)
        costs.append(seconds + SETTING_UP if site.capabilities.remote else (seconds * RATE + 1) * pace[cell.model])

    def left(counts: list[int]) -> tuple[int, float]:
        more = [count - had for count, had in zip(counts, done, strict=True)]
        return sum(more), round(sum(n * cost for n, cost in zip(more, costs, strict=True)) / resources.count(), 1)

    episodes, seconds = left(
        [count if count == had else study.rule.most for count, had in zip(likely, done, strict=True)]
    )
    fewest, least = left(likely)
    return {
        "cell_count": len(done),
        "workers": resources.count(),
        "done": sum(done),
        "episodes": episodes,
        "seconds": seconds,
        "fewest_episodes": fewest,
        "fewest_seconds": least,
    }


def _seconds_a_frame(study: Study, number: int) -> float:
    """Timed on the first seconds of a few episodes."""
    cell = study.cells[number]
    assert cell.scenario is not None
    monitor = Monitor(study.models[cell.model], samples=cell.samples, policy=cell.rules, acting=False)
    stamps: list[float] = []
    with open_simulator() as simulator:
        scenario = cell.scenario.model_copy(update={"horizon": 2.0 if cell.samples < 10_000 else 0.2})
        keys = [EpisodeKey(seed, number, seed) for seed in range(4)]
        episodes = [draw_episode(scenario, simulator.plan(scenario), WEATHERS[cell.weather], t.seed) for t in keys]
        with simulate(simulator, episodes, keys) as world:
            listeners = [Recorder(lambda _: None, "events", whole=True), lambda _: stamps.append(perf_counter())]
            run_agent(world, NetworkDriver(monitor, keys), listeners)
    # The first step also loads the compiled code.
    return (stamps[-1] - stamps[len(keys) - 1]) / max(len(stamps) - len(keys), 1)

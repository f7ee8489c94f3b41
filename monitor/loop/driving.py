"""A single logged drive."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from math import exp, log
from pathlib import Path
from typing import Any

from ...rules import Level
from ...scenarios.episode import Episode
from ...scenarios.simulator import Simulator
from ...settings import Settings
from ..log.recorder import Recorder
from ..log.writer import RunWriter
from ..logformat import Cell, logged_signals, stored_route
from ..monitor import Monitor
from ..step import EpisodeKey, Step
from .agent import Driver, Listener, run_agent
from .drivers import NetworkDriver
from .environments import Simulated, simulate

Cockpit = Callable[[Simulated, Driver], tuple[Driver, Listener]]
"""Lets a person take part: from the environment and its driver, a driver that they can overrule, and their display."""


class Latency(Settings):
    p50: float
    p99: float


class FrameSummary(Settings):
    frames: int
    warnings: Mapping[str, int]  # the frames at each level
    causes: Mapping[str, int]  # the warned frames of each
    latency_ms: Latency  # from the camera's image to the control


class DriveSummary(FrameSummary):
    outcome: str
    safe: bool
    samples: int


class DriveStats:
    """Counts frames, warnings and latencies in constant memory."""

    RESOLUTION = 0.005  # latencies are kept to this share of their size

    def __init__(self) -> None:
        self.frames = 0
        self.warnings = {level.label: 0 for level in Level if level}
        self.causes: Counter[str] = Counter()
        self._latencies: Counter[int] = Counter()

    def __call__(self, step: Step) -> None:
        self.frames += 1
        self._latencies[round(log(step.latency_ms + 1e-6) / self.RESOLUTION)] += 1
        judgement = step.decision.judgement
        if judgement and judgement.level:
            self.warnings[judgement.level.label] += 1
            self.causes[judgement.cause] += 1

    def latency(self, quantile: float) -> float:
        left = quantile * self.frames
        for size, count in sorted(self._latencies.items()):
            left -= count
            if left <= 0:
                return round(exp(size * self.RESOLUTION), 3)
        return 0.0

    def summary(self) -> FrameSummary:
        latency = Latency(p50=self.latency(0.5), p99=self.latency(0.99))
        return FrameSummary(frames=self.frames, warnings=self.warnings, causes=dict(self.causes), latency_ms=latency)


def describe(name: str, episode: Episode | None = None, monitor: Monitor | None = None, model_name: str = "") -> Cell:
    """The conditions of an episode, for its log."""
    cell: dict[str, Any] = {"name": name, "model_name": model_name}
    if episode:
        cell |= {"scenario": episode.scenario, "route": stored_route(episode.route), "weather": episode.weather.name}
        cell["town"] = episode.route.town or ""
        cell["lanes"] = episode.route.lanes
    if monitor:
        cell |= {"monitor": monitor.acting, "samples": monitor.samples, "rules": monitor.rules}
        cell["model"] = monitor.model.digest if monitor.model else ""
    return Cell(**cell)


def drive(
    simulator: Simulator,
    episode: Episode,
    monitor: Monitor,
    out: Path | None = None,
    *,
    model_name: str = "",
    listeners: Sequence[Listener] = (),
    cockpit: Cockpit | None = None,
) -> DriveSummary:
    """Drive one episode, logging it to `out` if that is given. Whoever opened the simulator checks the origin."""
    keys = [EpisodeKey(0, 0, episode.seed)]
    stats = DriveStats()
    with ExitStack() as stack:
        environment = stack.enter_context(simulate(simulator, [episode], keys))
        driver: Driver = NetworkDriver(monitor, keys)
        listeners = [stats, *listeners]
        if out:
            signals = logged_signals(monitor.signals)
            settings = {"simulator": simulator.info.model_dump()}
            writer = stack.enter_context(RunWriter.create(out, "drive", settings, signals))
            writer.add_cell(0, describe(episode.scenario.name, episode, monitor, model_name), monitor.model)
            listeners.insert(0, stack.enter_context(Recorder(writer.add, signals=signals)))
        if cockpit:
            driver, display = cockpit(environment, driver)
            listeners.append(display)
        [outcome] = run_agent(environment, driver, listeners)
    return DriveSummary(**dict(stats.summary()), outcome=outcome.value, safe=outcome.safe, samples=monitor.samples)

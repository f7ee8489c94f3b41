"""Drives by the expert or a person, logged for training."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np

from ...errors import SimulatorError, SteerwatchError
from ...interrupts import if_interrupted
from ...monitor.log.recorder import Recorder
from ...monitor.log.writer import RunWriter
from ...monitor.loop.agent import Driver, Listener, run_agent
from ...monitor.loop.drivers import ExpertDriver
from ...monitor.loop.driving import Cockpit, DriveStats, describe
from ...monitor.loop.environments import simulate
from ...monitor.run import Run
from ...monitor.step import EpisodeKey, Step
from ...progress import Progress, silent
from ...scenarios.episode import Episode, draw_episode
from ...scenarios.scenario import SafeSet, Scenario, Start
from ...scenarios.simulator import Simulator
from ...scenarios.weather import WEATHERS, Weather
from .persistence import by_town, retried

UNSEEN_WEATHERS = (
    "WetCloudyNoon",
    "WetCloudySunset",
    "WetCloudyNight",
    "MidRainSunset",
    "CloudyNight",
    "SoftRainNight",
    "DustStorm",
)
"""Left out of training and calibration, so that they can test a model."""
TRAINING_WEATHERS = tuple(name for name in WEATHERS if name not in UNSEEN_WEATHERS)
ASTRAY = Start(along=(0, 6), offset=(-1.3, 1.3), heading=(-50, 50))
SPEED = 30  # km/h; the right steering is the same at any, and the expert's swerves suit this one
FURTHEST = 2.4  # metres from the route, at which such a drive ends

MOST_SKIPPED = 1000  # episodes in a row

Selection = Callable[[Episode], Episode | None]  # an episode as it is to be driven, if it is


def random_episodes(
    simulator: Simulator, weathers: Sequence[str], seed: int, purpose: str, scenarios: Sequence[Scenario] = ()
) -> Iterator[Episode]:
    """Independent episodes without end, by default on practice roads. No user can give their seeds."""
    rng = np.random.default_rng([seed, *purpose.encode()])
    while True:
        episode_seed = int(rng.integers(2**61, 2**62))
        scenario = scenarios[int(rng.integers(len(scenarios)))] if scenarios else simulator.practice(episode_seed)
        weather = WEATHERS[weathers[int(rng.integers(len(weathers)))]]
        yield draw_episode(scenario, simulator.plan(scenario), weather, episode_seed)


def training_episodes(simulator: Simulator, weathers: Sequence[str], seed: int) -> Iterator[Episode]:
    """Practice roads, on which half the drives without traffic begin far off course."""
    for episode in random_episodes(simulator, weathers, seed, "training"):
        scenario = episode.scenario.model_copy(update={"speed": SPEED})
        if episode.seed % 2 and not episode.obstacles:
            scenario = scenario.model_copy(update={"start": ASTRAY, "safe_set": SafeSet(half_width=FURTHEST)})
        yield draw_episode(scenario, episode.route, episode.weather, episode.seed)


def selected(episodes: Iterable[Episode], select: Selection | None) -> Iterator[Episode]:
    skipped = 0
    for episode in episodes:
        kept = select(episode) if select else episode
        skipped = 0 if kept else skipped + 1
        if kept:
            yield kept
        elif skipped == MOST_SKIPPED:
            raise SteerwatchError(
                f"None of {MOST_SKIPPED} practice roads suits this model or recipe. "
                "Give drives as DATA, or calibrate with --scenario."
            )


def scenario_episodes(
    simulator: Simulator, scenarios: Sequence[Scenario], weathers: Sequence[Weather], seed: int
) -> Iterator[Episode]:
    """Each scenario in each weather in turn, without end."""
    rng = np.random.default_rng([seed, *b"collection"])
    for number in count():
        turn, which = divmod(number, len(scenarios))
        route = simulator.plan(scenarios[which])
        episode_seed = int(rng.integers(2**61, 2**62))
        yield draw_episode(scenarios[which], route, weathers[turn % len(weathers)], episode_seed)


def batches(simulator: Simulator, episodes: Iterable[Episode], size: int | None = None) -> Iterator[list[Episode]]:
    episodes = iter(episodes)
    while batch := list(islice(episodes, size or simulator.capabilities.batch_size)):
        yield batch


def kept_drives(out: Path, total: int) -> str:
    """What the log holds, once its writer is closed."""
    with suppress(SteerwatchError):  # there is no log
        return f"{len(list(Run(out).episode_rows()))} of {total} drives are kept in {out}."
    return ""


def collect(
    simulator: Simulator,
    episodes: Iterable[Episode],
    total: int,
    out: Path,
    *,
    every: int = 1,
    whole_size: Callable[[Step], bool] | None = None,
    cockpit: Cockpit | None = None,
    resume: bool = False,
    skip_blocked: bool = False,
    progress: Progress = silent,
) -> dict[str, int]:
    """Log `total` episodes, keeping the image of every `every`th step. With `resume`, add those that `out` lacks.

    `whole_size` is as for `Recorder`.
    """
    settings = {"simulator": simulator.info.model_dump()}
    episodes = islice(episodes, total)
    frames = done = number = 0
    resume = resume and out.exists()
    if resume:
        run = Run(out)
        episodes = list(episodes)
        logged = {seed for _, _, seed, _, _ in run.episode_rows()}
        if run.settings.get("simulator") != settings["simulator"] or logged - {episode.seed for episode in episodes}:
            raise SteerwatchError(f"{out} holds drives made with other options. Move it away, or choose another --out.")
        episodes = [each for each in episodes if each.seed not in logged]
        done = len(logged)
        number = len(run.cells)

    def drive(batch: Sequence[Episode], keys: Sequence[EpisodeKey]) -> int:
        stats = DriveStats()
        # The expert's drive is logged only once it is whole, because it is made again if the simulator fails.
        with (
            simulate(simulator, batch, keys, 1 if cockpit else every) as environment,
            Recorder(writer.add, every, whole=not cockpit, whole_size=whole_size) as recorder,
        ):
            driver: Driver = ExpertDriver(batch)
            listeners: list[Listener] = [recorder, stats]
            if cockpit:
                driver, display = cockpit(environment, driver)
                listeners.append(display)
            run_agent(environment, driver, listeners)
        return stats.frames

    with (
        if_interrupted(lambda: kept_drives(out, total)),
        RunWriter(out) if resume else RunWriter.create(out, "collect", settings) as writer,
    ):
        try:
            for batch in batches(simulator, episodes, 1) if cockpit else batches(simulator, by_town(episodes)):
                progress("Collecting drives", done, total)
                keys = [EpisodeKey(each, each, episode.seed) for each, episode in enumerate(batch, number)]
                for key, episode in zip(keys, batch, strict=True):
                    writer.add_cell(key.cell, describe(episode.scenario.name, episode))
                attempt = partial(drive, batch, keys)
                frames += attempt() if cockpit else retried(attempt, 0 if skip_blocked else None)
                done += len(batch)
                number += len(batch)
        except SimulatorError as error:
            raise SimulatorError(f"{error} {done} of {total} drives are kept in {out}.") from None
    progress("Collecting drives", done, total)
    return {"frames": frames, "episodes": done}

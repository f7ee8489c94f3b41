"""Ordinary frames with their right steering, in an order in which the first few are a fair sample."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ...monitor.loop.agent import run_agent
from ...monitor.loop.drivers import ExpertDriver
from ...monitor.loop.environments import simulate
from ...monitor.replay.footage import Clip
from ...monitor.step import EpisodeKey, Observation, Step
from ...scenarios.episode import Episode, draw_episode
from ...scenarios.simulator import Simulator
from ..data.collection import SPEED, batches
from ..data.persistence import retried

EVERY = 10  # steps between the frames that are taken, at 20 a second
PART = 5  # seconds of a recording that go to one use
FITTED = 3  # one in so many parts is for the posterior, and the others are for calibration


def driven(simulator: Simulator, episodes: Iterable[Episode]) -> Iterator[Observation]:
    """By the expert, who is pushed about the lane."""

    def drive(batch: Sequence[Episode]) -> list[Observation]:
        seen = []

        def keep(step: Step) -> None:
            if step.observation.image is not None and step.index % EVERY == 0:
                seen.append(replace(step.observation, reference=step.decision.reference))

        keys = [EpisodeKey(car, 0, episode.seed) for car, episode in enumerate(batch)]
        with simulate(simulator, batch, keys, EVERY) as environment:
            run_agent(environment, ExpertDriver(batch), [keep])
        return [seen[place] for place in np.random.default_rng(0).permutation(len(seen))]

    for batch in batches(simulator, map(_in_lane, episodes)):
        yield from retried(partial(drive, batch), [])


def _in_lane(episode: Episode) -> Episode:
    """With nothing to pass: how the expert does that is no rule for other drivers."""
    scenario = episode.scenario.model_copy(update={"speed": SPEED, "obstacles": ()})
    return draw_episode(scenario, episode.route, episode.weather, episode.seed)


def divided(clips: Sequence[Clip], seed: int) -> tuple[Iterator[Observation], list[Clip]]:
    """Frames for the posterior, and other stretches for calibration."""
    second = clips[0].second
    length = min(PART * second, max(sum(clip.frames for clip in clips) // (FITTED * second), 1) * second)
    parts = [clip.part(start, length) for clip in clips for start in range(0, clip.frames, length)]
    fitted = [part.part(0, part.place.nominal) for part in parts[::FITTED] if part.place.nominal]
    order = np.random.default_rng(seed).permutation(len(fitted))
    step = max(second // 5, 1)
    frames = (seen for place in order for seen in islice(fitted[place].observations(), 0, None, step))
    return (seen for seen in frames if seen.image is not None), [own for n, own in enumerate(parts) if n % FITTED]

"""What the agent loop drives in: a simulator, or frames recorded earlier."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ...camera import Pixels
from ...scenarios.episode import Episode
from ...scenarios.runner import EpisodeRunner, Outcome
from ...scenarios.simulator import Batch, Control, Simulator
from ..step import EpisodeKey, Observation


class Simulated:
    """Only every `every`th step needs an image."""

    def __init__(self, batch: Batch, episodes: Sequence[Episode], keys: Sequence[EpisodeKey], every: int = 1) -> None:
        self._batch = batch
        self._every = every
        self.keys = keys
        self.runners = [EpisodeRunner(episode) for episode in episodes]

    def observe(self, car: int) -> Observation:
        runner = self.runners[car]
        image, state = runner.observe(self._batch.read(car, runner.step % self._every == 0))
        return Observation(image, runner.episode.speed, state, runner.weather.name)

    def picture(self, car: int, width: int) -> Pixels:
        """For a person, and without the camera's impairment."""
        return self._batch.picture(car, width)

    def outcome(self, car: int, observation: Observation, abandoned: bool) -> Outcome | None:
        assert observation.state is not None
        return self.runners[car].outcome(observation.state, abandoned)

    def act(self, controls: Mapping[int, Control]) -> None:
        self._batch.step({car: self.runners[car].command(control) for car, control in controls.items()})


@contextmanager
def simulate(
    simulator: Simulator, episodes: Sequence[Episode], keys: Sequence[EpisodeKey], every: int = 1
) -> Iterator[Simulated]:
    """Start at most `simulator.capabilities.batch_size` episodes."""
    with simulator.start(episodes) as batch:
        yield Simulated(batch, episodes, keys, every)


class Recorded:
    """One clip of at least one frame. Controls change nothing."""

    def __init__(self, observations: Iterable[Observation], key: EpisodeKey) -> None:
        self.keys: Sequence[EpisodeKey] = [key]
        self._observations = iter(observations)
        self._next = next(self._observations, None)

    def observe(self, car: int) -> Observation:
        assert self._next is not None
        now = self._next
        self._next = next(self._observations, None)
        return now

    def outcome(self, car: int, observation: Observation, abandoned: bool) -> Outcome | None:
        return None if self._next else Outcome.COMPLETED

    def act(self, controls: Mapping[int, Control]) -> None:
        """The recorded car went its own way."""

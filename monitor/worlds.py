"""What the agent loop drives in: a simulator, or frames recorded earlier."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ..scenarios.episode import Episode
from ..scenarios.simulator import Batch, Control, Simulator
from ..scenarios.trial import Outcome, Trial
from .agent import Observation, Ticket


class Simulated:
    def __init__(self, batch: Batch, episodes: Sequence[Episode], tickets: Sequence[Ticket]) -> None:
        self._batch, self.tickets = batch, tickets
        self.trials = [Trial(episode) for episode in episodes]

    def observe(self, car: int) -> Observation:
        trial = self.trials[car]
        image, state = trial.observe(self._batch.read(car))
        return Observation(image, trial.episode.speed, state, trial.weather.name)

    def outcome(self, car: int, observation: Observation, abandoned: bool) -> Outcome | None:
        assert observation.state is not None
        return self.trials[car].outcome(observation.state, abandoned)

    def act(self, controls: Mapping[int, Control]) -> None:
        self._batch.step({car: self.trials[car].command(control) for car, control in controls.items()})


@contextmanager
def simulate(simulator: Simulator, episodes: Sequence[Episode], tickets: Sequence[Ticket]) -> Iterator[Simulated]:
    """Start at most `simulator.capacity` episodes."""
    with simulator.start(episodes) as batch:
        yield Simulated(batch, episodes, tickets)


class Recorded:
    """One stretch of at least one frame. Controls change nothing."""

    def __init__(self, observations: Iterable[Observation], ticket: Ticket) -> None:
        self.tickets: Sequence[Ticket] = [ticket]
        self._observations = iter(observations)
        self._next = next(self._observations, None)

    def observe(self, car: int) -> Observation:
        assert self._next is not None
        now, self._next = self._next, next(self._observations, None)
        return now

    def outcome(self, car: int, observation: Observation, abandoned: bool) -> Outcome | None:
        return None if self._next else Outcome.COMPLETED

    def act(self, controls: Mapping[int, Control]) -> None:
        """The recorded car went its own way."""

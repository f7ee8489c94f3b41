"""The one loop behind drive, collect, replay and sweep: observe, decide, tell the listeners, act."""

from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import Protocol

from ...scenarios.runner import Outcome
from ...scenarios.simulator import Control
from ..step import Decision, EpisodeKey, Observation, Step


class Environment(Protocol):
    """Episodes under way, simulated or recorded. Cars are numbered in the order of the keys."""

    keys: Sequence[EpisodeKey]

    def observe(self, car: int) -> Observation: ...

    def outcome(self, car: int, observation: Observation, abandoned: bool) -> Outcome | None: ...

    def act(self, controls: Mapping[int, Control]) -> None: ...


Driver = Callable[[Mapping[int, Observation]], Mapping[int, Decision]]
Listener = Callable[[Step], None]


def run_agent(environment: Environment, driver: Driver, listeners: Sequence[Listener] = ()) -> list[Outcome]:
    """Drive every car to its end."""
    outcomes: dict[int, Outcome] = {}
    cars = list(range(len(environment.keys)))
    index = 0
    while cars:
        observations = {car: environment.observe(car) for car in cars}
        began = perf_counter()
        decisions = driver(observations)
        latency_ms = (perf_counter() - began) * 1000 / len(cars)
        for car in cars:
            outcome = environment.outcome(car, observations[car], decisions[car].abandoned)
            if outcome:
                outcomes[car] = outcome
            step = Step(environment.keys[car], index, observations[car], decisions[car], latency_ms, outcome)
            for listener in listeners:
                listener(step)
        cars = [car for car in cars if car not in outcomes]
        if cars:
            environment.act({car: decisions[car].control for car in cars})
        index += 1
    return [outcomes[car] for car in range(len(environment.keys))]

"""Who steers: the monitored network, or the expert."""

from collections.abc import Mapping, Sequence

from ...rules import Level
from ...scenarios.episode import Episode
from ...scenarios.expert import Expert
from ...scenarios.simulator import Control
from ..monitor import Monitor
from ..step import Decision, EpisodeKey, Observation


class NetworkDriver:
    """Hands the monitor the camera images, the speedometer, the set speed and what anyone else steered: no more."""

    def __init__(self, monitor: Monitor, keys: Sequence[EpisodeKey]) -> None:
        self.monitor = monitor
        monitor.reset([key.seed for key in keys])

    def __call__(self, observations: Mapping[int, Observation]) -> dict[int, Decision]:
        acting = self.monitor.acting
        decisions = {}
        images = {car: seen.image for car, seen in observations.items()}
        speeds = {car: seen.speedometer for car, seen in observations.items()}
        steered = {car: seen.steered for car, seen in observations.items()}
        cruises = {car: seen.cruise for car, seen in observations.items()}
        for car, judgement in self.monitor.judge_batch(images, speeds, steered, cruises).items():
            speed = observations[car].cruise * (judgement.speed_factor if acting else 1)
            abandoned = acting and judgement.level is Level.SEVERE
            decisions[car] = Decision(Control(judgement.steering, speed), "network", judgement, abandoned=abandoned)
        return decisions


class ExpertDriver:
    def __init__(self, episodes: Sequence[Episode]) -> None:
        self._experts = [Expert(episode) for episode in episodes]

    def __call__(self, observations: Mapping[int, Observation]) -> dict[int, Decision]:
        decisions = {}
        for car, seen in observations.items():
            assert seen.state is not None
            expert = self._experts[car]
            steering = expert.steering(seen.state)
            control = Control(steering + expert.disturbance(seen.state), expert.speed(seen.state))
            offset = seen.state.offset - expert.lane(seen.state.along)
            decisions[car] = Decision(control, "expert", reference=steering, reference_offset=offset)
        return decisions

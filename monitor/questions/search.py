"""A hunt for failures over ranges of parameters. Each episode has a cell of its own, and the same number."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...scenarios.backends import capabilities
from ...scenarios.sources import Source
from ...settings import Settings
from ..log.writer import RunWriter
from ..logformat import Cell, LogChunk
from ..run import Run
from ..safety.logged import FAILED
from ..step import EpisodeKey
from ..sweeps.jobs import scenario_of
from ..sweeps.plan import Study
from ..sweeps.store import BACKLOG, claimed, require_same, settings_of
from ..sweeps.sweep import Shift, driving
from .optimiser import Shares, Trial, suggest

MAX_EPISODES = 10_000
FAR = 12.0  # metres from the nearest thing, beyond which an episode came no nearer to hitting it
MILDNESS = 0.3  # what a failure at the scenario's own values is worth, beside the margins of safe episodes


class Range(NamedTuple):
    low: float
    high: float
    usual: float  # the scenario's own value, or the nearest to it
    is_whole: bool = False

    def value(self, share: float) -> float:
        value = self.low + share * (self.high - self.low)
        return round(value) if self.is_whole else float(f"{value:.5g}")

    def share(self, value: float) -> float:
        return min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)


class Space(Settings):
    ranges: dict[str, Range]
    batch: int  # episodes that are chosen at once

    def shares(self, parameters: Mapping[str, Any]) -> Shares:
        return np.array([own.share(parameters[key]) for key, own in self.ranges.items()])

    def harshness(self, parameters: Mapping[str, Any]) -> float:
        """From 0 at the scenario's own values, to at most 1."""
        usual = self.shares({key: own.usual for key, own in self.ranges.items()})
        return float(np.sqrt(np.mean((self.shares(parameters) - usual) ** 2)))


def range_of(source: Source, key: str, low: float, high: float) -> Range:
    found = Range(low, high, low, source.is_whole(key))
    for end in (0, 1):
        source.scenario({key: found.value(end)})  # what it cannot take is refused now, not in the night
    own = source.value(key)
    return found if own is None else found._replace(usual=found.value(found.share(float(np.mean(own)))))


def margin(rows: NDArray[Any], half_width: float) -> float:
    """How far an episode stayed from failing: 1 if it kept to the route's middle and far from everything."""
    corridor = 1 - np.abs(rows["offset"]).max() / half_width
    return float(max(corridor, 0) * np.clip(rows["gap"].min() / FAR, 0, 1))


class _Hunt:
    """The agenda of a search. `study` has a cell for each weather and controller, among which it chooses too."""

    def __init__(self, source: Source, space: Space, study: Study, episodes: int, sim: str) -> None:
        self._source = source
        self._space = space
        self._study = study
        self._episodes = episodes
        self._in_towns = capabilities(sim).towns
        self._cells: dict[int, Cell] = {}
        self._trials: dict[int, Trial] = {}
        self._out: set[int] = set()

    @property
    def finished(self) -> bool:
        return all(number in self._trials for number in range(self._episodes))

    @property
    def done(self) -> int:
        return len(self._trials)

    def cell(self, number: int) -> Cell:
        return self._cells[number]

    def town(self, cell: int) -> str | None:
        return scenario_of(self._cells[cell]).in_town.town if self._in_towns else None

    def take(self, size: int, workers: int, town: str | None, taken: Collection[str | None]) -> list[EpisodeKey]:
        missing = next(number for number in range(self._episodes + 1) if number not in self._trials)
        first = missing - missing % self._space.batch
        numbers = range(first, min(first + self._space.batch, self._episodes))
        if any(number not in self._cells for number in numbers):
            self._choose(numbers)
        free = [number for number in numbers if number not in self._trials and number not in self._out][:1]
        self._out.update(free)
        return [EpisodeKey(number, number, self._study.key(0, number).seed) for number in free]

    def give_back(self, keys: Iterable[EpisodeKey]) -> None:
        self._out.difference_update(key.episode for key in keys)

    def record(self, number: int, cell: Cell, outcome: str | None, rows: NDArray[Any]) -> None:
        self._cells[number] = cell
        parameters = dict(cell.parameters)
        score = margin(rows, scenario_of(cell).safe_set.half_width) if len(rows) else 1.0
        if outcome in FAILED:  # so that it goes on to look for milder ones
            score = -MILDNESS * (1.01 - self._space.harshness(parameters))
        settings = [(own.weather, own.model_name) for own in self._study.cells]
        which = [(settings.index((cell.weather, cell.model_name)) + 0.5) / len(settings)] * (len(settings) > 1)
        self._trials[number] = Trial(np.append(self._space.shares(parameters), which), score)

    def _choose(self, numbers: range) -> None:
        ranges = self._space.ranges
        settings = self._study.cells
        earlier = [self._trials[number] for number in range(numbers.start)]
        chosen = suggest(earlier, len(ranges) + (len(settings) > 1), self._space.batch, self._study.seed)
        for number, shares in zip(numbers, chosen, strict=False):
            parameters = {key: own.value(share) for (key, own), share in zip(ranges.items(), shares, strict=False)}
            setting = settings[min(int(shares[-1] * len(settings)), len(settings) - 1)]
            varied = {"scenario": self._source.scenario(parameters), "parameters": tuple(parameters.items())}
            self._cells.setdefault(number, setting.model_copy(update=varied))


@dataclass(frozen=True)
class SearchRun:
    seconds: float
    driven: int  # episodes, in this call
    finished: bool


def search(source: Source, space: Space, study: Study, episodes: int, out: Path, shift: Shift) -> SearchRun:
    """Until there are so many episodes. The same call with more goes on from there."""
    shift.require_calibrated_samples(study, out)
    settings = {key: value for key, value in settings_of(study, shift.sim).items() if key in ("seed", "sim", "sizes")}
    settings["space"] = space.model_dump(mode="json")
    settings["settings"] = [cell.model_dump(mode="json", exclude={"model_name"}) for cell in study.cells]
    hunt = _Hunt(source, space, study, episodes, shift.sim)
    driven = 0
    with claimed(out, "search", settings, study, ()) as folder:
        run = Run(folder)
        require_same(run, "search", settings)
        outcomes = {episode: outcome for episode, _, _, _, outcome in run.episode_rows()}
        for number in outcomes.keys() | run.doubts([], []).keys():
            hunt.record(number, run.cells[number], outcomes.get(number), run.rows(number))
        with RunWriter(folder, backlog=BACKLOG) as writer, closing(driving(study, hunt, writer, shift)) as results:
            for result in results:
                number = result.key.episode
                ending = (result.outcome, result.rows) if isinstance(result, LogChunk) else (None, np.empty(0))
                hunt.record(number, hunt.cell(number), *ending)
                driven += isinstance(result, LogChunk)
                shift.progress("Searching", hunt.done, episodes)
    return SearchRun(shift.seconds, driven, hunt.finished)

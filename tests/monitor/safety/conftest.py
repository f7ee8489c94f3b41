from collections import namedtuple

import numpy as np
import pytest
from steerwatch.monitor.log.writer import RunWriter
from steerwatch.monitor.logformat import DEFAULT_LAYOUT, Cell, LogChunk
from steerwatch.monitor.policy import THESIS
from steerwatch.monitor.safety.stopping import StoppingRule
from steerwatch.monitor.step import EpisodeKey
from steerwatch.scenarios.runner import Outcome
from steerwatch.scenarios.scenario import Scenario

ROAD = Scenario(name="road", route={"points": [[0, 0], [20, 0]]})
STEPS = 12


class Logs:
    """Writes runs of made-up episodes, whose right figures are plain to see."""

    Episode = namedtuple("Episode", "cell seed outcome last", defaults=[{}])
    """`last` has values for its last three steps."""

    def __init__(self, folder):
        self._folder = folder

    @staticmethod
    def cell(**changes):
        same = {"name": "road", "scenario": ROAD, "route": ((0, 0), (20, 0)), "weather": "ClearNoon"}
        controller = {"model": "0123abcd", "model_name": "mine", "monitor": True, "samples": 738, "rules": THESIS}
        return Cell(**same | controller | changes)

    def write(self, name, kind, cells, episodes, **settings):
        """`episodes` are by their numbers."""
        with RunWriter.create(self._folder / name, kind, {"simulator": {"name": "embedded"}, **settings}) as writer:
            for number, cell in enumerate(cells):
                writer.add_cell(number, cell)
            for number, given in episodes.items():
                episode = self.Episode(*given)
                key = EpisodeKey(number, episode.cell, episode.seed)
                if episode.outcome == "blocked":
                    writer.add_blocked(key)
                    continue
                outcome = episode.outcome and Outcome(episode.outcome)
                writer.add(LogChunk(key, self._rows(number, episode), outcome=outcome))
        return self._folder / name

    def sweep(self, name, cells, outcomes, seed=0, **rule):
        """Each cell's outcomes in turn. None is an episode that has not been driven yet."""
        episodes = {
            index * len(cells) + number: (number, seed + 1000 * len(cells[number].weather) + index, *_parts(outcome))
            for number, own in enumerate(outcomes)
            for index, outcome in enumerate(own)
            if outcome
        }
        return self.write(name, "sweep", cells, episodes, rule=StoppingRule(**rule).model_dump(), seed=seed)

    @staticmethod
    def _rows(number, episode):
        rows = np.zeros(STEPS, DEFAULT_LAYOUT.row)
        rows["episode"] = number
        rows["step"] = np.arange(STEPS)
        rows["x"] = rows["along"] = rows["step"] * 1.5
        rows["y"] = rows["offset"] = np.random.default_rng(episode.seed).uniform(-1.2, 1.2, STEPS)
        rows["target_speed"] = 8
        if episode.outcome == "left_safe_set":
            rows["y"][-1] = rows["offset"][-1] = 1.5 + 1e-9
        for name, value in episode.last.items():
            rows[name][-3:] = DEFAULT_LAYOUT.codes[name].index(value) if name in DEFAULT_LAYOUT.codes else value
        return rows


def _parts(outcome):
    return (outcome,) if isinstance(outcome, str) else outcome


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path)

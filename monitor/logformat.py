"""The run log's format: a folder with one SQLite file and a copy of each model that drove.

Steps are stored as packed rows, many to a blob, so that millions of them load at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..rules import Level, Rule
from ..scenarios.route import Lanes, Route
from ..scenarios.runner import Outcome
from ..scenarios.scenario import Scenario
from ..scenarios.weather import WEATHERS
from ..settings import Settings
from .faults import CONTROLLER_FAULTS, alerts
from .loop.agent import EpisodeKey
from .signals import SIGNALS

FORMAT = 2
LOG_FILE = "run.sqlite"

SCHEMA = (
    f"PRAGMA user_version = {FORMAT}",
    "CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE cells (cell INTEGER PRIMARY KEY, conditions TEXT NOT NULL)",
    """CREATE TABLE episodes (
        episode INTEGER PRIMARY KEY, cell INTEGER NOT NULL, seed INTEGER NOT NULL, steps INTEGER NOT NULL, outcome TEXT
    )""",
    """CREATE TABLE steps (
        episode INTEGER NOT NULL, first INTEGER NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (episode, first)
    )""",
    """CREATE TABLE frames (
        episode INTEGER NOT NULL, step INTEGER NOT NULL, png BLOB NOT NULL, PRIMARY KEY (episode, step)
    )""",
)

DOUBTS_TABLE = "CREATE TABLE IF NOT EXISTS doubts (episode INTEGER PRIMARY KEY, doubt TEXT NOT NULL)"
"""Why an episode cannot show safety, or "" for no reason. Where an episode has no row here, its steps tell."""
BLOCKED = "blocked"  # something stood on its start, so it was not driven, and no other table has it
FAULTED = "faulted"  # the controller failed on the way

_STATE = ("yaw", "speed", "along", "offset", "gap", "severity")
_CONTROL = ("steering", "target_speed", "reference_steering", "mean_steering")
_MEASURES = ("confidence", "mutual_information", "entropy", "variation_ratio")
CAUSES = alerts(signal.info for signal in SIGNALS)
INFOS = {signal.name: signal.info for signal in SIGNALS}
SIGHTED = ("obstacle", "hazard", "obscured", "novelty")
ROW = np.dtype(
    [(name, "<i4") for name in ("episode", "step")]
    + [(name, "<f8") for name in ("x", "y", "recorded_steering")]
    + [(name, "<f4") for name in (*_STATE, *_CONTROL, *_MEASURES, *SIGHTED, "latency_ms")]
    + [(name, "u1") for name in ("obstacle_row", "obstacle_column", "warning", "cause", "driver", "weather")]
)

CODES = {
    "warning": [level.label for level in Level],
    "cause": list(CAUSES),
    "driver": ["network", "expert", "person"],
    "weather": ["", *WEATHERS],
}
"""These columns hold a place in a list. Each run stores its own copy of the lists."""


class Cell(Settings):
    """The conditions that some episodes share."""

    name: str  # of the scenario or recording
    scenario: Scenario | None = None
    route: tuple[tuple[float, float], ...] = ()  # as planned on the simulator, every half metre
    town: str = ""  # the map that it was planned on, if any
    lanes: Lanes | None = None  # as that map has them
    weather: str = ""
    model: str = ""  # its digest
    model_name: str = ""
    monitor: bool = False  # whether warnings acted on the car
    samples: int = 0
    rules: tuple[Rule, ...] = ()


def stored_route(route: Route) -> tuple[tuple[float, float], ...]:
    return tuple((x, y) for x, y in np.vstack([route.points[:-1:2], route.points[-1:]]).round(3).tolist())


def controller_failed(causes: NDArray[Any], names: Sequence[str]) -> NDArray[np.bool_]:
    """At each step, given its cause as a place in `names`."""
    return np.isin(causes, [code for code, name in enumerate(names) if name in CONTROLLER_FAULTS])


@dataclass(frozen=True)
class LogChunk:
    """Consecutive steps of one episode, written in one transaction."""

    key: EpisodeKey
    rows: NDArray[Any]  # of ROW
    frames: dict[int, bytes] = field(default_factory=dict)  # PNG views by step
    outcome: Outcome | None = None

    @property
    def doubt(self) -> str:
        return FAULTED if controller_failed(self.rows["cause"], CODES["cause"]).any() else ""

"""The run log's format: a folder with one SQLite file and a copy of each model that drove.

Steps are stored as packed rows, many to a blob, so that millions of them load at once. Each run stores the `Layout`
of its rows, so a new signal or column needs no new format.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ..rules import Level, Rule
from ..scenarios.route import Lanes, Route
from ..scenarios.runner import Outcome
from ..scenarios.scenario import Scenario
from ..scenarios.varying import Value
from ..scenarios.weather import WEATHERS
from ..settings import Settings, checked
from .faults import CONTROLLER_FAULTS, FAULTS
from .signals import SIGNALS
from .signals.signal import Signal, SignalInfo
from .step import EpisodeKey

FORMAT = 3
LOG_FILE = "run.sqlite"

SCHEMA = {
    "settings": "(key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "cells": "(cell INTEGER PRIMARY KEY, conditions TEXT NOT NULL)",
    "episodes": """(
        episode INTEGER PRIMARY KEY, cell INTEGER NOT NULL, seed INTEGER NOT NULL, steps INTEGER NOT NULL, outcome TEXT
    )""",
    "steps": "(episode INTEGER NOT NULL, first INTEGER NOT NULL, rows BLOB NOT NULL, PRIMARY KEY (episode, first))",
    "frames": "(episode INTEGER NOT NULL, step INTEGER NOT NULL, png BLOB NOT NULL, PRIMARY KEY (episode, step))",
    "actors": """(
        episode INTEGER, actor INTEGER, kind TEXT, length REAL, width REAL, height REAL, PRIMARY KEY (episode, actor)
    ) WITHOUT ROWID""",
    "poses": """(
        episode INTEGER, actor INTEGER, step INTEGER, x REAL, y REAL, yaw REAL, PRIMARY KEY (episode, actor, step)
    ) WITHOUT ROWID""",
    "draws": "(episode INTEGER, key TEXT, value, PRIMARY KEY (episode, key)) WITHOUT ROWID",
    "doubts": "(episode INTEGER PRIMARY KEY, doubt TEXT NOT NULL)",
}
"""The tables. `doubts` says why an episode cannot show safety, or "" for no reason; without a row, its steps tell."""
BLOCKED = "blocked"  # something stood on its start, so it was not driven, and no other table has it
FAULTED = "faulted"  # the controller failed on the way

MAX_SIGNALS = 200
MAX_COLUMNS = 500
MAX_CODES = 256
MAX_TEXT = 200  # characters in a unit, a label, an alert or a code's name


class Column(NamedTuple):
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,62}$")]
    dtype: Literal["u1", "<i4", "<i8", "<f4", "<f8"]  # as numpy names it
    unit: str = ""


CORE_COLUMNS = (
    Column("episode", "<i4"),
    Column("step", "<i4"),
    Column("time", "<f8", "s"),
    Column("x", "<f8", "m"),
    Column("y", "<f8", "m"),
    Column("recorded_steering", "<f8"),
    Column("yaw", "<f4", "deg"),
    Column("speed", "<f4", "m/s"),
    Column("along", "<f4", "m"),
    Column("offset", "<f4", "m"),
    Column("gap", "<f4", "m"),
    Column("severity", "<f4"),
    Column("steering", "<f4", "deg"),
    Column("target_speed", "<f4", "m/s"),
    Column("reference_steering", "<f4", "deg"),
    Column("mean_steering", "<f4", "deg"),
    Column("entropy", "<f4", "nats"),
    Column("variation_ratio", "<f4"),
    Column("latency_ms", "<f4", "ms"),
    Column("obstacle_row", "u1"),
    Column("obstacle_column", "u1"),
    Column("warning", "u1"),
    Column("cause", "u1"),
    Column("driver", "u1"),
    Column("weather", "u1"),
)
"""Every run has these, so a reader may count on them. A new column goes in the next, as older runs lack it."""
LATER_COLUMNS = (
    Column("lane_offset", "<f4", "m"),
    Column("reference_offset", "<f4", "m"),
    Column("distance", "<f4", "m"),
    Column("distance_deviation", "<f4", "m"),
    Column("closing_speed", "<f4", "m/s"),
)

EPISODE_COLUMNS = ("scenario", "seed", "outcome", "run", "cell", "model", "monitor", "policy", "counted", "about")
"""What an export adds."""

_CODES = {
    "warning": [level.label for level in Level],
    "cause": ["", *FAULTS],  # the signals follow, so a fault has one code in all the runs that this version writes
    "driver": ["network", "expert", "person"],
    "weather": ["", *WEATHERS],
}


class Layout(Settings):
    """How a run's steps are packed, and what they mean."""

    columns: tuple[Column, ...] = Field(max_length=MAX_COLUMNS)
    signals: tuple[SignalInfo, ...] = Field(max_length=MAX_SIGNALS)
    codes: dict[str, Annotated[list[str], Field(max_length=MAX_CODES)]]  # these columns hold a place in their list

    @classmethod
    def of(cls, signals: Sequence[SignalInfo]) -> Self:
        """The one in which this version writes these signals."""
        columns = [*CORE_COLUMNS, *LATER_COLUMNS, *(Column(signal.name, "<f4", signal.unit) for signal in signals)]
        codes = _CODES | {"cause": [*_CODES["cause"], *(signal.name for signal in signals)]}
        return checked(cls, {"columns": columns, "signals": signals, "codes": codes}, "Cannot log these signals")

    @classmethod
    def stored_in(cls, settings: Mapping[str, Any], source: object) -> Self:
        values = {key: settings.get(key) for key in cls.model_fields}
        return checked(cls, values, f"{source} describes its steps wrongly, so restore it from a copy")

    @cached_property
    def row(self) -> np.dtype[Any]:
        return np.dtype([(column.name, column.dtype) for column in self.columns])

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        types = {column.name: column.dtype for column in self.columns}
        names = Counter([*(column.name for column in self.columns), *EPISODE_COLUMNS, *FAULTS])
        if taken := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"{taken[0]!r} is already the name of a column or fault, so give the signal another")
        for name, dtype, _ in (*CORE_COLUMNS, *(Column(signal.name, "<f4") for signal in self.signals)):
            if types.get(name) != dtype:
                raise ValueError(f"there is no column {name!r} of type {dtype}")
        for name in _CODES.keys() | self.codes.keys():
            codes = self.codes.get(name)
            if types.get(name) != "u1" or not codes or len(set(codes)) < len(codes):
                raise ValueError(f"the codes of {name!r} do not fit a column")
        if self.codes["warning"] != _CODES["warning"]:
            raise ValueError("the levels of warning are unknown")
        return self

    @model_validator(mode="after")
    def _showable(self) -> Self:
        texts = [column.unit for column in self.columns]
        texts += [text for signal in self.signals for text in (signal.label, signal.alert, signal.unit)]
        texts += [name for names in self.codes.values() for name in names]
        if not all(len(text) <= MAX_TEXT and text.isprintable() for text in texts):
            raise ValueError(f"a label, alert or unit must be one line of at most {MAX_TEXT} characters")
        return self


def logged_signals(signals: Iterable[Signal]) -> tuple[SignalInfo, ...]:
    """What to log for a monitor of these signals: the built-in ones, measured or not, and any further ones."""
    return tuple({signal.name: signal.info for signal in (*SIGNALS, *signals)}.values())


BUILT_IN_SIGNALS = logged_signals(())
DEFAULT_LAYOUT = Layout.of(BUILT_IN_SIGNALS)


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
    parameters: tuple[tuple[str, Value], ...] = Field(default=(), exclude_if=lambda own: not own)  # that were varied


class Actor(NamedTuple):
    """Something in an episode other than the car."""

    actor: int  # its number
    kind: str
    length: float  # metres
    width: float
    height: float


class ActorPose(NamedTuple):
    """Where an actor is from this step until its next pose. One that never moves has just one."""

    actor: int
    step: int
    x: float  # metres
    y: float
    yaw: float  # degrees


@dataclass(frozen=True)
class LogChunk:
    """Consecutive steps of one episode, written in one transaction."""

    key: EpisodeKey
    rows: NDArray[Any]  # of the run's `Layout.row`
    frames: dict[int, bytes] = field(default_factory=dict)  # PNG views by step
    outcome: Outcome | None = None
    actors: Sequence[Actor] = ()  # those that appear in these steps for the first time
    poses: Sequence[ActorPose] = ()
    drawn: Mapping[str, float | str] = field(default_factory=dict)  # from the scenario's ranges, in the first chunk

    @property
    def doubt(self) -> str:
        return FAULTED if controller_failed(self.rows["cause"], _CODES["cause"]).any() else ""


def stored_route(route: Route) -> tuple[tuple[float, float], ...]:
    return tuple((x, y) for x, y in np.vstack([route.points[:-1:2], route.points[-1:]]).round(3).tolist())


def controller_failed(causes: NDArray[Any], names: Sequence[str]) -> NDArray[np.bool_]:
    """At each step, given its cause as a place in `names`."""
    return np.isin(causes, [code for code, name in enumerate(names) if name in CONTROLLER_FAULTS])

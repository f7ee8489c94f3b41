"""Older runs. A reader sees one as if it were new, and a writer converts it first, in one transaction.

Format 2 does not describe its rows, has no `time` column, and leaves out the actors, which the seed gives again.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from math import degrees, inf
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...clock import RATE, TICK
from ...errors import SteerwatchError
from ...scenarios.episode import draw_episode
from ...scenarios.route import Route
from ...scenarios.weather import weather_named
from ...settings import checked
from ..logformat import BUILT_IN_SIGNALS, DEFAULT_LAYOUT, FORMAT, LOG_FILE, Actor, ActorPose, Cell, Layout
from .commits import Statement, write_error
from .queries import LOCK_WAIT, damaged, database_uri
from .statements import create_tables, put, put_actors

OLDEST_FORMAT = 2

_FORMAT_2_SIGNALS = ("confidence", "mutual_information", "obstacle", "hazard", "obscured", "novelty")
FORMAT_2_SIZES = {
    "box": (1.2, 1.2, 1.1),
    "barrel": (0.7, 0.7, 1.05),
    "barrier": (0.4, 2.2, 1.05),
    "cone": (0.55, 0.55, 0.9),
}
_FORMAT_2_FIELDS = [
    (name, dtype)
    for dtype, names in (
        ("<i4", "episode step"),
        ("<f8", "x y recorded_steering"),
        ("<f4", "yaw speed along offset gap severity steering target_speed reference_steering mean_steering"),
        ("<f4", "confidence mutual_information entropy variation_ratio obstacle hazard obscured novelty latency_ms"),
        ("u1", "obstacle_row obstacle_column warning cause driver weather"),
    )
    for name in names.split()
]


class StoredLog:
    """What a log of any known format says of itself, and how to unpack its steps. `query` asks its database."""

    def __init__(self, folder: Path, query: Callable[[str], list[Any]]) -> None:
        self._folder = folder
        [(self.format,)] = query("PRAGMA user_version")
        _require_known(self.format, folder)
        try:
            self.settings: dict[str, Any] = {key: json.loads(text) for key, text in query("SELECT * FROM settings")}
        except (TypeError, ValueError, RecursionError):
            raise damaged(folder, "its settings are not JSON") from None
        self.fps: float = self.settings.get("fps", RATE)
        if not (isinstance(self.fps, int | float) and 0 < self.fps < inf):
            raise damaged(folder, "its frame rate is not a number above 0")
        self.layout = Layout.stored_in(self.settings | (_format_2_layout() if self.format == 2 else {}), folder)
        self.settings.pop("columns", None)
        self.settings.pop("signals", None)

    def unpack(self, blobs: Iterable[bytes], needs_time: bool = True) -> NDArray[Any]:
        """Steps with the columns of `layout`. Those of format 2 are copied to add `time`, if it is needed."""
        try:
            packed = b"".join(blobs)
            rows = np.frombuffer(packed, _FORMAT_2_FIELDS if self.format == 2 else self.layout.row)
        except (TypeError, ValueError):
            raise damaged(self._folder, "some steps are cut short") from None
        return self._with_time(rows) if self.format == 2 and needs_time else rows

    def require_known_codes(self, steps: NDArray[Any] | Mapping[str, NDArray[Any]], columns: Iterable[str]) -> None:
        for column in self.layout.codes.keys() & columns:
            if steps[column].max(initial=0) >= len(self.layout.codes[column]):
                raise damaged(self._folder, f"a step has an unknown {column}")

    def _with_time(self, stored: NDArray[Any]) -> NDArray[Any]:
        rows = np.empty(len(stored), [*_FORMAT_2_FIELDS, ("time", "<f8")])
        stored_bytes = stored.view(np.uint8).reshape(-1, stored.itemsize)  # far quicker than a field at a time
        rows.view(np.uint8).reshape(-1, rows.itemsize)[:, : stored.itemsize] = stored_bytes
        rows["time"] = rows["step"] / self.fps
        return rows[[column.name for column in self.layout.columns]]


def _require_known(found: int, folder: Path) -> None:
    if found > FORMAT:
        remedy = "Upgrade steerwatch."
    elif found == 0:
        remedy = "It ended before anything was logged."
    elif found < OLDEST_FORMAT:
        remedy = "Make the run again."
    else:
        return
    raise SteerwatchError(f"{folder} has log format {found}, not {FORMAT}. {remedy}")


def _format_2_layout() -> dict[str, Any]:
    """The run has its own codes."""
    signals = [signal for signal in BUILT_IN_SIGNALS if signal.name in _FORMAT_2_SIGNALS]
    names = {"time", *dict(_FORMAT_2_FIELDS)}
    return {"columns": [column for column in DEFAULT_LAYOUT.columns if column.name in names], "signals": signals}


def format_2_actors(cell: Cell, seed: int, along: NDArray[Any]) -> tuple[list[Actor], list[ActorPose]]:
    """An episode's obstacles, drawn again from its seed, and set off as the car came `along` the route."""
    if not (cell.scenario and cell.scenario.obstacles and len(cell.route) > 1):
        return [], []
    route = _route(cell.route)
    episode = draw_episode(cell.scenario, route, weather_named(cell.weather), seed)
    actors = []
    poses = []
    for number, obstacle in enumerate(episode.obstacles):
        size = cell.scenario.obstacles[number].size or FORMAT_2_SIZES.get(obstacle.kind, obstacle.size)
        actors.append(Actor(number, obstacle.kind, *size))
        moving_for = 0.0
        x, y, yaw = obstacle.pose(route)
        poses.append(ActorPose(number, 0, x, y, degrees(yaw)))
        triggered = np.flatnonzero(obstacle.along - along.astype(np.float64) <= obstacle.trigger)
        if not (any(obstacle.velocity) and len(triggered)):
            continue
        for step in range(triggered[0] + 1, len(along)):
            if moving_for >= obstacle.duration:
                break
            moving_for += TICK
            x, y, yaw = obstacle.pose(route, moving_for)
            poses.append(ActorPose(number, step, x, y, degrees(yaw)))
    return actors, poses


@lru_cache(64)
def _route(points: tuple[tuple[float, float], ...]) -> Route:
    return Route(np.array(points))


def migrate(folder: Path) -> Layout:
    """Bring a run to the format and layout in which this version writes, wholly or not at all."""
    uri = database_uri(folder / LOG_FILE, "mode=rw")
    try:
        with closing(sqlite3.connect(uri, timeout=LOCK_WAIT, isolation_level=None, uri=True)) as database, database:
            database.executescript("PRAGMA trusted_schema = OFF; BEGIN IMMEDIATE;")
            stored = StoredLog(folder, lambda statement: database.execute(statement).fetchall())
            signals = {signal.name: signal for signal in (*BUILT_IN_SIGNALS, *stored.layout.signals)}
            layout = Layout.of(list(signals.values()))
            if stored.format < FORMAT or stored.layout.model_dump() != layout.model_dump():
                _require_room(stored.layout, layout, folder)
                _convert(database, stored, layout, folder)
    except sqlite3.Error as error:
        raise write_error(folder, error) from None
    return layout


def _require_room(old: Layout, new: Layout, folder: Path) -> None:
    unknown = set(old.columns) - set(new.columns)
    if unknown or any(set(names) - set(new.codes.get(column, ())) for column, names in old.codes.items()):
        raise SteerwatchError(f"{folder} holds more than this version can write. Upgrade steerwatch to add to it.")


def _convert(database: sqlite3.Connection, stored: StoredLog, layout: Layout, folder: Path) -> None:
    def execute(statements: Iterable[Statement]) -> None:
        for statement, values in statements:
            database.execute(statement, values)

    execute([("ALTER TABLE steps RENAME TO old_steps", ()), *create_tables(layout)])
    cells = {number: read_cell(text, folder) for number, text in database.execute("SELECT * FROM cells")}
    keys = {episode: key for episode, *key in database.execute("SELECT episode, cell, seed FROM episodes")}
    for (episode,) in database.execute("SELECT DISTINCT episode FROM old_steps ORDER BY episode").fetchall():
        blobs = database.execute("SELECT first, rows FROM old_steps WHERE episode = ? ORDER BY first", (episode,))
        chunks = {first: stored.unpack([blob]) for first, blob in blobs}
        database.execute("DELETE FROM old_steps WHERE episode = ?", (episode,))  # the new rows reuse the pages
        for first, rows in chunks.items():
            stored.require_known_codes(rows, layout.codes)
            execute([put("steps", episode, first, _repacked(rows, stored.layout.codes, layout).tobytes())])
        cell, seed = keys.get(episode, (None, 0))
        if stored.format == 2 and cell in cells:
            along = np.concatenate([rows["along"] for rows in chunks.values()])
            execute(put_actors(episode, *format_2_actors(cells[cell], seed, along)))
    database.execute("DROP TABLE old_steps")


def _repacked(rows: NDArray[Any], codes: Mapping[str, Sequence[str]], layout: Layout) -> NDArray[Any]:
    repacked = np.zeros(len(rows), layout.row)
    for name, dtype, _ in layout.columns:
        if name in codes:
            new_codes = np.array([layout.codes[name].index(code) for code in codes[name]])
            repacked[name] = new_codes[rows[name]]
        elif name in (rows.dtype.names or ()):
            repacked[name] = rows[name]
        elif np.dtype(dtype).kind == "f":
            repacked[name] = np.nan
    return repacked


def read_cell(text: str, folder: Path) -> Cell:
    try:
        return checked(Cell, json.loads(text), folder)
    except (TypeError, ValueError, RecursionError):
        raise damaged(folder, "a cell's conditions are not JSON") from None

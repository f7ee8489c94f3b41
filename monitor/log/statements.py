"""The SQL that puts things into a log."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ..logformat import FORMAT, SCHEMA, Actor, ActorPose, Layout
from .commits import Statement


def create_tables(layout: Layout) -> list[Statement]:
    """Those that the log lacks, with its format and layout."""
    return [
        (f"PRAGMA user_version = {FORMAT}", ()),
        *((f"CREATE TABLE IF NOT EXISTS {table} {columns}", ()) for table, columns in SCHEMA.items()),
        *put_settings(layout.model_dump(mode="json")),
    ]


def put(table: str, *values: Any) -> Statement:
    """A row that replaces any with the same key."""
    return f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})", values


def put_settings(settings: Mapping[str, Any]) -> list[Statement]:
    return [put("settings", key, json.dumps(value)) for key, value in settings.items()]


def put_actors(episode: int, actors: Iterable[Actor], poses: Iterable[ActorPose]) -> list[Statement]:
    return [*(put("actors", episode, *actor) for actor in actors), *(put("poses", episode, *pose) for pose in poses)]

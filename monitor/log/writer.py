"""Writing a run. Each piece is one transaction, so a crash or a full disk loses only the pieces under way."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from ...controllers.model import Model
from ...errors import SteerwatchError
from ...files import require_new
from ..logformat import BLOCKED, CODES, DOUBTS_TABLE, LOG_FILE, SCHEMA, Cell, LogChunk
from ..loop.agent import EpisodeKey
from .commits import Committer, Statement


class RunWriter:
    """What is added reaches the disk within moments, and at the latest when the context is left."""

    def __init__(self, folder: Path, backlog: int = 1) -> None:
        """Add to the run in `folder`; `create` starts a new one. Up to `backlog` pieces may be on their way."""
        self.folder = folder
        self._log = Committer(folder / LOG_FILE, backlog)

    @classmethod
    def create(cls, folder: Path, kind: str, settings: Mapping[str, Any], backlog: int = 1) -> Self:
        require_new(folder)
        folder.mkdir()
        made = datetime.now(UTC).isoformat(timespec="seconds")
        settings = {"kind": kind, "steerwatch": version("steerwatch"), "created": made, "codes": CODES, **settings}
        writer = cls(folder, backlog)
        writer._log.submit([*((statement, ()) for statement in SCHEMA), *_setting(settings)])
        writer._log.flush()
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        already_failing = [SteerwatchError] if kind else []
        with suppress(*already_failing):
            self._log.close()

    def set(self, settings: Mapping[str, Any]) -> None:
        self._log.submit(_setting(settings))

    def add_cell(self, number: int, cell: Cell, model: Model | None = None) -> None:
        if model and not (copy := self.folder / f"{model.digest}.safetensors").exists():
            model.save(copy)
        self._log.submit([("INSERT OR REPLACE INTO cells VALUES (?, ?)", (number, cell.model_dump_json()))])

    def add(self, piece: LogChunk) -> None:
        key = piece.key
        first = int(piece.rows["step"][0])
        episode = (key.episode, key.cell, key.seed, first + len(piece.rows), piece.outcome)
        statements: list[Statement] = [
            ("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, ?)", episode),
            ("INSERT INTO steps VALUES (?, ?, ?)", (key.episode, first, piece.rows.tobytes())),
            *(("INSERT INTO frames VALUES (?, ?, ?)", (key.episode, *frame)) for frame in piece.frames.items()),
        ]
        if first == 0 and piece.outcome:
            statements += _doubting(key, piece.doubt)
        self._log.submit(statements)

    def add_blocked(self, key: EpisodeKey) -> None:
        """An episode that was not driven, because something stood on its start."""
        self._log.submit(_doubting(key, BLOCKED))


def _setting(settings: Mapping[str, Any]) -> list[Statement]:
    return [("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(settings[key]))) for key in settings]


def _doubting(key: EpisodeKey, doubt: str) -> list[Statement]:
    return [(DOUBTS_TABLE, ()), ("INSERT OR REPLACE INTO doubts VALUES (?, ?)", (key.episode, doubt))]

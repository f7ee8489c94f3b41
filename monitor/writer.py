"""Writing a run. Each piece is one transaction, so a crash or a full disk loses only the piece under way."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from ..controllers.model import Model
from ..errors import SteerwatchError
from ..files import require_new
from .logformat import CODES, LOG_FILE, SCHEMA, Cell, Piece


class RunWriter:
    def __init__(self, folder: Path) -> None:
        """Add to the run in `folder`. `create` starts a new one."""
        self.folder = folder
        self._database = sqlite3.connect(folder / LOG_FILE, timeout=30)

    @classmethod
    def create(cls, folder: Path, kind: str, settings: Mapping[str, Any]) -> Self:
        require_new(folder)
        folder.mkdir()
        writer = cls(folder)
        made = datetime.now(UTC).isoformat(timespec="seconds")
        with writer._transaction() as database:
            database.executescript(SCHEMA + "PRAGMA synchronous = NORMAL;")
        writer.set({"kind": kind, "steerwatch": version("steerwatch"), "created": made, "codes": CODES, **settings})
        return writer

    @classmethod
    def reopen(cls, folder: Path) -> Self:
        """For long additions: readers do not hold the writer up."""
        writer = cls(folder)
        with writer._transaction() as database:
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # As one file, a run also opens from read-only media. If this fails, it stays whole in two.
        with suppress(sqlite3.Error):
            self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
        self._database.close()

    def set(self, settings: Mapping[str, Any]) -> None:
        with self._transaction() as database:
            pairs = [(key, json.dumps(value)) for key, value in settings.items()]
            database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", pairs)

    def add_cell(self, number: int, cell: Cell, model: Model | None = None) -> None:
        if model and not (copy := self.folder / f"{model.digest}.safetensors").exists():
            model.save(copy)
        with self._transaction() as database:
            database.execute("INSERT OR REPLACE INTO cells VALUES (?, ?)", (number, cell.model_dump_json()))

    def add(self, piece: Piece) -> None:
        ticket, first = piece.ticket, int(piece.rows["step"][0])
        with self._transaction() as database:
            database.execute(
                "INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, ?)",
                (ticket.episode, ticket.cell, ticket.seed, first + len(piece.rows), piece.outcome),
            )
            database.execute("INSERT INTO steps VALUES (?, ?, ?)", (ticket.episode, first, piece.rows.tobytes()))
            frames = [(ticket.episode, step, png) for step, png in piece.frames.items()]
            database.executemany("INSERT INTO frames VALUES (?, ?, ?)", frames)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database:
                yield self._database
        except sqlite3.OperationalError as error:
            raise SteerwatchError(
                f"Cannot write to {self.folder}: {error}. What was logged before is intact. Free some disk space."
            ) from None

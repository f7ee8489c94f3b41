"""Writing a run. Each chunk is one transaction, so a crash or a full disk loses only the chunks under way."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from ...controllers.model import Model
from ...errors import SteerwatchError
from ...files import require_new
from ..logformat import BLOCKED, BUILT_IN_SIGNALS, LOG_FILE, Cell, Layout, LogChunk
from ..signals.signal import SignalInfo
from ..step import EpisodeKey
from .commits import Committer
from .migrations import migrate
from .statements import create_tables, put, put_actors, put_settings


class RunWriter:
    """What is added reaches the disk within moments, and at the latest when the context is left."""

    def __init__(self, folder: Path, backlog: int = 1, *, _new: Layout | None = None) -> None:
        """Add to the run in `folder`, migrating it if it is older; `create` starts a new one.

        Up to `backlog` chunks may be on their way to the disk.
        """
        self.folder = folder
        self._layout = _new or migrate(folder)
        self._log = Committer(folder / LOG_FILE, backlog)

    @classmethod
    def create(
        cls,
        folder: Path,
        kind: str,
        settings: Mapping[str, Any],
        signals: Sequence[SignalInfo] = BUILT_IN_SIGNALS,
        backlog: int = 1,
    ) -> Self:
        layout = Layout.of(signals)
        require_new(folder)
        folder.mkdir()
        created = datetime.now(UTC).isoformat(timespec="seconds")
        settings = {"kind": kind, "steerwatch": version("steerwatch"), "created": created, **settings}
        given = {key: value for key, value in settings.items() if key not in Layout.model_fields}
        writer = cls(folder, backlog, _new=layout)
        writer._log.submit([*create_tables(layout), *put_settings(given)])
        writer._log.flush()
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        already_failing = [SteerwatchError] if kind else []
        with suppress(*already_failing):
            self._log.close()

    def set(self, settings: Mapping[str, Any]) -> None:
        self._log.submit(put_settings(settings))

    def add_cell(self, number: int, cell: Cell, model: Model | None = None) -> None:
        if model:
            copy = self.folder / f"{model.digest}.safetensors"
            if not copy.exists():
                model.save(copy)
        self._log.submit([put("cells", number, cell.model_dump_json())])

    def add(self, chunk: LogChunk) -> None:
        if chunk.rows.dtype != self._layout.row:
            raise SteerwatchError(f"These steps have other columns than {self.folder}. Record the run's own signals.")
        key = chunk.key
        first = int(chunk.rows["step"][0])
        statements = [
            put("episodes", key.episode, key.cell, key.seed, first + len(chunk.rows), chunk.outcome),
            ("INSERT INTO steps VALUES (?, ?, ?)", (key.episode, first, chunk.rows.tobytes())),
            *(("INSERT INTO frames VALUES (?, ?, ?)", (key.episode, *frame)) for frame in chunk.frames.items()),
            *put_actors(key.episode, chunk.actors, chunk.poses),
            *(put("draws", key.episode, *pair) for pair in chunk.drawn.items()),
        ]
        is_whole = first == 0 and chunk.outcome
        if is_whole:
            statements.append(put("doubts", key.episode, chunk.doubt))
        self._log.submit(statements)

    def add_blocked(self, key: EpisodeKey) -> None:
        """An episode that was not driven, because something stood on its start."""
        self._log.submit([put("doubts", key.episode, BLOCKED)])

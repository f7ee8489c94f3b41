"""Committing to a SQLite file from a thread of its own, so that neither the disk nor a reader holds up a car.

The file has a rollback journal. A write-ahead log needs shared memory, which a network file system does not give.
The price is that a reader keeps the writer out, so what is to be written waits here until the reader has left.
"""

import logging
import sqlite3
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from threading import Condition, Thread
from typing import Any

from ...errors import SteerwatchError

Statement = tuple[str, Sequence[Any]]

PAGE_BYTES = 8192
READER_WAIT = 0.1  # seconds that one try waits for readers to leave
QUIET_WAIT = 5.0  # seconds after which a wait for a reader is reported
MAX_HELD_UP = 1000  # transactions kept in memory for a reader's sake

_INTACT = "What was logged before is intact."
_NO_ACCESS = "Check that the folder is still there, and that you may write to it."
_DAMAGED = "The log is damaged. Restore the run from a copy."
_REMEDIES = {  # by the start of SQLite's name for the error; the first that fits
    "SQLITE_FULL": f"{_INTACT} Free some disk space.",
    "SQLITE_IOERR_LOCK": f"{_INTACT} The file system refused a lock. Use one that has file locks.",
    "SQLITE_IOERR": f"{_INTACT} Check your quota, any limit on the size of files, and the disk or its connection.",
    "SQLITE_READONLY": _NO_ACCESS,
    "SQLITE_CANTOPEN": _NO_ACCESS,
    "SQLITE_PERM": _NO_ACCESS,
    "SQLITE_CORRUPT": _DAMAGED,
    "SQLITE_NOTADB": _DAMAGED,
}


def error_name(error: Exception) -> str:
    """SQLite's name for an error, such as SQLITE_BUSY. Empty for one that it did not raise."""
    return getattr(error, "sqlite_errorname", "")


def write_error(folder: Path, error: Exception) -> SteerwatchError:
    remedy = next((text for name, text in _REMEDIES.items() if error_name(error).startswith(name)), _INTACT)
    return SteerwatchError(f"Cannot write to {folder}: {error}. {remedy}")


class Committer:
    """`backlog` is how many transactions may be on their way to the disk before `submit` waits for it."""

    def __init__(self, path: Path, backlog: int = 1) -> None:
        self._path = path
        self._backlog = backlog
        self._waiting: list[Sequence[Statement]] = []
        self._changed = Condition()
        self._held_up = False
        self._closed = False
        self._failure: Exception | None = None
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, transaction: Sequence[Statement]) -> None:
        """Raises the failure of an earlier transaction, after which nothing more is written."""
        with self._changed:
            self._wait_until_below(None)
            self._waiting.append(transaction)
            self._changed.notify_all()

    def flush(self) -> None:
        with self._changed:
            self._wait_until_below(1)

    def close(self) -> None:
        try:
            self.flush()
        finally:
            with self._changed:
                self._closed = True
                self._changed.notify_all()
            self._thread.join()

    def _wait_until_below(self, count: int | None) -> None:
        """Without a count, until there is room for one more."""

        def ready() -> bool:
            room = MAX_HELD_UP if self._held_up else self._backlog
            return self._failure is not None or len(self._waiting) < (count or room)

        if not self._changed.wait_for(ready, QUIET_WAIT) and self._held_up:
            logging.getLogger(__name__).warning("Waiting for another program to stop reading %s.", self._path)
        self._changed.wait_for(ready)
        if self._failure:
            raise write_error(self._path.parent, self._failure)

    def _work(self) -> None:
        database = None
        try:
            database = sqlite3.connect(self._path, timeout=READER_WAIT, isolation_level=None)
            database.execute(f"PRAGMA page_size = {PAGE_BYTES}")  # for a new file
            while batch := self._next_batch():
                done = _commit(database, batch)
                with self._changed:
                    self._held_up = not done
                    if done:
                        del self._waiting[: len(batch)]
                    self._changed.notify_all()
                    if not done:  # other readers get their turn
                        self._changed.wait(READER_WAIT)
        except Exception as error:  # the submitting thread waits for an end, whatever happens here
            with self._changed:
                self._failure = error
                self._changed.notify_all()
        finally:
            if database:
                database.close()

    def _next_batch(self) -> list[Sequence[Statement]]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            return [] if self._closed else list(self._waiting)


def _commit(database: sqlite3.Connection, batch: Sequence[Sequence[Statement]]) -> bool:
    """False if a reader is in the way."""
    try:
        # The first of these also takes in, and ends, the write-ahead log of a file that has one.
        database.executescript("PRAGMA journal_mode = DELETE; PRAGMA synchronous = NORMAL; BEGIN EXCLUSIVE;")
    except sqlite3.OperationalError as error:
        if error_name(error).startswith("SQLITE_BUSY"):
            return False
        raise
    with database:
        for statement, values in chain.from_iterable(batch):
            database.execute(statement, values)
    return True

"""Asking a log's SQLite file questions, without changing it and without keeping its writer out for long."""

import os
import shutil
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from ...errors import SteerwatchError
from .commits import error_name

LOCK_WAIT = 30  # seconds
READ_ONLY = "mode=ro&readonly_shm=1"
_NO_ACCESS = ("SQLITE_READONLY", "SQLITE_CANTOPEN")


def database_uri(path: Path, options: str) -> str:
    return f"{path.absolute().as_uri()}?{options}"


def damaged(folder: Path, cause: object) -> SteerwatchError:
    return SteerwatchError(f"Cannot read {folder}: {cause}. Restore the run from a copy.")


class LogReader:
    """Holds the file open only during a query."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._uri = database_uri(path, READ_ONLY)
        self._revision: Any = None

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            try:
                return self._ask(statement, values)
            except sqlite3.Error as error:
                if not error_name(error).startswith(_NO_ACCESS):
                    raise
                self._reach_interrupted_log(had_journal=error_name(error) == "SQLITE_READONLY_ROLLBACK")
            return self._ask(statement, values)
        except (sqlite3.Error, OSError) as error:
            if error_name(error).startswith("SQLITE_BUSY"):
                remedy = "Another program keeps it locked. Try again when that has finished."
            elif isinstance(error, OSError) or error_name(error).startswith(_NO_ACCESS):
                remedy = "Check that you may read it. Copy an interrupted run, whole, to where you may also write."
            else:
                raise damaged(self._path.parent, error) from None
            raise SteerwatchError(f"Cannot read {self._path.parent}: {error}. {remedy}") from None

    def paged(
        self, table: str, key: Sequence[str], others: Sequence[str], size: int, episode: int | None = None
    ) -> Iterator[Any]:
        """The key and other columns of a table's rows, or of one episode's, in the order of the key.

        A query keeps the writer out for as long as it runs, so this asks for `size` rows at a time.
        """
        order = ", ".join(key)
        select = f"SELECT {', '.join([*key, *others])} FROM {table}"
        limit = f"ORDER BY {order} LIMIT {size}"
        only = "" if episode is None else f"WHERE episode = {int(episode)}"
        within = "" if episode is None else f"AND episode <= {int(episode)}"
        after = f"WHERE ({order}) > ({', '.join('?' * len(key))}) {within}"
        page = self.query(f"{select} {only} {limit}")
        yield from page
        while len(page) == size:
            page = self.query(f"{select} {after} {limit}", page[-1][: len(key)])
            yield from page

    def _ask(self, statement: str, values: Sequence[Any]) -> list[Any]:
        with closing(sqlite3.connect(self._uri, timeout=LOCK_WAIT, uri=True)) as database:
            database.executescript("PRAGMA trusted_schema = OFF; BEGIN;")
            revision = database.execute("PRAGMA schema_version").fetchone()
            self._revision = self._revision or revision
            if revision != self._revision:  # its rows may be packed in another way now
                raise SteerwatchError(f"{self._path.parent} has been converted since it was opened. Open it again.")
            return database.execute(statement, values).fetchall()

    def _reach_interrupted_log(self, had_journal: bool) -> None:
        """SQLite wants to write before it reads a file that has a transaction's journal, or a write-ahead log."""
        journal, ahead, shared = (Path(f"{self._path}-{suffix}") for suffix in ("journal", "wal", "shm"))
        leftovers = [path for path in (journal, ahead) if path.exists() and path.stat().st_size]
        if had_journal and not leftovers:
            return  # another program has just recovered it
        if not leftovers:
            self._uri = database_uri(self._path, "immutable=1")
            if not shared.exists():
                with suppress(OSError):
                    ahead.unlink()  # the empty one that the failed try has made
        elif journal in leftovers and all(os.access(path, os.W_OK) for path in (self._path, self._path.parent)):
            with closing(sqlite3.connect(database_uri(self._path, "mode=rw"), timeout=LOCK_WAIT, uri=True)) as database:
                database.execute("PRAGMA schema_version")  # takes back the half-written transaction
        else:
            scratch = Path(mkdtemp(prefix="steerwatch-"))
            weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
            for path in (self._path, *leftovers):
                shutil.copyfile(path, scratch / path.name)
            self._uri = database_uri(scratch / self._path.name, "mode=rw")

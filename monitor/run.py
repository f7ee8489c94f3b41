"""Reading a run, finished or not."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..camera import Pixels
from ..controllers.model import Model, load_model
from ..controllers.preprocessing import VIEW
from ..errors import SteerwatchError
from ..settings import checked
from .log.commits import error_name
from .logformat import FAULTED, FORMAT, LOG_FILE, ROW, Cell, controller_failed

if TYPE_CHECKING:
    import pandas as pd

# A query keeps the writer out for as long as it runs, so a long one is asked a page at a time.
BLOBS_A_PAGE = 256
ROWS_A_PAGE = 50_000


def is_run(path: Path) -> bool:
    return (path / LOG_FILE).is_file() or (path.name == LOG_FILE and path.is_file())


class Run:
    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        if not is_run(path):
            raise SteerwatchError(f"{path} is not a run. Give the folder that --out named; it holds {LOG_FILE}.")
        self.folder = path if path.is_dir() else path.parent
        [(found,)] = self._query("PRAGMA user_version")
        if found != FORMAT:
            older = "Make the run again." if found else "It ended before anything was logged."
            remedy = "Upgrade steerwatch." if found > FORMAT else older
            raise SteerwatchError(f"{path} has log format {found}, not {FORMAT}. {remedy}")
        self.settings: dict[str, Any] = {key: json.loads(text) for key, text in self._query("SELECT * FROM settings")}

    @cached_property
    def cells(self) -> dict[int, Cell]:
        rows = self._query("SELECT * FROM cells ORDER BY cell")
        return {number: checked(Cell, json.loads(text), self.folder) for number, text in rows}

    def model(self, cell: int = 0) -> Model:
        return load_model(self.model_file(cell))

    def model_file(self, cell: int = 0) -> Path:
        digest = self.cells[cell].model
        if not digest.isalnum():
            raise SteerwatchError(f"No steerwatch model drove in {self.folder}. Replay it with one first.")
        return self.folder / f"{digest}.safetensors"

    def episodes(self) -> pd.DataFrame:
        """One row an episode. `outcome` is missing where the episode was cut short."""
        import pandas as pd

        columns = ["episode", "cell", "seed", "steps", "outcome"]
        return pd.DataFrame(self.episode_rows(), columns=columns)

    def episode_rows(self) -> Iterator[tuple[int, int, int, int, str | None]]:
        """The same, one at a time."""
        return self._paged("episodes", ["episode"], "cell, seed, steps, outcome", ROWS_A_PAGE)

    def doubts(self, episodes: Sequence[int], steps: Sequence[int]) -> dict[int, str]:
        """Why an episode cannot show safety: for each of these that cannot, and for each that was not driven."""
        noted: dict[int, str] = {}
        if self._query("SELECT 1 FROM sqlite_master WHERE name = 'doubts'"):
            noted = dict(self._paged("doubts", ["episode"], "doubt", ROWS_A_PAGE))
        unread = [pair for pair in zip(episodes, steps, strict=True) if pair[0] not in noted]
        for page in batched(unread, BLOBS_A_PAGE):
            columns = self.columns(["episode", "cause"], *zip(*page, strict=True))
            failed = controller_failed(columns["cause"], self.settings["codes"]["cause"])
            noted |= dict.fromkeys(columns["episode"][failed].tolist(), FAULTED)
        return {episode: doubt for episode, doubt in noted.items() if doubt}

    def key(self, episode: int) -> tuple[int, int]:
        """An episode's cell and seed."""
        for found in self._query(f"SELECT cell, seed FROM episodes {_only(episode)}"):
            return found
        raise SteerwatchError(f"{self.folder} has no episode {episode}. `steerwatch report` and `export` list them.")

    def columns(self, names: Sequence[str], episodes: Sequence[int], steps: Sequence[int]) -> dict[str, NDArray[Any]]:
        """Some columns of the first `steps` of each of these episodes, given in rising order."""
        table = np.empty(sum(steps), [(name, ROW[name]) for name in names if name in (ROW.names or ())])
        kept, filled = list(table.dtype.names or ()), 0
        for at in range(0, len(episodes), BLOBS_A_PAGE):
            wanted = episodes[at : at + BLOBS_A_PAGE]
            counts = np.array(steps[at : at + BLOBS_A_PAGE])
            chosen = ",".join(str(int(episode)) for episode in wanted)
            blobs = self._query(f"SELECT rows FROM steps WHERE episode IN ({chosen}) ORDER BY episode, first")
            rows = self._unpack(blobs)
            if len(rows) > counts.sum():  # a drive that is still going on
                rows = rows[rows["step"] < counts[np.searchsorted(wanted, rows["episode"])]]
            if len(rows) != counts.sum():
                raise self._damaged("some steps are missing")
            table[filled : filled + len(rows)] = rows[kept]
            filled += len(rows)
        return {name: table[name] for name in kept}

    def rows(self, episode: int | None = None) -> NDArray[Any]:
        """Steps as stored: a structured array, with numbers for the columns in `settings["codes"]`."""
        return self._unpack(self._paged("steps", ["episode", "first"], "rows", BLOBS_A_PAGE, episode))

    def steps(self, episode: int | None = None) -> pd.DataFrame:
        """One row a frame."""
        import pandas as pd

        table = pd.DataFrame(self.rows(episode))
        for column, names in self.settings.get("codes", {}).items():
            table[column] = pd.Categorical.from_codes(table[column].to_numpy(), names, ordered=column == "warning")
        return table

    def kept(self, episode: int | None = None) -> list[tuple[int, int]]:
        """The episode and step of each stored frame."""
        return list(self._paged("frames", ["episode", "step"], "", ROWS_A_PAGE, episode))

    def view(self, episode: int, step: int) -> Pixels | None:
        """The RGB view at a step, if it was kept."""
        found = self._query(f"SELECT png FROM frames {_only(episode)} AND step = {int(step)}")
        return self._decode(found[0][0]) if found else None

    def views(self, episode: int) -> Iterator[tuple[int, Pixels]]:
        """Each kept view of an episode, with its step."""
        for _, step, png in self._paged("frames", ["episode", "step"], "png", BLOBS_A_PAGE, episode):
            yield step, self._decode(png)

    def _unpack(self, blobs: Iterable[Any]) -> NDArray[Any]:
        try:
            return np.frombuffer(b"".join(row[-1] for row in blobs), ROW)
        except (TypeError, ValueError):
            raise self._damaged("some steps are cut short") from None

    def _damaged(self, cause: object) -> SteerwatchError:
        return SteerwatchError(f"Cannot read {self.folder}: {cause}. Restore the run from a copy.")

    def _decode(self, png: bytes) -> Pixels:
        image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
        if image is None or image.shape[:2] != VIEW:
            raise SteerwatchError(f"A frame in {self.folder} is damaged. Restore the run from a copy.")
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)

    def _paged(
        self, table: str, key: Sequence[str], others: str, size: int, episode: int | None = None
    ) -> Iterator[Any]:
        """The key and other columns of a table's rows, or of one episode's, in the order of the key."""
        order = ", ".join(key)
        select = f"SELECT {', '.join(filter(None, [order, others]))} FROM {table}"
        within = "" if episode is None else f"AND episode <= {int(episode)}"
        page = self._query(f"{select} {_only(episode)} ORDER BY {order} LIMIT {size}")
        yield from page
        while len(page) == size:
            after = f"({order}) > ({', '.join('?' * len(key))})"
            page = self._query(f"{select} WHERE {after} {within} ORDER BY {order} LIMIT {size}", page[-1][: len(key)])
            yield from page

    def _query(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            with closing(sqlite3.connect(self.folder / LOG_FILE, timeout=30)) as database:
                database.executescript("PRAGMA query_only = ON; PRAGMA trusted_schema = OFF;")
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            if error_name(error).startswith("SQLITE_BUSY"):
                remedy = "Another program keeps it locked. Try again when that has finished."
            elif error_name(error).startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
                remedy = "Check that you may read it. Copy an interrupted run, whole, to where you may also write."
            else:
                raise self._damaged(error) from None
            raise SteerwatchError(f"Cannot read {self.folder}: {error}. {remedy}") from None


def _only(episode: int | None) -> str:
    return "" if episode is None else f"WHERE episode = {int(episode)}"

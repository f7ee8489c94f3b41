"""Reading a run, finished or not, of this format or an older one."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched, groupby, pairwise
from math import gcd
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..camera import MAX_SIDE, Pixels
from ..controllers.model import Model, load_model
from ..errors import SteerwatchError
from .ahead import mapped_ahead
from .faults import alerts
from .log.migrations import StoredLog, format_2_actors, read_cell
from .log.queries import LogReader, damaged
from .logformat import FAULTED, LOG_FILE, Actor, ActorPose, Cell, Column, controller_failed
from .signals.signal import SignalInfo

if TYPE_CHECKING:
    import pandas as pd

BLOBS_A_PAGE = 256
ROWS_A_PAGE = 50_000
MAX_ACTOR_ROWS = 50_000_000  # an episode's steps times its actors
PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"  # the width and the height come next


def is_run(path: Path) -> bool:
    return (path / LOG_FILE).is_file() or (path.name == LOG_FILE and path.is_file())


class Run:
    """The log in a run's folder. Reading it changes nothing there."""

    def __init__(self, path: str | Path) -> None:
        path = Path(path)
        if not is_run(path):
            raise SteerwatchError(f"{path} is not a run. Give the folder that --out named; it holds {LOG_FILE}.")
        self.folder = path if path.is_dir() else path.parent
        self._log = LogReader(self.folder / LOG_FILE)
        self._stored = StoredLog(self.folder, self._log.query)
        self.settings: dict[str, Any] = self._stored.settings
        self.fps: float = self._stored.fps  # steps a second
        self.schema: tuple[Column, ...] = self._stored.layout.columns
        self.codes: dict[str, list[str]] = self._stored.layout.codes  # the names behind a coded column's numbers
        self.signals: dict[str, SignalInfo] = {signal.name: signal for signal in self._stored.layout.signals}

    @property
    def alerts(self) -> dict[str, str]:
        """What a warning says, for each cause that this run names."""
        return {cause: cause for cause in self.codes["cause"]} | alerts(self.signals.values())

    @property
    def keeps_events(self) -> bool:
        """Whether it has frames only around warnings and before failures."""
        return self.settings["kind"] in ("sweep", "search")

    @cached_property
    def cells(self) -> dict[int, Cell]:
        rows = self._log.query("SELECT * FROM cells ORDER BY cell")
        return {number: read_cell(text, self.folder) for number, text in rows}

    def model(self, cell: int = 0) -> Model:
        return load_model(self.model_file(cell), self.cells[cell].model)

    def model_file(self, cell: int = 0) -> Path:
        digest = self.cells[cell].model
        if not digest.isalnum():
            raise SteerwatchError(f"No steerwatch model drove in {self.folder}. Replay it with one first.")
        return self.folder / f"{digest}.safetensors"

    def episodes(self) -> pd.DataFrame:
        """One row an episode. `outcome` is missing where the episode was cut short."""
        import pandas as pd

        return pd.DataFrame(self.episode_rows(), columns=["episode", "cell", "seed", "steps", "outcome"])

    def episode_rows(self) -> Iterator[tuple[int, int, int, int, str | None]]:
        """The same, one at a time."""
        return self._log.paged("episodes", ["episode"], ["cell", "seed", "steps", "outcome"], ROWS_A_PAGE)

    def doubts(self, episodes: Sequence[int], steps: Sequence[int]) -> dict[int, str]:
        """Why an episode cannot show safety: for each of these that cannot, and for each that was not driven."""
        noted: dict[int, str] = {}
        if self._has_table("doubts"):
            noted = dict(self._log.paged("doubts", ["episode"], ["doubt"], ROWS_A_PAGE))
        unread = [pair for pair in zip(episodes, steps, strict=True) if pair[0] not in noted]
        for page in batched(unread, BLOBS_A_PAGE):
            columns = self.columns(["episode", "cause"], *zip(*page, strict=True))
            failed = controller_failed(columns["cause"], self.codes["cause"])
            noted |= dict.fromkeys(columns["episode"][failed].tolist(), FAULTED)
        return {episode: doubt for episode, doubt in noted.items() if doubt}

    def drawn(self) -> dict[int, dict[str, float | str]]:
        """For each episode, the values that it drew from the scenario's ranges, by key."""
        rows = self._log.paged("draws", ["episode", "key"], ["value"], ROWS_A_PAGE) if self._has_table("draws") else ()
        return {episode: {key: value for _, key, value in own} for episode, own in groupby(rows, itemgetter(0))}

    def _has_table(self, name: str) -> bool:
        return bool(self._log.query("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def key(self, episode: int) -> tuple[int, int]:
        """An episode's cell and seed."""
        for found in self._log.query("SELECT cell, seed FROM episodes WHERE episode = ?", [int(episode)]):
            return found
        raise SteerwatchError(f"{self.folder} has no episode {episode}. `steerwatch report` and `export` list them.")

    def columns(self, names: Sequence[str], episodes: Sequence[int], steps: Sequence[int]) -> dict[str, NDArray[Any]]:
        """Some columns of the first `steps` of each of these episodes, given in rising order."""
        row = self._stored.layout.row
        columns = {name: np.empty(sum(steps), row[name]) for name in names if name in (row.names or ())}
        filled = 0
        for at in range(0, len(episodes), BLOBS_A_PAGE):
            wanted = episodes[at : at + BLOBS_A_PAGE]
            counts = np.array(steps[at : at + BLOBS_A_PAGE])
            chosen = ",".join(str(int(episode)) for episode in wanted)
            blobs = self._log.query(f"SELECT rows FROM steps WHERE episode IN ({chosen}) ORDER BY episode, first")
            rows = self._stored.unpack((blob for (blob,) in blobs), needs_time="time" in columns)
            if len(rows) > counts.sum():  # a drive that is still going on
                rows = rows[rows["step"] < counts[np.searchsorted(wanted, rows["episode"])]]
            if len(rows) != counts.sum():
                raise damaged(self.folder, "some steps are missing")
            for name, values in columns.items():
                values[filled : filled + len(rows)] = rows[name]
            filled += len(rows)
        self._stored.require_known_codes(columns, columns.keys())
        return columns

    def rows(self, episode: int | None = None) -> NDArray[Any]:
        """Steps as a structured array of `schema`, with numbers for the columns in `codes`."""
        blobs = self._log.paged("steps", ["episode", "first"], ["rows"], BLOBS_A_PAGE, episode)
        rows = self._stored.unpack(blob for _, _, blob in blobs)
        self._stored.require_known_codes(rows, self.codes)
        return rows

    def steps(self, episode: int | None = None) -> pd.DataFrame:
        """One row a step."""
        import pandas as pd

        table = pd.DataFrame(self.rows(episode))
        for column, names in self.codes.items():
            table[column] = pd.Categorical.from_codes(table[column].to_numpy(), names, ordered=column == "warning")
        return table

    def actors(self, episode: int) -> pd.DataFrame:
        """A row for each step and each actor other than the car, in that order. Metres, and degrees of `yaw`."""
        import pandas as pd

        rows = self.rows(episode)
        actors, poses = self.actor_poses(episode)
        if len(rows) * len(actors) > MAX_ACTOR_ROWS:
            raise SteerwatchError(
                f"Episode {episode} of {self.folder} has over {MAX_ACTOR_ROWS:,} poses. Query its `poses` table."
            )
        try:
            bodies = pd.DataFrame(actors, columns=list(Actor._fields)).astype(Actor.__annotations__)
            changes = pd.DataFrame(poses, columns=list(ActorPose._fields)).astype(ActorPose.__annotations__)
        except (TypeError, ValueError):
            raise damaged(self.folder, "an actor is not given in numbers") from None
        grid = pd.DataFrame({"step": rows["step"].astype(int), "time": rows["time"]}).merge(bodies, "cross")
        table = pd.merge_asof(grid, changes.sort_values("step"), on="step", by="actor")
        return table.dropna(subset="x", ignore_index=True)

    def actor_poses(self, episode: int) -> tuple[Sequence[Sequence[Any]], Sequence[Sequence[Any]]]:
        """As they are stored: the fields of each `Actor`, and of an `ActorPose` wherever one moves."""
        number, seed = self.key(episode)
        if self._stored.format == 2:
            return format_2_actors(self.cells[number], seed, self.rows(episode)["along"])
        actors = self._log.query(f"SELECT {', '.join(Actor._fields)} FROM actors WHERE episode = {int(episode)}")
        paged = self._log.paged("poses", ["episode", "actor", "step"], ["x", "y", "yaw"], ROWS_A_PAGE, episode)
        return actors, [pose[1:] for pose in paged]

    def kept(self, episode: int | None = None) -> list[tuple[int, int]]:
        """The episode and step of each stored frame."""
        return list(self._log.paged("frames", ["episode", "step"], [], ROWS_A_PAGE, episode))

    def view(self, episode: int, step: int) -> Pixels | None:
        """The RGB view at a step, if it was kept."""
        found = self._log.query("SELECT png FROM frames WHERE episode = ? AND step = ?", [int(episode), int(step)])
        return self._decode(self._checked(found[0][0])) if found else None

    def views(self, episode: int) -> Iterator[tuple[int, Pixels]]:
        """Each kept view of an episode, with its step."""
        return mapped_ahead(lambda kept: (kept[0], self._decode(kept[1])), self.pngs(episode))

    def pngs(self, episode: int) -> Iterator[tuple[int, bytes]]:
        """The same, as they are stored."""
        for _, step, png in self._log.paged("frames", ["episode", "step"], ["png"], BLOBS_A_PAGE, episode):
            yield step, self._checked(png)

    def clips(self, episode: int) -> list[range]:
        """The steps of each unbroken series of frames, which are evenly spaced.

        A sweep has many short ones. Within a drive's one, `view` is None where the camera gave nothing.
        """
        return self._clips.get(episode, [])

    @cached_property
    def _clips(self) -> dict[int, list[range]]:
        kept = {episode: [step for _, step in frames] for episode, frames in groupby(self.kept(), itemgetter(0))}
        if self.keeps_events:
            return {episode: _unbroken(steps) for episode, steps in kept.items()}
        every = self.settings.get("every", 1)
        if self.settings["kind"] == "collect":
            every = gcd(*(gcd(*steps) for steps in kept.values())) or 1
        lengths = {episode: steps for episode, _, _, steps, _ in self.episode_rows()}
        if "clips" not in self.settings:
            return {episode: [range(0, steps, every)] for episode, steps in lengths.items() if episode in kept}
        # A replay has the clips of its source, as far as it got.
        clips: dict[int, list[range]] = {}
        for episode, first, frames, _ in self.settings["clips"]:
            if reached := range(first, lengths.get(episode, 0), every)[:frames]:
                clips.setdefault(episode, []).append(reached)
        return clips

    def _checked(self, png: object) -> bytes:
        if not (isinstance(png, bytes) and png.startswith(PNG_START) and len(png) > len(PNG_START) + 8):
            raise damaged(self.folder, "a frame is damaged")
        if max(struct.unpack_from(">II", png, len(PNG_START))) > MAX_SIDE:
            raise damaged(self.folder, f"a frame has over {MAX_SIDE:,} pixels a side")
        return png

    def _decode(self, png: bytes) -> Pixels:
        image = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)
        if image is None:
            raise damaged(self.folder, "a frame is damaged")
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), np.uint8)


def _unbroken(steps: Sequence[int]) -> list[range]:
    breaks = [at for at in range(1, len(steps)) if steps[at] != steps[at - 1] + 1]
    return [range(steps[start], steps[end - 1] + 1) for start, end in pairwise([0, *breaks, len(steps)])]

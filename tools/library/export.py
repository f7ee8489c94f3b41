"""Write a run as a table or as MCAP for Foxglove, or an episode as a video."""

from pathlib import Path
from typing import Annotated

from ...errors import SteerwatchError
from ...monitor.run import Run
from ...monitor.safety.logged import FAILED
from ...progress import Progress, silent
from .arguments import Location, as_path
from .options import FROM_ZERO, Option, within_limits
from .result import Result


class ExportResult(Result):
    rows: int  # steps
    path: Path
    episode: int | None = None  # where it holds one alone

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        what = "rows" if self.episode is None else f"steps of episode {self.episode}"
        return f"{self.rows} {what} are in {self.path}"


@within_limits
def export(
    run: Annotated[Location, Option("A run's folder.")],
    *,
    out: Annotated[Location, Option("A new .csv, .parquet, .mcap or .mp4 file.")],
    episode: Annotated[
        int | None, Option("This one alone, as MCAP or video. A video's default: the first failure.", FROM_ZERO)
    ] = None,
    progress: Progress = silent,
) -> ExportResult:
    """The ending of `out`, a new file, chooses the format."""
    path = as_path(out)
    log = Run(as_path(run))
    if episode is not None:
        log.key(episode)
    match path.suffix.lower():
        case ".csv" | ".parquet":
            from ...monitor.export import export as write_table

            if episode is not None:
                raise SteerwatchError("A table holds the whole run. --episode is for .mp4 and .mcap.")
            rows = write_table(log, path)
        case ".mcap":
            from ...monitor.mcap import write_mcap

            episodes = [row[0] for row in log.episode_rows()] if episode is None else [episode]
            rows = write_mcap(log, episodes, path, progress)
        case ".mp4":
            from ...monitor.replay.playback import Playback
            from ..hud.video import write_video

            failures = (row[0] for row in log.episode_rows() if row[4] in FAILED)
            playback = Playback(log, next(failures, None) if episode is None else episode)
            episode = playback.episode
            rows = write_video(playback, path, progress)
        case _:
            raise SteerwatchError(
                f"Cannot tell a format from {path.name!r}. End --out with .csv, .parquet, .mcap or .mp4."
            )
    return ExportResult(rows=rows, path=path, episode=episode)

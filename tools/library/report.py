"""Write one page on drives, replays, sweeps or trajectories."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ...monitor.safety.sources import load_evidence
from ...progress import Progress, silent
from ..report.page import write_report
from .arguments import Location, as_list, as_path
from .options import (
    FROM_ZERO,
    Centreline,
    Finish,
    HalfWidth,
    MaxJump,
    Option,
    Sources,
    within_limits,
)
from .result import Result


class ReportResult(Result):
    path: Path
    bytes: int
    figures: tuple[Path, ...]
    prediction: tuple[Mapping[str, Any], ...]  # how well each signal foretold failures, where the monitor only watched
    figures_in: Path | None = Field(exclude=True)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        saved = f", and {len(self.figures)} figures are in {self.figures_in}" if self.figures_in else ""
        return f"The report is in {self.path} ({self.bytes / 1e6:.1f} MB){saved}"


@within_limits
def report(
    sources: Sources,
    *,
    out: Annotated[Location, Option("A new HTML file.")],
    figures: Annotated[Location | None, Option("A new folder for each figure as a PNG file.")] = None,
    maps: Annotated[int, Option("How many cells get heatmaps, the weakest first.", FROM_ZERO)] = 24,
    half_width: HalfWidth = None,
    centreline: Centreline = None,
    finish: Finish = None,
    max_jump: MaxJump = None,
    progress: Progress = silent,
) -> ReportResult:
    """Write the HTML file `out`, and with `figures` each figure in that new folder."""
    cells = load_evidence(
        [as_path(source) for source in as_list(sources)],
        centreline=as_path(centreline) if centreline else None,
        half_width=half_width,
        finish=finish,
        max_jump=max_jump,
    )
    figures_in = as_path(figures) if figures else None
    return ReportResult(**write_report(cells, as_path(out), figures_in, maps, progress), figures_in=figures_in)

"""One page on drives, replays, sweeps or trajectories: as a file, or served."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ...errors import SteerwatchError
from ...files import require_new, write_new
from ...monitor.safety.sources import load_evidence
from ...progress import Progress, silent
from ..output import note
from ..report.findings import Findings
from ..report.page import whole_page
from .arguments import Location, as_list, as_path
from .options import FROM_ZERO, PORT, Centreline, Finish, HalfWidth, MaxJump, Option, Sources, within_limits
from .result import Result


class ReportResult(Result):
    path: Path | None
    bytes: int
    figures: tuple[Path, ...]  # PNG files. Beside each lie a PDF file and a CSV file of the same name
    prediction: tuple[Mapping[str, Any], ...]  # how well each signal foretold failures, where the monitor only watched
    figures_in: Path | None = Field(exclude=True)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        written = [f"The report is in {self.path} ({self.bytes / 1e6:.1f} MB)."] * bool(self.path)
        return " ".join(written + [f"{len(self.figures)} figures are in {self.figures_in}."] * bool(self.figures_in))


def _announce(url: str) -> None:
    note(f"The report is at {url} until Ctrl-C. Whoever on this machine has that address can read it.")


@within_limits
def report(
    sources: Sources,
    *,
    out: Annotated[Location | None, Option("A new HTML file.")] = None,
    serve: Annotated[bool, Option("Serve it on this machine, with every frame, following a sweep that runs.")] = False,
    port: Annotated[int | None, Option("With --serve. Default: any that is free.", PORT)] = None,
    figures: Annotated[Location | None, Option("A new folder for figures as PDF and PNG, with their data.")] = None,
    maps: Annotated[int, Option("How many cells get heatmaps in a file, the weakest first.", FROM_ZERO)] = 24,
    half_width: HalfWidth = None,
    centreline: Centreline = None,
    finish: Finish = None,
    max_jump: MaxJump = None,
    serving: Callable[[str], None] = _announce,
    progress: Progress = silent,
) -> ReportResult:
    """With `serve` it tells `serving` the address, and returns after a Ctrl-C."""
    if not (out or figures or serve):
        raise SteerwatchError("Give --out FILE.html, --figures FOLDER or --serve.")
    if port and not serve:
        raise SteerwatchError("--port is for --serve.")
    path, figures_in = (as_path(own) if own else None for own in (out, figures))
    for own in filter(None, (path, figures_in)):
        require_new(own)
    limits = {"half_width": half_width, "finish": finish, "max_jump": max_jump}
    paths = [as_path(source) for source in as_list(sources)]
    load = partial(load_evidence, paths, centreline=as_path(centreline) if centreline else None, **limits)
    found: dict[str, Any] = {"bytes": 0, "figures": (), "prediction": ()}
    if path or figures_in:
        findings = Findings(load(), maps, progress)
        found["prediction"] = findings.predictions
        if path:
            write_new(path, whole_page(findings, progress))
            found["bytes"] = path.stat().st_size
        if figures_in:
            from ..report.figures import write_figures

            found["figures"] = write_figures(findings, figures_in, progress)
    if serve:
        from ..report.server import Resources, Server

        with Server(Resources(load), port or 0) as server, suppress(KeyboardInterrupt):
            serving(server.url)
            server.serve_forever()
    return ReportResult(**found, path=path, figures_in=figures_in)

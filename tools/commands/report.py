from pathlib import Path
from typing import Annotated

from typer import Option

from ..options import AsJson, Centreline, Finish, HalfWidth, MaxJump, Sources
from ..output import finish as print_result
from ..output import progress_bars


def report(
    sources: Sources,
    out: Annotated[Path, Option(help="A new HTML file.")],
    figures: Annotated[Path | None, Option(help="A new folder for each figure as a PNG file.")] = None,
    maps: Annotated[int, Option(min=0, help="How many cells get heatmaps, the weakest first.")] = 24,
    half_width: HalfWidth = None,
    centreline: Centreline = None,
    finish: Finish = None,
    max_jump: MaxJump = None,
    as_json: AsJson = False,
) -> None:
    """Write one page on drives, replays, sweeps or imported trajectories."""
    from ...monitor.safety.sources import load_evidence
    from ..report.page import write_report

    cells = load_evidence(sources, centreline=centreline, half_width=half_width, finish=finish, max_jump=max_jump)
    with progress_bars() as progress:
        result = write_report(cells, out, figures, maps, progress)
    saved = f", and {len(result['figures'])} figures are in {figures}" if figures else ""
    print_result(result, f"The report is in {out} ({result['bytes'] / 1e6:.1f} MB){saved}", as_json)

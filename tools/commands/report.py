from pathlib import Path
from typing import Annotated

from typer import Option

from ..library import limits
from ..options import (
    AsJson,
    Centreline,
    Finish,
    HalfWidth,
    MaxJump,
    Sources,
    within,
)
from ..output import call_and_print


def report(
    sources: Sources,
    out: Annotated[Path, Option(help="A new HTML file.")],
    figures: Annotated[Path | None, Option(help="A new folder for each figure as a PNG file.")] = None,
    maps: Annotated[int, within(limits.FROM_ZERO, help="How many cells get heatmaps, the weakest first.")] = 24,
    half_width: HalfWidth = None,
    centreline: Centreline = None,
    finish: Finish = None,
    max_jump: MaxJump = None,
    as_json: AsJson = False,
) -> None:
    """Write one page on drives, replays, sweeps or imported trajectories."""
    call_and_print("report", locals())

"""Runs and trajectory files alike, as evidence."""

from collections.abc import Sequence
from pathlib import Path

from ...errors import SteerwatchError
from ..run import Run, is_run
from .evidence import Evidence, from_run, judged_again
from .repeats import counted_once


def load_evidence(
    paths: Sequence[str | Path],
    *,
    centreline: str | Path | None = None,
    half_width: float | None = None,
    horizon: float | None = None,
    finish: float | None = None,
    max_jump: float | None = None,
) -> list[Evidence]:
    """One for each cell of a run or export, and for each controller in another file, with each episode once.

    Only files use `centreline`, `finish` and `max_jump`.
    """
    sources = list(map(Path, paths))
    files = [path for path in sources if path.is_file() and not is_run(path)]
    if not sources:
        raise SteerwatchError("Give a run, or a file of trajectories.")
    found = _from_files(files, centreline, half_width, horizon, finish, max_jump) if files else {}
    cells: list[Evidence] = []
    for path in sources:
        cells += found.get(path) or [judged_again(cell, half_width, horizon) for cell in from_run(Run(path))]
    if not files and (centreline, finish, max_jump) != (None, None, None):
        raise SteerwatchError("--centreline, --finish and --max-jump are for files. A run has its own route.")
    if not cells:
        raise SteerwatchError(f"{sources[0]} ended before anything was logged. Give another run.")
    return counted_once(cells)


def _from_files(files: list[Path], centreline: str | Path | None, *limits: float | None) -> dict[Path, list[Evidence]]:
    from .trajectories.centreline import read_centreline
    from .trajectories.exported import from_export, is_export
    from .trajectories.imported import Corridor, from_table

    corridor = Corridor(None if centreline is None else read_centreline(Path(centreline)), *limits)
    found = {}
    for path in files:
        if is_export(path):
            found[path] = from_export(path, corridor)
            continue
        namesakes = {other.resolve() for other in files if other.stem == path.stem}
        name = str(path) if len(namesakes) > 1 else path.stem
        found[path] = [cell.labelled(scenario=name) for cell in from_table(path, corridor)]
    return found
